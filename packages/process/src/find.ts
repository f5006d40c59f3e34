import { accessSync, constants, statSync } from "node:fs";
import { join } from "node:path";
import { type Environment, keyOf } from "./options.ts";

/** The path of the first program of this name on the `PATH` of `env`. Relative entries are passed over. */
export function findProgram(name: string, env: Environment): string | undefined {
  return findIn(pathEntries(env, process.platform).filter(isAbsoluteFolder), name, process.platform);
}

export function pathEntries(env: Environment, platform: NodeJS.Platform): string[] {
  const path = env[keyOf(env, "PATH", platform)] ?? "";
  return path.split(platform === "win32" ? ";" : ":").map((entry) => entry.replaceAll('"', ""));
}

/** A relative folder would give whatever program the project being worked on put there. */
export function isAbsoluteFolder(folder: string | undefined): folder is string {
  return /^([/\\]|[a-z]:)/i.test(folder ?? "");
}

export function findIn(folders: string[], name: string, platform: NodeJS.Platform): string | undefined {
  // npm puts a shell script with no extension beside each Windows shim.
  const isBare = platform === "win32" && !/\.(exe|com|cmd|bat)$/i.test(name);
  const names = isBare ? [".exe", ".com", ".cmd", ".bat"].map((ending) => name + ending) : [name];
  return folders.flatMap((folder) => names.map((file) => join(folder, file))).find(isRunnable);
}

function isRunnable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
