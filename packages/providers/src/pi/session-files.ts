/** The agents' session files. No command lists or imports sessions, so we read and write the files. */
import { randomUUID } from "node:crypto";
import { constants, createReadStream } from "node:fs";
import { appendFile, chmod, mkdir, readdir, readFile, realpath, stat, writeFile } from "node:fs/promises";

import { basename, dirname, join, resolve } from "node:path";
import { TurnwiseError } from "@turnwise/transcript";
import type { Message, SessionInfo, StoredSession } from "@turnwise/transcript/provider";
import { type Environment, parseObject, sessionNotFound, splitLines } from "../agent/index.ts";
import type { Dialect } from "./dialects.ts";
import { type Entry, entry, historyOf, titleIn, toWire } from "./history.ts";
import { agentFolder, expandHome } from "./user-files.ts";

const DEFAULT_LIMIT = 100;

/** Writes a new session into the agent's own folder, where its resume command will find it. Returns the file. */
export async function seedSession(folder: string, cwd: string, history: readonly Message[]): Promise<string> {
  const header = { type: "session", version: 3, id: randomUUID(), timestamp: new Date().toISOString(), cwd };
  const file = join(folder, `${header.timestamp.replace(/[:.]/g, "-")}_${header.id}.jsonl`);
  await mkdir(folder, { recursive: true, mode: 0o700 });
  await writeFile(file, `${JSON.stringify(header)}\n${linesOf(history, null)}`, { flag: "wx", mode: 0o600 });
  return file;
}

export async function appendToSession(file: string, messages: readonly Message[]): Promise<void> {
  let last: Entry | undefined;
  for await (const each of entriesIn(file)) last = each;
  // The line break closes a last line that a crash cut short.
  const lines = `\n${linesOf(messages, last?.type === "session" ? null : (last?.id ?? null))}`;
  // A command in a sandbox could have put a link there, to a file that it may not write itself.
  await appendFile(file, lines, { flag: constants.O_WRONLY | constants.O_APPEND | constants.O_NOFOLLOW });
}

/** The agents leave a session, and the folder of its sub-agents and artifacts, readable by everyone. */
export async function makePrivate(file: string): Promise<void> {
  // Neither exists until the agent has something to put there.
  await Promise.allSettled([chmod(file, 0o600), chmod(join(dirname(file), basename(file, ".jsonl")), 0o700)]);
}

function linesOf(messages: readonly Message[], firstParentId: string | null): string {
  const now = new Date();
  let parentId = firstParentId;
  let lines = "";
  for (const each of messages) {
    const message = { ...toWire(each), timestamp: now.getTime() };
    const id = randomUUID();
    lines += `${JSON.stringify({ type: "message", id, parentId, timestamp: now.toISOString(), message })}\n`;
    parentId = id;
  }
  return lines;
}

/** Lines that cannot be read are skipped, as the agents skip them. */
async function* entriesIn(file: string, wanted: (line: string) => boolean = () => true): AsyncGenerator<Entry> {
  const lines: string[] = [];
  const read = splitLines(
    (line) => lines.push(line),
    () => {},
  );
  function* drain(): Generator<Entry> {
    for (const line of lines.splice(0)) {
      const found = wanted(line) ? entry.safeParse(parseObject(line.trim())).data : undefined;
      if (found) yield found;
    }
  }
  for await (const bytes of createReadStream(file)) {
    read(bytes);
    yield* drain();
  }
  read(Buffer.from("\n"));
  yield* drain();
}

/** `undefined` if the file is missing, is no session, or belongs to another directory than `cwd`. */
export async function describeSession(file: string, cwd?: string): Promise<SessionInfo | undefined> {
  let header: Entry | undefined;
  let name: string | undefined;
  let firstWords: string | undefined;
  try {
    for await (const each of entriesIn(file, (line) => firstWords === undefined || line.includes('"session_info"'))) {
      if (each.type === "session" && cwd && (await canonical(each.cwd ?? "")) !== (await canonical(cwd)))
        return undefined;
      if (each.type === "session") header = each;
      name = (each.type === "session_info" ? each.name : each.title) || name;
      firstWords ??= titleIn(each);
    }
    const title = name || firstWords;
    const updatedAt = Math.round((await stat(file)).mtimeMs);
    return header?.id ? { id: header.id, ...(title && { title }), cwd: header.cwd, updatedAt } : undefined;
  } catch {
    return undefined;
  }
}

function canonical(path: string): Promise<string> {
  return realpath(path).catch(() => resolve(path));
}

/** The sessions of one agent, as one environment shows them. */
export class SessionFiles {
  readonly #dialect: Dialect;
  readonly #env: Environment;

  constructor(dialect: Dialect, env: Environment) {
    this.#dialect = dialect;
    this.#env = env;
  }

  async list({ cwd, limit = DEFAULT_LIMIT }: { cwd?: string; limit?: number } = {}): Promise<SessionInfo[]> {
    const dated = await Promise.all(
      (await this.#files()).map(async (file) => ({
        file,
        at: (await stat(file).catch(() => undefined))?.mtimeMs ?? 0,
      })),
    );
    const sessions: SessionInfo[] = [];
    for (const { file } of dated.sort((first, second) => second.at - first.at)) {
      if (sessions.length >= limit) break;
      const info = await describeSession(file, cwd);
      if (info) sessions.push(info);
    }
    return sessions;
  }

  async find(sessionId: string): Promise<string | undefined> {
    return (await this.#files()).find((file) => file.endsWith(`_${sessionId}.jsonl`));
  }

  async load(sessionId: string): Promise<StoredSession> {
    const file = await this.find(sessionId);
    const info = file && (await describeSession(file));
    if (file && !info) {
      const problem = `${file} has no session header that can be read.`;
      throw new TurnwiseError({ code: "invalid-input", problem, remedy: "Restore the file, or pick another session." });
    }
    if (!file || !info) throw sessionNotFound(this.#dialect.program.name, sessionId);
    const entries: Entry[] = [];
    for await (const each of entriesIn(file)) entries.push(each);
    // Oh My Pi keeps images beside its sessions, by hash.
    for (const block of entries.flatMap(({ message }) => message?.content ?? [])) {
      const hash = /^blob:sha256:([\da-f]{64})$/.exec(block.data ?? "")?.[1];
      if (hash) block.data = await readFile(join(file, "../../../blobs", hash), "base64").catch(() => undefined);
    }
    return { info, ...historyOf(entries) };
  }

  /** Sessions lie in one folder per directory. Deeper files are those of sub-agents. */
  async #files(): Promise<string[]> {
    const inside = async (folders: string[]): Promise<string[]> => {
      const list = async (folder: string): Promise<string[]> =>
        (await readdir(folder).catch(() => [])).map((name) => join(folder, name));
      return (await Promise.all(folders.map(list))).flat();
    };
    const { roots, flat } = await this.#folders();
    const files = await inside([...new Set([...(await inside(roots)), ...flat])]);
    return files.filter((file) => file.endsWith(".jsonl"));
  }

  async #folders(): Promise<{ roots: string[]; flat: string[] }> {
    const env = this.#env;
    const isOmp = this.#dialect.id === "omp";
    const agent = agentFolder(this.#dialect.id, env);
    const settings = isOmp ? "" : await readFile(join(agent, "settings.json"), "utf8").catch(() => "");
    const chosen = env.PI_CODING_AGENT_SESSION_DIR || parseObject(settings.trim())?.sessionDir;
    return {
      roots: [
        join(agent, "sessions"),
        ...(isOmp && env.XDG_DATA_HOME ? [join(env.XDG_DATA_HOME, "omp/sessions")] : []),
      ],
      flat: typeof chosen === "string" ? [expandHome(chosen, env)] : [],
    };
  }
}
