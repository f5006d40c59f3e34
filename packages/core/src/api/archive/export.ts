import type { Store } from "@turnwise/transcript/store";
import { conflict, invalidInput, notFound } from "../../errors.ts";
import { type ConversationHead, findHead } from "../../log/lookup.ts";
import { pagesOfLog } from "../../log/pages.ts";
import { stateOfLog } from "../../log/state.ts";
import { pacer } from "../../pace.ts";
import { FORMAT, MAX_CHARACTERS, VERSION } from "./jsonl.ts";
import { toMarkdown } from "./markdown.ts";
import { blobKeys } from "./media.ts";

/** JSON Lines can be imported again. Markdown is for people. */
export type ExportFormat = "jsonl" | "markdown";

/** The garbage collector moves each short string that is kept, and leaves one of this length where it is. */
const CHUNK_CHARACTERS = 256 * 1024;

/** For JSON Lines it holds one page of the log in memory, or one attachment. */
export async function* exported(store: Store, stored: ConversationHead, format: ExportFormat): AsyncGenerator<string> {
  if (format !== "jsonl" && format !== "markdown")
    throw invalidInput(`There is no export format ${JSON.stringify(format)}.`, 'Use "jsonl" or "markdown".');
  const pieces =
    format === "markdown" ? toMarkdown(stored, await stateOfLog(store, stored)) : toJsonLines(store, stored);
  const pace = pacer();
  for await (const piece of pieces) {
    yield piece;
    await pace();
  }
}

async function* toJsonLines(store: Store, stored: ConversationHead): AsyncGenerator<string> {
  const { id, title, cwd, owner, metadata } = stored;
  const line = (value: unknown): string => `${JSON.stringify(value)}\n`;
  const keys = new Set<string>();
  let events = 0;
  for await (const page of pagesOfLog(store, id)) {
    await assertSameLog(store, stored);
    // The first line waits for the first page, so that a log that cannot be read fails before anything is written.
    if (events === 0)
      yield line({ format: FORMAT, version: VERSION, conversation: { id, title, cwd, owner, metadata } });
    for (const event of page) yield line(event);
    for (const key of await blobKeys(page)) keys.add(key);
    events += page.length;
  }
  for (const key of keys) {
    const bytes = await store.getBlob(id, key);
    if (!bytes) throw notFound("attachment", key);
    yield line({ blob: key, data: Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("base64") });
  }
  yield line({ end: true, lines: events + keys.size + 2 });
}

async function assertSameLog(store: Store, { id, revision }: ConversationHead): Promise<void> {
  if ((await findHead(store, id))?.revision !== revision)
    throw conflict("The conversation was redacted or deleted during the export.", "Export it again.");
}

export async function joined(pieces: AsyncIterable<string>): Promise<string> {
  let text = "";
  let chunk: string[] = [];
  let length = 0;
  for await (const piece of pieces) {
    length += piece.length;
    if (length > MAX_CHARACTERS) throw invalidInput("This export is too long for one string.", "Use `exportStream()`.");
    chunk.push(piece);
    if (length - text.length < CHUNK_CHARACTERS) continue;
    text += chunk.join("");
    chunk = [];
  }
  return text + chunk.join("");
}
