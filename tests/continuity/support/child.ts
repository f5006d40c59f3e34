import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { afterAll } from "vitest";
import { compileCache } from "../../compile-cache.ts";

/** A folder for this test file. */
export const scratch = mkdtempSync(join(tmpdir(), "turnwise-continuity-"));
const kills: (() => void)[] = [];
afterAll(() => {
  for (const kill of kills) kill();
  rmSync(scratch, { recursive: true, force: true });
});

/** Starts a program of this folder, which prints lines of JSON. `under` is a command to run it with. */
export function start(program: string, argument: object, { onLine = (_line) => {}, under = [] as string[] } = {}) {
  const node = [process.execPath, "--conditions=@turnwise/source", resolve(import.meta.dirname, program)];
  const [command, ...args] = [...under, ...node, JSON.stringify(argument)];
  const env = { PATH: process.env.PATH, ...compileCache };
  const child = spawn(command as string, args, { env, stdio: ["ignore", "pipe", "inherit"] });
  const lines = [];
  createInterface(child.stdout).on("line", (line) => {
    lines.push(JSON.parse(line));
    onLine(lines.at(-1));
  });
  const kill = () => void child.kill("SIGKILL");
  kills.push(kill);
  return { lines, kill, ended: once(child, "close").then(([code, signal]) => signal ?? code) };
}
