import type { TurnInfo } from "@turnwise/transcript/plugin";
import { z } from "zod";
import type { IndexEntry } from "./contract.ts";
import { chosen, type Paging } from "./documents.ts";
import { failure, invalid } from "./errors.ts";
import { Query } from "./query.ts";
import { toChunk } from "./read/split.ts";
import { digest, type Origin, originTags, ownedSpace } from "./scope.ts";
import type { Quote } from "./sections.ts";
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

  async list({ owner, limit, offset }: { owner?: string } & Paging = {}): Promise<Memory[]> {
    return (await this.#shelf.index.list({ spaces: [ownedSpace("memories", owner)] }, { limit, offset })).map(toMemory);
  }

  /** It belongs to no conversation, so only `remove` erases it. */
  async add(text: string, { owner }: { owner?: string } = {}): Promise<Memory> {
    if (typeof text !== "string" || clean(text).trim() === "" || text.length > MEMORY_CHARACTERS)
      throw invalid("A memory is empty or too long.", `Use 1 to ${MEMORY_CHARACTERS} characters.`);
    const item = toItem(text, owner);
    await this.#shelf.index.put(await this.#shelf.embedded([item], {}));
    return toMemory(item.entry);
  }

  /** Resolves to the number that were erased. */
  async remove(ids: readonly string[] | "all", { owner }: { owner?: string } = {}): Promise<number> {
    return this.#shelf.index.remove({ spaces: [ownedSpace("memories", owner)], ids: chosen(ids) });
  }
}

export async function recallMemories(shelf: Shelf, query: Query, owner: string | undefined): Promise<Quote[]> {
  const memories = await related(shelf, query, owner);
  // A fact is kept once for each turn that stated it, so that erasing one of them leaves the others.
  return [...new Map(memories.map((memory) => [memory.text.toLowerCase(), memory])).values()].map(
    ({ id, text, at }) => ({
      id: id.slice(0, 7),
      title: "Memory",
      noted: new Date(at).toISOString().slice(0, 10),
      text,
    }),
  );
}

/** Only the user's own words are read, so that a document or a web page cannot plant a memory. */
export async function remember(shelf: Shelf, model: string | string[], message: string, turn: TurnInfo): Promise<void> {
  const { owner, conversationId, turnId, signal } = turn;
  const call = { turn, signal };
  const known = await related(shelf, new Query(shelf, message, call), owner);
  const schema = z.object({ facts: z.array(z.object({ text: z.string(), replaces: z.array(z.number()) })) });
  const record = { message, known: known.map(({ text }, id) => ({ id, text })) };
  const facts = (await shelf.extract({ model, task: TASK, schema }, record, call)).facts
    .filter(({ text }) => clean(text).trim() !== "")
    .slice(0, MAX_PER_TURN);

  const items = facts.map(({ text }) => toItem(text.slice(0, MEMORY_CHARACTERS), owner, { conversationId, turnId }));
  const embedded = await shelf.embedded(items, call).catch((error) => {
    turn.notice(failure("Until reindex(), only keywords find the new memories, since embedding them", error));
    return items;
  });
  await shelf.index.put(embedded);

  const stated = new Set(items.map(({ entry }) => entry.data.text));
  // What the host added is not a model's to take away.
  const outdated = facts
    .flatMap(({ replaces }) => replaces.flatMap((id) => known[id] ?? []))
    .filter(({ text, source }) => source && !stated.has(text));
  const spaces = [ownedSpace("memories", owner)];
  if (outdated.length > 0) await shelf.index.remove({ spaces, ids: outdated.map(({ id }) => id) });
}

/** While there are few, all count: a preference often shares no word with the message that it bears on. */
async function related(shelf: Shelf, query: Query, owner: string | undefined): Promise<Memory[]> {
  const spaces = [ownedSpace("memories", owner)];
  const some = await shelf.index.list({ spaces }, { limit: RECALLED + 1 });
  const entries = some.length <= RECALLED ? some : (await query.search(spaces, RECALLED)).map(({ entry }) => entry);
  return entries.map(toMemory);
}

function toItem(given: string, owner: string | undefined, source?: Origin): Item {
  const text = clean(given).trim();
  const data = { text, at: Date.now(), ...(source && { source }) };
  const tags = source ? originTags(source) : [];
  return {
    entry: { space: ownedSpace("memories", owner), id: digest(text, source), tags, data },
    chunks: [toChunk(text)],
  };
}

function toMemory({ id, data }: IndexEntry): Memory {
  return { id, ...data } as Memory;
}
