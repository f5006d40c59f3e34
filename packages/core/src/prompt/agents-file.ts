import { existsSync } from "node:fs";
import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { dirname, join, sep } from "node:path";
import type { TurnInfo } from "@turnwise/transcript/plugin";

const MAX_BYTES = 1_000_000;

/** The text of each `AGENTS.md` from the repository's root down to `cwd`, or outside a repository, of the one in `cwd`. */
export async function readAgentsFiles({ cwd, notice, isReadDenied }: TurnInfo): Promise<string[]> {
  const folders = foldersDownTo(await realpath(cwd).catch(() => cwd));
  const texts: string[] = [];
  for (const folder of folders) {
    const names = await readdir(folder).catch((): string[] => []);
    const name = names.includes("AGENTS.md")
      ? "AGENTS.md"
      : names.find((candidate) => candidate.toLowerCase() === "agents.md");
    if (name === undefined) continue;
    const path = join(folder, name);
    try {
      if (await isReadDenied(path)) throw new Error("a rule denies reading it.");
      texts.push(await read(path, folders[0] as string));
    } catch (error) {
      const message = `${path} was left out of the prompt: ${(error as Error).message}`;
      notice({ code: "agents-file", level: "warning", message });
    }
  }
  return texts;
}

async function read(path: string, root: string): Promise<string> {
  // A repository could otherwise have any file of the user's sent to a model.
  const real = await realpath(path);
  if (!real.startsWith(root + sep) || !/\.(md|txt)$/i.test(real))
    throw new Error("it links to something other than a document of this project.");
  const info = await stat(real);
  if (!info.isFile() || info.size > MAX_BYTES) throw new Error(`it is not a file of at most ${MAX_BYTES} bytes.`);
  const bytes = await readFile(real);
  if (bytes.includes(0)) throw new Error("it is not UTF-8 text. Save it as UTF-8.");
  return new TextDecoder("utf-8", { fatal: true }).decode(bytes).replace(/\r\n?/g, "\n").trim();
}

function foldersDownTo(cwd: string): string[] {
  const folders = [cwd];
  for (let folder = cwd; !existsSync(join(folder, ".git")); folder = dirname(folder)) {
    if (folder === dirname(folder)) return [cwd];
    folders.unshift(dirname(folder));
  }
  return folders;
}
