import type { TurnwiseEvent } from "@turnwise/transcript";
import type { Store } from "@turnwise/transcript/store";
import { invalidInput, notFound } from "../../errors.ts";
import type { ConversationHead } from "../../log/lookup.ts";
import { stateOfLog } from "../../log/state.ts";
import { pacer } from "../../pace.ts";
import { FORMAT, MAX_CHARACTERS, VERSION } from "./jsonl.ts";
import { toMarkdown } from "./markdown.ts";
import { blobKeys } from "./media.ts";

/** JSON Lines can be imported again. Markdown is for people. */
export type ExportFormat = "jsonl" | "markdown";

/** Holds the log in memory, and one attachment at a time. */
export async function* exported(store: Store, stored: ConversationHead, format: ExportFormat): AsyncGenerator<string> {
  if (format !== "jsonl" && format !== "markdown")
    throw invalidInput(`There is no export format ${JSON.stringify(format)}.`, 'Use "jsonl" or "markdown".');
  const events = await store.read(stored.id);
  const pieces =
    format === "markdown" ? toMarkdown(stored, await stateOfLog(events)) : toJsonLines(store, stored, events);
  const pace = pacer();
  for await (const piece of pieces) {
    yield piece;
    await pace();
  }
}

async function* toJsonLines(store: Store, stored: ConversationHead, events: TurnwiseEvent[]): AsyncGenerator<string> {
  const { id, title, cwd, owner, metadata } = stored;
  const line = (value: unknown): string => `${JSON.stringify(value)}\n`;
  yield line({ format: FORMAT, version: VERSION, conversation: { id, title, cwd, owner, metadata } });
  for (const event of events) yield line(event);
  const keys = await blobKeys(events);
  for (const key of keys) {
    const bytes = await store.getBlob(id, key);
    if (!bytes) throw notFound("attachment", key);
    yield line({ blob: key, data: Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("base64") });
  }
  yield line({ end: true, lines: events.length + keys.length + 2 });
}

export async function joined(pieces: AsyncIterable<string>): Promise<string> {
  let text = "";
  for await (const piece of pieces) {
    if (text.length + piece.length > MAX_CHARACTERS)
      throw invalidInput("This export is too long for one string.", "Use `exportStream()`.");
    text += piece;
  }
  return text;
}
