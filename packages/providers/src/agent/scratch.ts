/** Agents change their own files whenever they start. One that is only asked a question runs on a copy of them. */
import { copyFile, mkdir, mkdtemp, readdir, rm, stat, symlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { environmentOf } from "@turnwise/process";
import type { AgentOptions, Confinable, Environment } from "./options.ts";

/** Copies what the agent needs to `folder`, and gives the variables that point it there. */
export type MakeCopy = (env: Environment, folder: string) => Promise<Environment>;

/** Gives `work` the options that start the agent on a copy, and an empty folder. Both are removed afterwards. */
export async function onScratchCopy<Result>(
  options: AgentOptions,
  makeCopy: MakeCopy,
  work: (copy: Confinable, cwd: string) => Promise<Result>,
): Promise<Result> {
  const folder = await mkdtemp(join(tmpdir(), "turnwise-scratch-"));
  try {
    const env = { ...options.env, ...(await makeCopy(environmentOf(options), folder)) };
    await mkdir(join(folder, "empty"));
    return await work({ ...options, env, isProbe: true }, join(folder, "empty"));
  } finally {
    await rm(folder, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** Copies a folder's own files, and links the folders in it, except `without`: those that the agent writes in. */
export async function mirrorFolder(from: string, to: string, without: readonly string[]): Promise<void> {
  await mkdir(to, { recursive: true });
  for (const name of await readdir(from).catch(() => [])) {
    if (without.includes(name)) continue;
    const found = await stat(join(from, name)).catch(() => undefined);
    if (found?.isFile()) await copyFile(join(from, name), join(to, name));
    if (found?.isDirectory()) await symlink(join(from, name), join(to, name), "junction");
  }
}
