/**
 * Removing an entry also takes its quotes out of every conversation. What is left to do there is noted in the index
 * first, so it is done even after a crash, or when the removal came from a program that has no orchestrator.
 */
import { randomUUID } from "node:crypto";
import type { TurnwiseEvent } from "@turnwise/transcript";
import type { PluginHost } from "@turnwise/transcript/plugin";
import type { ScanQuery } from "@turnwise/transcript/store";
import type { IndexEntry, IndexFilter, KnowledgeIndex } from "./contract.ts";
import { ERASING_SPACE, keyOf, originOf, replacedSpace, splitKey } from "./scope.ts";
import { quoteOf, shortIdOf } from "./sections.ts";
import type { Shelf } from "./shelf.ts";

type Quoted = { conversationId: string; id: string; key?: string };
/** `ids` find the quotes that were logged without a key. None was logged before `since`. */
type Erasure = { keys: string[]; ids: string[]; since: number };

const KEYS_PER_NOTE = 100;
/** How far two machines' clocks may differ. */
const CLOCK_MARGIN_MS = 60_000;

/** Resolves to the number of entries removed. `deleting` is a conversation that is about to go, quotes and all. */
export async function erase(shelf: Shelf, filter: IndexFilter, deleting?: string): Promise<number> {
  const { index } = shelf;
  // An attachment is quoted only in its own conversation.
  const entries = (await index.list(filter)).filter(({ space }) => !space.startsWith("attachments:"));
  for (let start = 0; start < entries.length; start += KEYS_PER_NOTE) {
    const data = await erasureOf(index, entries.slice(start, start + KEYS_PER_NOTE));
    await index.put([{ entry: { space: ERASING_SPACE, id: randomUUID(), tags: [], data }, chunks: [] }]);
  }
  const removed = await index.remove(filter);
  if (shelf.hasHost) await finishErasing(shelf, deleting);
  return removed;
}

/** Carries out what `erase` noted, here or in another process. */
export async function finishErasing({ index, host }: Shelf, deleting?: string): Promise<void> {
  const notes = await index.list({ spaces: [ERASING_SPACE] });
  if (notes.length === 0) return;
  const erasures = notes.map(({ data }) => data as Erasure);
  const keys = new Set(erasures.flatMap(({ keys }) => keys));
  const ids = new Set(erasures.flatMap(({ ids }) => ids));
  const since = erasures.reduce((earliest, { since }) => Math.min(earliest, since), Infinity);
  const quotes = await findQuotes(host, { since }, ({ id, key }) => (key ? keys.has(key) : ids.has(id)));
  await eraseQuotes(
    host,
    quotes.filter(({ conversationId }) => conversationId !== deleting),
  );
  await index.remove({ spaces: [ERASING_SPACE], ids: notes.map(({ id }) => id) });
}

/** A turn may recall an entry just before it is removed, and log the quote too late for `erase` to find it. */
export async function eraseLateQuotes({ index, host }: Shelf, event: TurnwiseEvent): Promise<void> {
  const quotes = quotesIn(event).filter(({ key }) => key);
  const present = new Set((await entriesQuoted(index, quotes)).map(keyOf));
  await eraseQuotes(
    host,
    quotes.filter(({ key = "" }) => !present.has(key)),
  );
}

export async function findQuotes(
  { store }: PluginHost,
  where: Pick<ScanQuery, "since" | "conversationId">,
  isWanted: (quote: Quoted) => boolean,
): Promise<Quoted[]> {
  const quotes: Quoted[] = [];
  let cursor: string | undefined;
  do {
    const page = await store.scan({ ...where, types: ["context.added"], cursor, limit: 500 });
    quotes.push(...page.items.flatMap(quotesIn).filter(isWanted));
    cursor = page.cursor;
  } while (cursor !== undefined);
  return quotes;
}

export async function entriesQuoted(index: KnowledgeIndex, quotes: Quoted[]): Promise<IndexEntry[]> {
  const places = [...new Set(quotes.flatMap(({ key }) => key ?? []))].map(splitKey);
  if (places.length === 0) return [];
  const spaces = [...new Set(places.flatMap(({ space }) => [space, replacedSpace(space)]))];
  return index.list({ spaces, ids: places.map(({ id }) => id) });
}

export async function eraseQuotes(host: PluginHost, quotes: Quoted[]): Promise<void> {
  for (const [conversationId, found] of Map.groupBy(quotes, (quote) => quote.conversationId))
    await host.eraseSources(conversationId, [...new Set(found.map(({ id }) => id))]);
}

function quotesIn(event: TurnwiseEvent): Quoted[] {
  if (event.type !== "context.added") return [];
  return event.sections
    .filter(({ name }) => name === "documents" || name === "memories")
    .flatMap(({ sources = [] }) => sources.map(({ id, key }) => ({ conversationId: event.conversationId, id, key })));
}

async function erasureOf(index: KnowledgeIndex, entries: IndexEntry[]): Promise<Erasure> {
  const ids: string[][] = [];
  for (const entry of entries) {
    const chunks = entry.space.startsWith("documents:") && (await index.chunks(entry.space, entry.id));
    ids.push(chunks ? chunks.map((chunk, position) => quoteOf({ entry, position, ...chunk }).id) : [shortIdOf(entry)]);
  }
  // What came from a turn was stored once. Anything else may have had an earlier version.
  const times = entries.map((entry) => (originOf(entry) ? Number(entry.data.at) - CLOCK_MARGIN_MS : 0));
  return { keys: entries.map(keyOf), ids: ids.flat(), since: Math.max(Math.min(...times), 0) };
}
