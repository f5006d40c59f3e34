import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { createClient } from "@turnwise/react/client";
import { compileCache } from "../compile-cache.ts";

const cli = join(import.meta.dirname, "..", "..", "packages", "cli");
export const fromSource = join(cli, "src", "bin.ts");
export const { TURNWISE_BIN: built = join(cli, "dist", "bin.js") } = process.env;

const absent = createServer((_, response) => response.writeHead(404).end())
  .listen(0, "127.0.0.1")
  .unref();
await once(absent, "listening");
const absentURL = `http://127.0.0.1:${(absent.address() as AddressInfo).port}`;

/** A home and a project of their own, with an environment in which discovery finds no local server. */
export function machine(bin = fromSource) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "turnwise-workspace-")));
  const [home, data, project, programs] = ["home", "data", "bakery", "bin"].map((name) => join(root, name));
  for (const folder of [home, data, project, programs]) mkdirSync(folder);
  const env = {
    PATH: [programs, dirname(process.execPath), "/usr/bin", "/bin"].join(delimiter),
    HOME: home,
    TURNWISE_HOME: data,
    TURNWISE_KEYRING: "off",
    OLLAMA_HOST: absentURL,
    LMSTUDIO_BASE_URL: absentURL,
  };
  const running = new Set<() => Promise<unknown>>();

  function run(args: string[], extra: Record<string, string> = {}) {
    const conditions = bin.endsWith(".ts") ? ["--conditions=@turnwise/source"] : [];
    const child = spawn(process.execPath, [...conditions, bin, ...args], {
      cwd: project,
      env: { ...env, ...compileCache, ...extra },
    });
    let stderr = "";
    child.stderr.on("data", (chunk) => (stderr += chunk));
    const ended = once(child, "close").then(([code]) => ({ code, stderr }));
    const stop = (signal: NodeJS.Signals = "SIGINT") => {
      child.kill(signal);
      return ended;
    };
    running.add(stop);
    return { child, ended, stop };
  }

  return {
    home,
    data,
    project,
    programs,
    run,
    write(path: string, content: string) {
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, content);
    },
    async start(args: string[] = [], extra: Record<string, string> = {}) {
      const started = run(["--port", "0", "--no-open", ...args], extra);
      const [line] = await Promise.race([
        once(createInterface(started.child.stdout), "line"),
        started.ended.then(({ stderr }) => Promise.reject(new Error(stderr))),
      ]);
      const link = new URL(line.split(" ").at(-1));
      const signIn = () =>
        fetch(`${link.origin}/sign-in`, { method: "POST", headers: { "x-turnwise-code": link.hash.slice(6) } });
      const client = async () => createClient({ url: link.origin, token: (await (await signIn()).json()).token });
      return { ...started, link, signIn, client };
    },
    async close() {
      await Promise.all([...running].map((stop) => stop()));
      rmSync(root, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}

export function endpoint(server: { baseURL: string }): string {
  return `[[endpoints]]\nid = "local"\nbase_url = "${server.baseURL}"\n`;
}
