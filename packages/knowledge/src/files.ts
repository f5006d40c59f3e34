import { access, constants, readFile, stat } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { messageOf } from "@turnwise/transcript";
import { invalid } from "./errors.ts";
import { type DocumentFile, MAX_FILE_BYTES, tooLarge } from "./read/extract.ts";
import { digest } from "./scope.ts";
import { clean } from "./words.ts";

/** A document that may be ingested. Nothing is read until `load`. */
export interface Candidate {
  id: string;
  title: string;
  path?: string;
  /** The folder that it was found in, if it was not named itself. */
  folder?: string;
  load(): Promise<DocumentFile>;
}

const TITLE_CHARACTERS = 300;

/** `folders` are those that were listed in full, so that what is missing from them is really gone. */
export async function gather(
  sources: readonly (string | DocumentFile)[],
  signal: AbortSignal,
): Promise<{ candidates: Candidate[]; folders: string[] }> {
  const candidates = new Map<string, Candidate>();
  const folders: string[] = [];
  const add = (candidate: Candidate): unknown => candidates.set(candidate.id, candidate);
  for (const source of sources) {
    if (typeof source !== "string") {
      const candidate = fromData(source);
      if (candidates.has(candidate.id)) throw invalid(`Two documents are named ${candidate.title}.`, "Rename one.");
      add(candidate);
      continue;
    }
    if (source === "") throw invalid("A path is empty.", 'Use "." for the current folder.');
    const path = resolve(source);
    if (!(await stat(path).catch(() => undefined))?.isDirectory()) add(fromPath(path, basename(path)));
    else if (await list(path, signal, add)) folders.push(path);
  }
  return { candidates: [...candidates.values()], folders };
}

/** Resolves to whether every folder in it could be read. One that cannot becomes a candidate that fails. */
async function list(folder: string, signal: AbortSignal, add: (candidate: Candidate) => void): Promise<boolean> {
  const { walkFolder } = await import("@turnwise/tools/fs");
  let whole = true;
  const check = (path: string, title: string): Promise<void> =>
    access(path, constants.R_OK | constants.X_OK).catch((cause) => {
      whole = false;
      add({ id: digest("path", path), title, path, load: () => Promise.reject(unreadable(cause)) });
    });
  await check(folder, basename(folder));
  // Word keeps a lock file, `~$name.docx`, beside an open document.
  for await (const { name, kind } of walkFolder(folder, { hidden: [".*", "node_modules", "~$*"], signal })) {
    if (kind === "folder") await check(join(folder, name), name);
    else if (kind === "file") add({ ...fromPath(join(folder, name), name), folder });
  }
  return whole;
}

function fromPath(path: string, name: string): Candidate {
  const failed = (cause: unknown): never => {
    throw unreadable(cause);
  };
  return {
    id: digest("path", path),
    title: titleOf(name),
    path,
    async load() {
      const found = await stat(path).catch(failed);
      if (!found.isFile()) throw invalid("It is not an ordinary file.", "Name a file or a folder.");
      if (found.size > MAX_FILE_BYTES) throw tooLarge(`${MAX_FILE_BYTES} bytes`);
      return { name, data: await readFile(path).catch(failed) };
    },
  };
}

function fromData(file: DocumentFile): Candidate {
  if (typeof file?.name !== "string" || !(typeof file.data === "string" || file.data instanceof Uint8Array))
    throw invalid("A source is neither a path nor a document.", "Pass a path, or { name, data } with text or bytes.");
  return { id: digest("name", file.name), title: titleOf(file.name), load: async () => file };
}

export function titleOf(name: string): string {
  return clean(name.slice(-TITLE_CHARACTERS));
}

function unreadable(cause: unknown): Error {
  return invalid(`It cannot be read (${messageOf(cause)}).`, "Check the path and its permissions.", cause);
}
