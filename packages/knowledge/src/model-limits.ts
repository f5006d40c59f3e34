/** What came from a conversation may reach only the models that the conversation could use. */
import { allowsModel, type TurnInfo } from "@turnwise/transcript/plugin";
import type { IndexEntry } from "./contract.ts";
import { entriesQuoted, eraseQuotes, findQuotes } from "./erasing.ts";
import { conversationTag, keyOf, type Origin, originOf, originTags, ownedSpace, replacedSpace } from "./scope.ts";
import type { Shelf } from "./shelf.ts";

/** A model must be on each allowlist. `general` ones were every conversation's, so they follow the host's later rules. */
type Limits = { allowlists: string[][]; general: boolean };

/** On an entry whose turn had allowlists of its own. */
const LIMITED_TAG = "limited";

/** The tags and data of an entry that comes from a turn. */
export interface Provenance {
  tags: string[];
  data: { source: Origin; limits?: Limits };
}

export function provenanceOf(shelf: Shelf, turn: TurnInfo): Provenance {
  const source = { conversationId: turn.conversationId, turnId: turn.turnId };
  const allowlists = shelf.host.allowedModels(turn);
  if (allowlists.length === 0) return { tags: originTags(source), data: { source } };
  const general = JSON.stringify(allowlists) === JSON.stringify(allowlistsOf(shelf, blankTurn()));
  return {
    tags: [...originTags(source), ...(general ? [] : [LIMITED_TAG])],
    data: { source, limits: { allowlists, general } },
  };
}

/**
 * The entries that a turn may be given: those that allow every model that the turn may use. Its own allowlist then
 * keeps them from its fallbacks, workers and summarizers too.
 */
export function allowedIn(shelf: Shelf, turn: TurnInfo, entries: IndexEntry[]): Promise<IndexEntry[]> {
  const own = [["*"], ...shelf.host.allowedModels(turn)];
  return keep(shelf, turn, entries, (allowlist) =>
    own.some((patterns) =>
      patterns.every((pattern) => allowsModel(allowlist, pattern.includes("/") ? pattern : `${pattern}/*`)),
    ),
  );
}

/** The entries that may be sent to one model, outside any turn. */
export async function allowedFor(shelf: Shelf, model: string, entries: IndexEntry[]): Promise<IndexEntry[]> {
  const sourced = await withSources(shelf, entries);
  const allowed = new Set(await keep(shelf, blankTurn(), sourced, (allowlist) => allowsModel(allowlist, model)));
  return entries.filter((_, index) => allowed.has(sourced[index] as IndexEntry));
}

/** A fork, or a later turn, may use more models than the turn that recalled an entry. Its quotes go before it starts. */
export async function eraseDisallowedQuotes(shelf: Shelf, turn: TurnInfo): Promise<void> {
  const { index, host } = shelf;
  const memories = ownedSpace("memories", turn.owner);
  const spaces = [memories, replacedSpace(memories), ownedSpace("relations", turn.owner)];
  if ((await index.list({ spaces, tags: [LIMITED_TAG] }, { limit: 1 })).length === 0) return;
  const quotes = await findQuotes(
    host,
    { conversationId: turn.conversationId },
    ({ key }) => !key?.startsWith("documents:"),
  );
  const entries = await entriesQuoted(index, quotes);
  const disallowed = new Set(entries.map(keyOf));
  for (const entry of await allowedIn(shelf, turn, entries)) disallowed.delete(keyOf(entry));
  await eraseQuotes(
    host,
    quotes.filter(({ key = "" }) => disallowed.has(key)),
  );
}

/** An entry is held to the allowlists that it was stored with, and to those that its conversation has now. */
async function keep(
  shelf: Shelf,
  turn: TurnInfo,
  entries: IndexEntry[],
  fits: (allowlist: string[]) => boolean,
): Promise<IndexEntry[]> {
  const current = new Map<string | undefined, string[][]>();
  for (const conversationId of new Set(entries.flatMap((entry) => originOf(entry)?.conversationId ?? []))) {
    const found = await shelf.host.store.get(conversationId);
    if (!found) continue;
    const { owner, cwd = turn.cwd, metadata = {} } = found;
    current.set(conversationId, allowlistsOf(shelf, { ...turn, conversationId, owner, cwd, metadata }));
  }
  return entries.filter((entry) => {
    const now = current.get(originOf(entry)?.conversationId) ?? [];
    const stored = entry.data.limits as Limits | undefined;
    return now.every(fits) && ((stored?.general && now.length > 0) || (stored?.allowlists ?? []).every(fits));
  });
}

/** Attachments were once stored with only a tag to say where they came from. */
async function withSources({ host }: Shelf, entries: IndexEntry[]): Promise<IndexEntry[]> {
  const lacksSource = (entry: IndexEntry): boolean => entry.space.startsWith("attachments:") && !originOf(entry);
  if (!entries.some(lacksSource)) return entries;
  const byTag = new Map<string, string>();
  let cursor: string | undefined;
  do {
    const page = await host.store.list({ cursor, limit: 500 });
    for (const { id } of page.items) byTag.set(conversationTag(id), id);
    cursor = page.cursor;
  } while (cursor !== undefined);
  return entries.map((entry) => {
    const conversationId = lacksSource(entry) && entry.tags.map((tag) => byTag.get(tag)).find(Boolean);
    return conversationId ? { ...entry, data: { ...entry.data, source: { conversationId } } } : entry;
  });
}

/** A host's rule may throw for a turn that it never expected. Then it allows nothing. */
function allowlistsOf({ host }: Shelf, turn: TurnInfo): string[][] {
  try {
    return host.allowedModels(turn);
  } catch {
    return [[]];
  }
}

function blankTurn(): TurnInfo {
  const { signal } = new AbortController();
  return {
    conversationId: "",
    turnId: "",
    cwd: "",
    metadata: {},
    input: [],
    model: [],
    maxSteps: 0,
    signal,
    notice() {},
    isReadDenied: async () => true,
  };
}
