import { isTurnwiseError, type MediaPart, messageOf, type Part, type Section } from "@turnwise/transcript";
import type { ContentSource, TurnInfo } from "@turnwise/transcript/plugin";
import type { IndexHit } from "./contract.ts";
import { titleOf } from "./files.ts";
import { allowedIn, type Provenance, provenanceOf } from "./model-limits.ts";
import type { Query } from "./query.ts";
import { type Extracted, extract, mediaTypeOf } from "./read/extract.ts";
import { split } from "./read/split.ts";
import { attachmentSpace, digest } from "./scope.ts";
import { dataSection, type Quote, quoteOf } from "./sections.ts";
import type { Item, Shelf } from "./shelf.ts";

/** How much of a turn's files goes into its prompt. What does not fit is searched, in later turns too. */
const SHOWN_CHARACTERS = 20_000;
const FOUND_PASSAGES = 8;

/**
 * Replaces each document with its text, so that later plugins can screen it and any provider can take it.
 * Sections are made once a turn, so a file that comes later, with steering or from a tool, stays in its message.
 */
export async function filesToText(parts: Part[], source: ContentSource, turn: TurnInfo): Promise<Part[]> {
  const converted: Part[] = [];
  for (const part of parts) {
    const read = part.type === "file" && (await readPart(part, turn).catch((error) => leaveUnread(part, error, turn)));
    if (!read || read.text.trim() === "") converted.push(part);
    else {
      if (read.unread) {
        const message = `${part.name ?? "An attachment"} was read only in part. ${read.unread}`;
        turn.notice({ code: "attachment-unreadable", level: "warning", message });
      }
      const data = Buffer.from(read.unread ? `[${read.unread}]\n\n${read.text}` : read.text).toString("base64");
      const file = { type: "file", name: part.name, mediaType: mediaTypeOf(read.layout), data } as const;
      converted.push(source === "input" ? { ...file, quoted: true } : file);
    }
  }
  return converted;
}

function leaveUnread({ name }: MediaPart, error: unknown, turn: TurnInfo): undefined {
  turn.signal.throwIfAborted();
  // Audio, video and the like are the provider's to take or leave.
  if (isTurnwiseError(error, "unsupported")) return;
  const message = `${name ?? "An attachment"} was not turned into text: ${messageOf(error)}`;
  turn.notice({ code: "attachment-unreadable", level: "warning", message });
}

/** The index is used through `attempt`, so that if it fails, the model still gets the start of each file. */
export async function attachmentSection(
  shelf: Shelf,
  query: Query,
  turn: TurnInfo,
  attempt: (work: Promise<IndexHit[]>) => Promise<IndexHit[]>,
): Promise<Section[]> {
  const space = attachmentSpace(turn.conversationId, turn.owner);
  const files = turn.input.filter((part): part is MediaPart => part.type === "file" && part.quoted === true);
  const items = await Promise.all(
    files.map((file, number) => toItem(file, number, space, turn, provenanceOf(shelf, turn))),
  );

  let room = SHOWN_CHARACTERS;
  const whole: Item[] = [];
  const long: Item[] = [];
  for (const item of items.toSorted((first, second) => sizeOf(first) - sizeOf(second))) {
    const fits = sizeOf(item) <= room;
    if (fits) room -= sizeOf(item);
    (fits ? whole : long).push(item);
  }

  // Embedding waits until after the turn. A preview has no turn, and stores nothing.
  const stored = long.length > 0 && turn.turnId !== "" ? shelf.index.put(long) : Promise.resolve();
  const mode = long.length > 0 ? "keyword" : "hybrid";
  const found = await attempt(stored.then(() => query.search([space], FOUND_PASSAGES, mode)));
  room -= found.reduce((sum, { text }) => sum + text.length, 0);
  const excerpts = [...found.map(quoteOf), ...long.flatMap((item) => opening(item, room / long.length))];
  const quotes = [
    ...items.filter((item) => whole.includes(item)).flatMap((item) => opening(item, Infinity)),
    ...excerpts.map((quote) => ({ ...quote, note: "an excerpt of a longer file" })),
  ];
  return dataSection("attachments", [...new Map(quotes.map((quote) => [quote.id, quote])).values()]);
}

export async function embedAttachments(shelf: Shelf, turn: TurnInfo): Promise<void> {
  if (!shelf.vectors || !turn.input.some(({ type }) => type === "file")) return;
  const entries = await shelf.index.list({ spaces: [attachmentSpace(turn.conversationId, turn.owner)] });
  await shelf.embedAgain(
    await allowedIn(
      shelf,
      turn,
      entries.filter(({ embedder }) => !embedder),
    ),
    { turn, signal: turn.signal },
  );
}

async function toItem(file: MediaPart, number: number, space: string, turn: TurnInfo, from: Provenance): Promise<Item> {
  const title = titleOf(file.name ?? "attachment");
  const read = await readPart(file, turn);
  // A broken table, or one that redaction has changed, is still text.
  const chunks = await split(read, title).catch(() => split({ ...read, layout: "lines" }, title));
  return { entry: { space, id: digest(turn.turnId, number), tags: from.tags, data: { title, ...from.data } }, chunks };
}

function readPart({ name = "", mediaType, data = "" }: MediaPart, { signal }: TurnInfo): Promise<Extracted> {
  return extract({ name, mediaType, data: Buffer.from(data, "base64") }, signal);
}

function sizeOf({ chunks }: Item): number {
  return chunks.reduce((sum, { text }) => sum + text.length, 0);
}

/** The first chunk, and those after it that fit. */
function opening({ entry, chunks }: Item, room: number): Quote[] {
  let size = 0;
  return chunks.flatMap((chunk, position) => {
    size += chunk.text.length;
    return position === 0 || size <= room ? quoteOf({ entry, position, ...chunk }) : [];
  });
}
