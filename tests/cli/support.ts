import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { scriptedServer } from "@turnwise/testing";
import { onTestFinished } from "vitest";
import { compileCache } from "../compile-cache.ts";

export const source = (path: string) => [
  process.execPath,
  "--conditions=@turnwise/source",
  fileURLToPath(new URL(`../../${path}`, import.meta.url)),
];
export const turnwise = source("packages/cli/src/bin.ts");

export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), "turnwise-cli-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export async function serve(script, options = {}) {
  const server = await scriptedServer(script, options);
  onTestFinished(() => server.close());
  return server;
}

/** Discovery must meet only a server of ours, which here has no models. */
export async function nothingFound() {
  const { url, baseURL } = await serve([], { models: [] });
  return { OLLAMA_HOST: url, LMSTUDIO_BASE_URL: baseURL };
}

/** Starts a program with an environment built from nothing. With no `input`, its stdin is closed. */
export function start(
  [command, ...args]: string[],
  { cwd, env = {}, input }: { cwd: string; env?: object; input?: string },
) {
  const child = spawn(command, args, {
    cwd,
    env: {
      HOME: cwd,
      TURNWISE_HOME: join(cwd, ".data"),
      TURNWISE_KEYRING: "off",
      PATH: "/usr/bin:/bin",
      ...compileCache,
      ...env,
    },
  });
  child.stdin.end(input);
  onTestFinished(() => void child.kill("SIGKILL"));
  const done = Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return Object.assign(
    done.then(([stdout, stderr, [code]]) => ({ stdout, stderr, code })),
    { child },
  );
}
