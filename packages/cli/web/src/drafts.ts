/** Whatever the user has typed, chosen or attached and not yet sent. It outlives a reload, and tabs share it. */
import { indexedDbCache } from "@turnwise/react";
import { useCallback, useMemo, useSyncExternalStore } from "react";

const PREFIX = "turnwise/1/draft/";
/** Nothing else has these bytes, so none is dropped to make room. */
const bytes = indexedDbCache("turnwise-drafts", { maxBytes: Number.POSITIVE_INFINITY });
/** Drafts that local storage had no room for. The browser asks before the page is left with one. */
const unsaved = new Map<string, string>();
addEventListener("beforeunload", (event) => unsaved.size > 0 && event.preventDefault());

/** An attachment of a draft. Its bytes are kept apart, under `id`. */
export interface KeptFile {
  id: string;
  name: string;
  size: number;
}

/** `crypto.randomUUID` is missing on a page that is served over plain HTTP. */
export function newKey(): string {
  return Array.from(crypto.getRandomValues(new Uint32Array(4)), (word) => word.toString(36)).join("");
}

function read(key: string): string | null {
  return unsaved.get(key) ?? localStorage.getItem(key);
}

function write(key: string, value: unknown): void {
  unsaved.delete(key);
  try {
    if (value === undefined) localStorage.removeItem(key);
    else localStorage.setItem(key, JSON.stringify(value));
  } catch {
    unsaved.set(key, JSON.stringify(value));
  }
  dispatchEvent(new StorageEvent("storage", { key }));
}

function parse<Value>(text: string | null): Value | undefined {
  return text === null ? undefined : JSON.parse(text);
}

function subscribe(listener: () => void): () => void {
  addEventListener("storage", listener);
  return () => removeEventListener("storage", listener);
}

type Change<Value> = Value | undefined | ((now: Value | undefined) => Value | undefined);

/** Like `useState`, for JSON. Begin `name` with the conversation's id and a slash. `undefined` discards the draft. */
export function useDraft<Value>(name: string): [Value | undefined, (change: Change<Value>) => void] {
  const key = PREFIX + name;
  const text = useSyncExternalStore(subscribe, () => read(key));
  const set = useCallback(
    (change: Change<Value>) => write(key, change instanceof Function ? change(parse(read(key))) : change),
    [key],
  );
  return [useMemo(() => parse<Value>(text), [text]), set];
}

export function readDraft<Value>(name: string): Value | undefined {
  return parse(read(PREFIX + name));
}

export function writeDraft(name: string, value: unknown): void {
  write(PREFIX + name, value);
}

export async function keepFile(file: File): Promise<KeptFile> {
  const id = newKey();
  // A `File` only points at the disk, where it may be moved or changed.
  await bytes.set(id, new File([await file.arrayBuffer()], file.name, { type: file.type }));
  return { id, name: file.name, size: file.size };
}

export async function readFile({ id, name }: KeptFile): Promise<File> {
  const file = await bytes.get(id);
  if (!file) throw new Error(`The browser no longer has ${name}. Remove it, and attach it again.`);
  return file as File;
}

export function discardFiles(files: KeptFile[]): void {
  for (const { id } of files) void bytes.delete(id);
}

/** For a conversation that the user has deleted. An unsent message that they did not see is kept, for its own tab. */
export function discardDrafts(conversationId: string, { wasOnShow }: { wasOnShow: boolean }): void {
  for (const key of [...Object.keys(localStorage), ...unsaved.keys()]) {
    if (!key.startsWith(`${PREFIX}${conversationId}/`) || (key.endsWith("/message") && !wasOnShow)) continue;
    discardFiles(parse<{ files?: KeptFile[] }>(read(key))?.files ?? []);
    write(key, undefined);
  }
}
