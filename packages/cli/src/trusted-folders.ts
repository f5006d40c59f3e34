/** The folders whose hooks, plugins and settings the user lets every agent load. */
import { existsSync, readFileSync, realpathSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { TurnwiseError } from "@turnwise/transcript";
import { z } from "zod";
import { dataFolder } from "./environment.ts";

const Stored = z.object({ version: z.literal(1), folders: z.array(z.string()) });

function file(): string {
  return join(dataFolder(), "trusted-folders.json");
}

function trustedFolders(): string[] {
  if (!existsSync(file())) return [];
  try {
    return Stored.parse(JSON.parse(readFileSync(file(), "utf8").trimStart())).folders;
  } catch (cause) {
    const problem = `${file()} is not a list of trusted folders.`;
    throw new TurnwiseError({ code: "invalid-config", problem, remedy: "Delete it, and trust them again.", cause });
  }
}

/** The folders inside a trusted one are not trusted: any of them may be someone else's repository. */
export function isTrustedFolder(path: string): boolean {
  return existsSync(path) && trustedFolders().includes(realpathSync(path));
}

export function setFolderTrust(realPath: string, isTrusted: boolean): void {
  const others = trustedFolders().filter((each) => each !== realPath);
  const draft = `${file()}.${process.pid}`;
  const folders = isTrusted ? [...others, realPath] : others;
  writeFileSync(draft, JSON.stringify({ version: 1, folders }, null, 2), { mode: 0o600 });
  renameSync(draft, file());
}
