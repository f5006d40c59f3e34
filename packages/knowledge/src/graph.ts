import { checkOptionNames } from "@turnwise/transcript/options";
import type { TurnInfo } from "@turnwise/transcript/plugin";
import { z } from "zod";
import type { IndexEntry } from "./contract.ts";
import { chosen, type Paging } from "./documents.ts";
import { erase } from "./erasing.ts";
import { checkCount } from "./errors.ts";
import { allowedIn, provenanceOf } from "./model-limits.ts";
import type { Query } from "./query.ts";
import { toChunk } from "./read/split.ts";
import { digest, type Origin, ownedSpace } from "./scope.ts";
import { noteOf, type Quote } from "./sections.ts";
import type { Item, Shelf } from "./shelf.ts";
import { clean } from "./words.ts";

/** An edge of an owner's graph. Entities with the same name, whatever its case, are the same. */
export interface Relation {
  id: string;
  subject: { name: string; type: string };
  predicate: string;
  object: { name: string; type: string };
  at: number;
  source: Origin;
}

const SEEDS = 8;
const RECALLED = 20;
const MAX_PER_TURN = 30;
const MAX_RELATIONS = 10_000;
const NAME_CHARACTERS = 200;

const TASK = `List the relations between named things (people, organizations, projects, products, places) that "message" or "answer" states as fact.
Give each entity its full name and a one-word type, and call the user "the user". A predicate is a short verb phrase, such as "works for".
Leave out guesses, questions, passwords and keys. If there are no relations, give an empty list.`;

/** `library.graph`. These calls trust their caller: pass the owner who is signed in. */
export class Graph {
  readonly #shelf: Shelf;

  /** @internal */
  constructor(shelf: Shelf) {
    this.#shelf = shelf;
  }

  async list(options: { owner?: string } & Paging = {}): Promise<Relation[]> {
    checkOptionNames("graph.list()", options, { owner: true, limit: true, offset: true }, "invalid-input");
    const { owner, limit, offset } = options;
    return (await this.#shelf.index.list({ spaces: [ownedSpace("relations", owner)] }, { limit, offset })).map(
      toRelation,
    );
  }

  /** The relations within `depth` steps (default 1) of an entity, in either direction, nearest first. `limit` is 100 by default. */
  async around(entity: string, options: { owner?: string; depth?: number; limit?: number } = {}): Promise<Relation[]> {
    checkOptionNames("graph.around()", options, { owner: true, depth: true, limit: true }, "invalid-input");
    const { owner, depth = 1, limit = 100 } = options;
    const entries = await walk(
      this.#shelf,
      owner,
      [entity],
      checkCount("depth", depth, 10),
      checkCount("limit", limit, MAX_RELATIONS),
    );
    return entries.map(toRelation);
  }

  /** Resolves to the number that were erased. */
  async remove(ids: readonly string[] | "all", options: { owner?: string } = {}): Promise<number> {
    checkOptionNames("graph.remove()", options, { owner: true }, "invalid-input");
    return erase(this.#shelf, { spaces: [ownedSpace("relations", options.owner)], ids: chosen(ids) });
  }
}

/** The relations that the message's words match, then their neighbours, which may share no word with it. */
export async function recallRelations(shelf: Shelf, query: Query, turn: TurnInfo): Promise<Quote[]> {
  const hits = await query.search([ownedSpace("relations", turn.owner)], SEEDS, "keyword");
  const seeds = await allowedIn(
    shelf,
    turn,
    hits.map(({ entry }) => entry),
  );
  const neighbours = await walk(shelf, turn.owner, seeds.map(toRelation).flatMap(namesOf), 1, RECALLED * 2);
  const quotes = [...seeds, ...(await allowedIn(shelf, turn, neighbours))].map((entry) =>
    noteOf(entry, "Relation", sentenceOf(toRelation(entry))),
  );
  return [...new Map(quotes.map((quote) => [quote.text.toLowerCase(), quote])).values()].slice(0, RECALLED);
}

export async function extractRelations(
  shelf: Shelf,
  model: string | string[],
  record: { message: string; answer: string },
  turn: TurnInfo,
): Promise<void> {
  const entity = (): z.ZodType<Relation["subject"]> => z.object({ name: z.string(), type: z.string() });
  const schema = z.object({
    relations: z.array(z.object({ subject: entity(), predicate: z.string(), object: entity() })),
  });
  const { relations } = await shelf.extract({ model, task: TASK, schema }, record, { turn, signal: turn.signal });
  const from = provenanceOf(shelf, turn);

  const items = relations.slice(0, MAX_PER_TURN).flatMap(({ subject, predicate, object }): Item[] => {
    const data = {
      subject: { name: tidy(subject.name), type: tidy(subject.type) },
      predicate: tidy(predicate),
      object: { name: tidy(object.name), type: tidy(object.type) },
      at: Date.now(),
      ...from.data,
    };
    if ([...namesOf(data), data.predicate].includes("")) return [];
    const tags = [...from.tags, ...new Set(namesOf(data).map(entityTag))];
    const entry = { space: ownedSpace("relations", turn.owner), id: digest(sentenceOf(data), data.source), tags, data };
    return [{ entry, chunks: [toChunk(sentenceOf(data))] }];
  });
  await shelf.index.put(items);
}

async function walk(
  shelf: Shelf,
  owner: string | undefined,
  start: string[],
  depth: number,
  limit: number,
): Promise<IndexEntry[]> {
  const spaces = [ownedSpace("relations", owner)];
  const found = new Map<string, IndexEntry>();
  let names = start;
  for (let step = 0; step < depth && names.length > 0 && found.size < limit; step++) {
    const entries = await shelf.index.list({ spaces, tags: [...new Set(names.map(entityTag))] }, { limit });
    const fresh = entries.filter(({ id }) => !found.has(id));
    for (const entry of fresh) found.set(entry.id, entry);
    names = fresh.map(toRelation).flatMap(namesOf);
  }
  return [...found.values()].slice(0, limit);
}

type Triple = Pick<Relation, "subject" | "predicate" | "object">;

const tidy = (text: string): string => clean(text.slice(0, NAME_CHARACTERS)).replace(/\s+/g, " ").trim();
const entityTag = (name: string): string => `entity:${digest(tidy(name).toLowerCase())}`;
const namesOf = ({ subject, object }: Triple): string[] => [subject.name, object.name];
const sentenceOf = ({ subject, predicate, object }: Triple): string => `${subject.name} ${predicate} ${object.name}`;
const toRelation = ({ id, data: { limits: _limits, ...data } }: IndexEntry): Relation => ({ id, ...data }) as Relation;
