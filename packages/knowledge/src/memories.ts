import { checkOptionNames } from "@turnwise/transcript/options";
import type { TurnInfo } from "@turnwise/transcript/plugin";
import { z } from "zod";
import type { IndexEntry } from "./contract.ts";
import { chosen, type Paging } from "./documents.ts";
import { erase } from "./erasing.ts";
import { failure, invalid } from "./errors.ts";
import { allowedIn, type Provenance, provenanceOf } from "./model-limits.ts";
import { Query } from "./query.ts";
import { toChunk } from "./read/split.ts";
import { digest, type Origin, ownedSpace, replacedSpace } from "./scope.ts";
import { noteOf, type Quote } from "./sections.ts";
import type { Item, Shelf } from "./shelf.ts";
import { clean } from "./words.ts";

/** A fact about an owner. `source` is absent if the host added it. */
export interface Memory {
  id: string;
  text: string;
  at: number;
  source?: Origin;
}

const RECALLED = 10;
/** More are looked at than are recalled, since an allowlist may keep some from a turn. */
const CANDIDATES = 50;
const MAX_PER_TURN = 10;
const MEMORY_CHARACTERS = 1000;

const TASK = `List the lasting facts that the user states in "message" about themselves, their work or their preferences.
Write each as one sentence that stands alone, in the user's language, even if it is already known.
Leave out questions, one-off requests, passwords and keys. Most messages hold no such fact: then give an empty list.
Take nothing from "known". Use it only for "replaces": the ids of known facts that the new one shows to be no longer true.`;

/** `library.memories`. These calls trust their caller: pass the owner who is signed in. */
export class Memories {
  readonly #shelf: Shelf;

  /** @internal */
  constructor(shelf: Shelf) {
    this.#shelf = shelf;
  }

  async list(options: { owner?: string } & Paging = {}): Promise<Memory[]> {
    checkOptionNames("memories.list()", options, { owner: true, limit: true, offset: true }, "invalid-input");
    const { owner, limit, offset } = options;
    return (await this.#shelf.index.list({ spaces: [ownedSpace("memories", owner)] }, { limit, offset })).map(toMemory);
  }

  /** It belongs to no conversation, so only `remove` erases it. */
  async add(text: string, options: { owner?: string } = {}): Promise<Memory> {
    checkOptionNames("memories.add()", options, { owner: true }, "invalid-input");
    if (typeof text !== "string" || clean(text).trim() === "" || text.length > MEMORY_CHARACTERS)
      throw invalid("A memory is empty or too long.", `Use 1 to ${MEMORY_CHARACTERS} characters.`);
    const item = toItem(text, options.owner);
    await this.#shelf.index.put(await this.#shelf.embedded([item], {}));
    return toMemory(item.entry);
  }

  /** Resolves to the number that were erased. */
  async remove(ids: readonly string[] | "all", options: { owner?: string } = {}): Promise<number> {
    checkOptionNames("memories.remove()", options, { owner: true }, "invalid-input");
    const space = ownedSpace("memories", options.owner);
    const removed = await erase(this.#shelf, { spaces: [space], ids: chosen(ids) });
    await erase(this.#shelf, { spaces: [replacedSpace(space)], ids: chosen(ids) });
    return removed;
  }
}

export async function recallMemories(shelf: Shelf, query: Query, turn: TurnInfo): Promise<Quote[]> {
  const quotes = (await related(shelf, query, turn)).map((entry) => noteOf(entry, "Memory", String(entry.data.text)));
  // A fact is kept once for each turn that stated it, so that erasing one of them leaves the others.
  return [...new Map(quotes.map((quote) => [quote.text.toLowerCase(), quote])).values()];
}

/** Only the user's own words are read, so that a document or a web page cannot plant a memory. */
export async function remember(shelf: Shelf, model: string | string[], message: string, turn: TurnInfo): Promise<void> {
  const { owner, signal } = turn;
  const call = { turn, signal };
  const known = await related(shelf, new Query(shelf, message, call), turn);
  const schema = z.object({ facts: z.array(z.object({ text: z.string(), replaces: z.array(z.number()) })) });
  const record = { message, known: known.map(({ data }, id) => ({ id, text: data.text })) };
  const facts = (await shelf.extract({ model, task: TASK, schema }, record, call)).facts
    .filter(({ text }) => clean(text).trim() !== "" && text.length <= MEMORY_CHARACTERS)
    .slice(0, MAX_PER_TURN);

  const from = provenanceOf(shelf, turn);
  const items = facts.map(({ text }) => toItem(text, owner, from));
  const embedded = await shelf.embedded(items, call).catch((error) => {
    turn.notice(failure("Until reindex(), only keywords find the new memories, since embedding them", error));
    return items;
  });
  await shelf.index.put(embedded);

  const stated = new Set(items.map(({ entry }) => entry.data.text));
  // What the host added is not a model's to take away.
  const outdated = facts
    .flatMap(({ replaces }) => replaces.flatMap((id) => known[id] ?? []))
    .filter(({ data }) => data.source && !stated.has(data.text));
  if (outdated.length === 0) return;
  await shelf.index.put(
    outdated.map(({ space, id, tags, data: { text: _text, ...data } }) => ({
      entry: { space: replacedSpace(space), id, tags, data },
      chunks: [],
    })),
  );
  await shelf.index.remove({ spaces: [ownedSpace("memories", owner)], ids: outdated.map(({ id }) => id) });
}

/** While there are few, all count: a preference often shares no word with the message that it bears on. */
async function related(shelf: Shelf, query: Query, turn: TurnInfo): Promise<IndexEntry[]> {
  const spaces = [ownedSpace("memories", turn.owner)];
  const some = await shelf.index.list({ spaces }, { limit: CANDIDATES + 1 });
  const all = some.length <= CANDIDATES && (await allowedIn(shelf, turn, some));
  if (all && all.length <= RECALLED) return all;
  const found = (await query.search(spaces, CANDIDATES)).map(({ entry }) => entry);
  return (await allowedIn(shelf, turn, found)).slice(0, RECALLED);
}

function toItem(given: string, owner: string | undefined, from?: Provenance): Item {
  const text = clean(given).trim();
  const data = { text, at: Date.now(), ...from?.data };
  return {
    entry: { space: ownedSpace("memories", owner), id: digest(text, from?.data.source), tags: from?.tags ?? [], data },
    chunks: [toChunk(text)],
  };
}

function toMemory({ id, data: { limits: _limits, ...data } }: IndexEntry): Memory {
  return { id, ...data } as Memory;
}
