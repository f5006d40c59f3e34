/** The sessions of an agent that keeps each in `<id>.jsonl`, in a folder for each project. */
import { realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import type { AgentProvider, SessionInfo, StoredSession } from "@turnwise/transcript/provider";
import { pathsIn } from "../../agent/erase-files.ts";
import { sessionNotFound } from "../../agent/index.ts";

export interface SessionFile {
  path: string;
  size: number;
  updatedAt: number;
}

/** The folders that may hold the sessions of this directory, or of any. */
type Folders = (cwd?: string) => Promise<string[]>;

export function sessionsInFiles(
  agent: string,
  folders: Folders,
  read: (file: SessionFile) => Promise<StoredSession>,
): NonNullable<AgentProvider["sessions"]> {
  return {
    async list({ cwd, limit = 100 } = {}) {
      const wanted = cwd && (await realpath(cwd).catch(() => cwd));
      const paths = (await Promise.all((await folders(wanted)).map(pathsIn))).flat();
      const files = await Promise.all(paths.filter((path) => path.endsWith(".jsonl")).map(fileAt));
      const found: SessionInfo[] = [];
      for (const file of files.flat().sort((a, b) => b.updatedAt - a.updatedAt)) {
        if (found.length >= limit) break;
        const { info, messages } = await read(file);
        if (messages.length > 0 && (!wanted || info.cwd === wanted)) found.push(info);
      }
      return found;
    },
    async load(sessionId) {
      const file = await fileOf(await folders(), sessionId);
      if (!file) throw sessionNotFound(agent, sessionId);
      return read(file);
    },
  };
}

/** The folders in `parent` that may be named after this directory. Agents differ on what becomes of punctuation. */
export async function projectFolders(parent: string, cwd?: string): Promise<string[]> {
  const letters = (path: string): string => path.replace(/[^a-z\d]/gi, "").toLowerCase();
  return (await pathsIn(parent)).filter((path) => !cwd || letters(path) === letters(parent + cwd));
}

export async function fileOf(folders: string[], sessionId: string): Promise<SessionFile | undefined> {
  if (!/^[\w-]+$/.test(sessionId)) return undefined;
  return (await Promise.all(folders.map((folder) => fileAt(join(folder, `${sessionId}.jsonl`))))).flat()[0];
}

async function fileAt(path: string): Promise<SessionFile[]> {
  const found = await stat(path).catch(() => undefined);
  return found?.isFile() ? [{ path, size: found.size, updatedAt: Math.round(found.mtimeMs) }] : [];
}
