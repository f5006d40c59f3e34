import { readdir, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import type { CommandFolder } from "./places.ts";
import { commandsInConfig } from "./read.ts";
import type { Syntax } from "./template.ts";

/** A command's file, which has not been read. */
export interface CommandFile {
  name: string;
  source: string;
  path: string;
  syntax: Syntax;
  /** Its key, if the file is one of settings. Only the keys have been read. */
  entry?: string;
}

const MAX_DEPTH = 5;
/** Of files and folders, under one folder of commands. */
const MAX_ENTRIES = 5000;

/** The command files under these folders, and under the folders within them. */
export async function findCommands(folders: readonly CommandFolder[]): Promise<CommandFile[]> {
  return (
    await Promise.all(folders.map((folder) => (folder.isConfig ? entriesIn(folder) : commandsIn(folder))))
  ).flat();
}

async function entriesIn({ path, source, syntax }: CommandFolder): Promise<CommandFile[]> {
  const entries = Object.keys(await commandsInConfig(path).catch(() => ({}))).slice(0, MAX_ENTRIES);
  return entries.map((entry) => ({ name: typable(entry), source, path, syntax, entry }));
}

async function commandsIn({ path: root, source, syntax, suffix, separator }: CommandFolder): Promise<CommandFile[]> {
  const found: CommandFile[] = [];
  const visited = new Set<string>();
  const queue: string[][] = [[]];
  let seen = 0;
  for (const parents of queue) {
    const folder = await realpath(join(root, ...parents)).catch(() => undefined);
    if (folder === undefined || visited.has(folder)) continue;
    visited.add(folder);
    const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
    const isSkill = source === "skills" && entries.some(({ name }) => suffix.test(`/${name}`));
    for (const entry of entries.sort((first, second) => (first.name < second.name ? -1 : 1))) {
      if (++seen > MAX_ENTRIES) return found;
      if (entry.name.startsWith(".") || entry.name === "node_modules") continue;
      const segments = [...parents, entry.name];
      const path = join(root, ...segments);
      const kind = entry.isSymbolicLink() ? await stat(path).catch(() => undefined) : entry;
      if (kind?.isDirectory() && separator && !isSkill && parents.length < MAX_DEPTH) queue.push(segments);
      if (!kind?.isFile() || !suffix.test(segments.join("/"))) continue;
      const names = segments.join("/").replace(suffix, "").split("/");
      found.push({ name: typable(names.slice(source === "skills" ? -1 : 0).join(separator)), source, path, syntax });
    }
  }
  return found;
}

/** A command's name ends at the first space. */
export function typable(name: string): string {
  return name.normalize().replace(/\s+/g, "-");
}
