/** Erases a session, with the copies of its text that the agents keep elsewhere. */
import { createReadStream } from "node:fs";
import { readdir } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { filesMentioning, pathsIn, removeAll } from "../agent/erase-files.ts";
import type { Environment } from "../agent/index.ts";
import type { Dialect } from "./dialects.ts";
import { SessionFiles } from "./session-files.ts";
import { agentFolder } from "./user-files.ts";

/** Pi's file for output that was too long to show. The session names it in its notice of that. */
const LONG_OUTPUT =
  /(?:Full output: |"fullOutputPath":"|saved to )((?:[^"\\]|\\\\){1,1000}?pi-[a-z]+-[\da-f]{16}\.\w+)/g;
/** Oh My Pi saves the whole of a request that the vendor refused. */
const REFUSED_REQUEST = /raw-http-request=((?:[^"\\]|\\\\){1,1000}?http-400-requests(?:\/|\\\\)\d+-\w+\.json)/g;
const BLOB = /blob:sha256:([\da-f]{64})/g;

/** Resolves to the files that may still hold some of its text. */
export async function eraseSession(
  dialect: Dialect,
  env: Environment,
  { sessionId, state }: { sessionId: string; state?: unknown },
): Promise<string[]> {
  const sessions = new SessionFiles(dialect, env);
  const saved = (state as { file?: unknown } | undefined)?.file;
  const isSaved = typeof saved === "string" && saved.endsWith(`_${sessionId}.jsonl`);
  const files = new Set([isSaved ? saved : undefined, await sessions.find(sessionId)]);
  const left: string[] = [];
  for (const file of files) if (file) left.push(...(await eraseFile(file)));
  return dialect.id === "omp" ? [...left, ...(await historyOf(sessionId, env))] : left;
}

async function eraseFile(file: string): Promise<string[]> {
  const folder = dirname(file);
  // Beside it lie the folder of its sub-agents and artifacts, and what an interrupted rewrite left.
  const stem = basename(file, ".jsonl");
  const parts = (await pathsIn(folder)).filter((path) => basename(path).includes(stem));
  const transcripts = [file, ...(await transcriptsIn(join(folder, stem)))];
  const copies = [...(await capturesIn(transcripts, LONG_OUTPUT)), ...(await capturesIn(transcripts, REFUSED_REQUEST))];
  const { unshared, shared } = await blobsOf(transcripts, dirname(folder));

  // The session goes last, since it is what names the rest if this is cut short.
  const failed = await removeAll([...copies.map((path) => path.replaceAll("\\\\", "\\")), ...unshared, ...parts]);
  return [...shared, ...failed];
}

/** Oh My Pi keeps images by their hash, so another session may need the same file. */
async function blobsOf(transcripts: string[], root: string): Promise<{ unshared: string[]; shared: string[] }> {
  const hashes = await capturesIn(transcripts, BLOB);
  if (hashes.size === 0) return { unshared: [], shared: [] };
  const others = (await transcriptsIn(root)).filter((file) => !transcripts.includes(file));
  const needed = await capturesIn(others, BLOB);
  const folder = join(dirname(root), "blobs");
  const names = (await readdir(folder).catch(() => [])).filter((name) => hashes.has(name.slice(0, 64)));
  const paths = (isShared: boolean): string[] =>
    names.filter((name) => needed.has(name.slice(0, 64)) === isShared).map((name) => join(folder, name));
  return { unshared: paths(false), shared: paths(true) };
}

/** Oh My Pi's database of titles and typed prompts names a session only once it has been opened in a terminal. */
function historyOf(sessionId: string, env: Environment): Promise<string[]> {
  const folders = [agentFolder("omp", env), ...(env.XDG_DATA_HOME ? [join(env.XDG_DATA_HOME, "omp")] : [])];
  const files = folders.flatMap((folder) => [join(folder, "history.db"), join(folder, "history.db-wal")]);
  return filesMentioning(files, sessionId);
}

async function transcriptsIn(folder: string): Promise<string[]> {
  const names = await readdir(folder, { recursive: true }).catch(() => []);
  return names.filter((name) => name.endsWith(".jsonl")).map((name) => join(folder, name));
}

async function capturesIn(files: string[], pattern: RegExp): Promise<Set<string>> {
  const found = new Set<string>();
  for (const file of files) {
    for await (const line of linesOf(file)) for (const [, value = ""] of line.matchAll(pattern)) found.add(value);
  }
  return found;
}

async function* linesOf(file: string): AsyncGenerator<string> {
  try {
    yield* createInterface({ input: createReadStream(file), crlfDelay: Infinity });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
  }
}
