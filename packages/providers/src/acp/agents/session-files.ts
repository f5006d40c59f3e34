/** The sessions of an agent that keeps each in a file. */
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

interface Layout {
  /** The files that may be sessions of this directory, or of any. */
  paths(cwd?: string): Promise<string[]>;
  find(sessionId: string): Promise<SessionFile | undefined>;
}

/** Each in `<id>.jsonl`. `folders` gives those that may hold the sessions of this directory, or of any. */
export function inJsonLines(folders: (cwd?: string) => Promise<string[]>): Layout {
  return {
    paths: async (cwd) =>
      (await Promise.all((await folders(cwd)).map(pathsIn))).flat().filter((path) => path.endsWith(".jsonl")),
    find: async (sessionId) => fileOf(await folders(), sessionId),
  };
}

export function sessionsInFiles(
  agent: string,
  layout: Layout,
  read: (file: SessionFile) => Promise<StoredSession>,
): NonNullable<AgentProvider["sessions"]> {
  return {
    async list({ cwd, limit = 100 } = {}) {
      const wanted = cwd && (await realpath(cwd).catch(() => cwd));
      const files = await Promise.all((await layout.paths(wanted)).map(fileAt));
      const found: SessionInfo[] = [];
      for (const file of files.flat().sort((a, b) => b.updatedAt - a.updatedAt)) {
        if (found.length >= limit) break;
        // One that is damaged must not hide the others.
        const session = await read(file).catch(() => undefined);
        if (session?.messages.length && (!wanted || session.info.cwd === wanted)) found.push(session.info);
      }
      return found;
    },
    async load(sessionId) {
      const file = await layout.find(sessionId);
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

export async function fileOf(
  folders: string[],
  sessionId: string,
  ending = ".jsonl",
): Promise<SessionFile | undefined> {
  if (!/^[\w-]+$/.test(sessionId)) return undefined;
  return (await Promise.all(folders.map((folder) => fileAt(join(folder, sessionId + ending))))).flat()[0];
}

async function fileAt(path: string): Promise<SessionFile[]> {
  const found = await stat(path).catch(() => undefined);
  return found?.isFile() ? [{ path, size: found.size, updatedAt: Math.round(found.mtimeMs) }] : [];
}
