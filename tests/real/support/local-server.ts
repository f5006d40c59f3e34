import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export const toolchain = join(import.meta.dirname, "..", "..", "..", ".toolchain");

export interface LocalServer {
  url: string;
  /** Its OpenAI-compatible root. */
  baseURL: string;
  close(): Promise<void>;
}

/** Starts a model server on a free port, with a home of its own, and waits until `readyPath` answers. */
export async function startLocalServer(
  command: string,
  readyPath: string,
  launch: (port: number) => { args: string[]; env?: Record<string, string> },
): Promise<LocalServer> {
  const port = await freePort();
  const home = await mkdtemp(join(tmpdir(), "turnwise-"));
  const { args, env } = launch(port);
  const child = spawn(command, args, { env: { HOME: home, ...env }, stdio: ["ignore", "ignore", "pipe"] });
  let log = "";
  let hasEnded = false;
  child.stderr.on("data", (text) => {
    log = (log + text).slice(-2_000);
  });
  const ended = once(child, "close")
    .catch((error) => {
      log = `${error.message}. Run \`npm run test:real\` to install it.`;
    })
    .then(() => {
      hasEnded = true;
    });
  const close = async (): Promise<void> => {
    child.kill("SIGTERM");
    await ended;
    await rm(home, { recursive: true, force: true });
  };

  const url = `http://127.0.0.1:${port}`;
  for (const deadline = Date.now() + 180_000; !hasEnded && Date.now() < deadline; await sleep(100)) {
    const response = await fetch(url + readyPath).catch(() => undefined);
    await response?.arrayBuffer();
    if (response?.ok) return { url, baseURL: `${url}/v1`, close };
  }
  await close();
  throw new Error(`${command} did not start: ${log}`);
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}
