/**
 * Entries are in one collection, and chunks in one for each embedder. Chroma has no transactions, so a chunk carries
 * the version of its entry, and counts only while the entry names that version.
 */
import { randomUUID } from "node:crypto";
import type { IndexChunk, IndexEntry, IndexFilter, IndexHit, KnowledgeIndex } from "../contract.ts";
import { digest } from "../scope.ts";
import { wordsOf } from "../words.ts";
import {
  BATCH,
  batches,
  ChromaClient,
  type ChromaOptions,
  combine,
  type Found,
  type Row,
  rowsOf,
  type Where,
} from "./client.ts";

export type { ChromaOptions };

type Scored = Row & { score: number };

/** An index on a Chroma server, 1.5 or later. It talks HTTP itself, and needs no client package. */
export function chromaIndex(options: ChromaOptions): KnowledgeIndex {
  return new ChromaIndex(new ChromaClient(options), `${options.name ?? "turnwise"}.v1`);
}

class ChromaIndex implements KnowledgeIndex {
  readonly #client: ChromaClient;
  readonly #prefix: string;
  readonly #collections = new Map<string, string>();
  #writing: Promise<unknown> = Promise.resolve();

  constructor(client: ChromaClient, prefix: string) {
    this.#client = client;
    this.#prefix = prefix;
  }

  put(items: { entry: IndexEntry; chunks: IndexChunk[] }[]): Promise<void> {
    return this.#inTurn(async () => {
      for (const { entry, chunks } of items) await this.#replace(entry, chunks);
    });
  }

  async list(filter: IndexFilter, page?: { limit?: number; offset?: number }): Promise<IndexEntry[]> {
    return (await this.#find(filter, page)).map(entryOf);
  }

  async chunks(space: string, id: string): Promise<IndexChunk[]> {
    const [row] = await this.#find({ spaces: [space], ids: [id] });
    if (!row) return [];
    const rows = await this.#client.get(await this.#chunksBy(entryOf(row).embedder), {
      where: { version: row.metadata.version },
    });
    return rows
      .sort((first, second) => Number(first.metadata.position) - Number(second.metadata.position))
      .map(chunkOf);
  }

  remove(filter: IndexFilter): Promise<number> {
    return this.#inTurn(async () => {
      if (matchesNothing(filter)) return 0;
      const keys = (await this.#find(filter)).map(({ id }) => id);
      // Chunks match the filter by themselves, so those that a write left without an entry go too.
      const where = whereOf(filter) ?? { position: { $gte: 0 } };
      for (const collection of await this.#allChunks()) await this.#client.send(`/${collection}/delete`, { where });
      for (const ids of batches(keys)) await this.#client.send(`/${await this.#entries()}/delete`, { ids });
      return keys.length;
    });
  }

  /** A self-hosted Chroma finds text but does not rank it, so each term's matches are ranked here, as in BM25. */
  async keyword({ spaces, terms, limit }: Parameters<KnowledgeIndex["keyword"]>[0]): Promise<IndexHit[]> {
    if (spaces.length === 0) return [];
    const collections = await this.#allChunks();
    const matches = await Promise.all(
      terms.map(async (term) => {
        const filter = { where: { space: { $in: spaces } }, where_document: { $contains: ` ${term} ` } };
        return (await Promise.all(collections.map((id) => this.#client.get(id, filter, { limit: BATCH })))).flat();
      }),
    );
    const rows = [...new Map(matches.flat().map((row) => [row.id, row])).values()];
    const averageLength = rows.reduce((sum, { document }) => sum + document.length, 0) / rows.length;
    const scored = rows.map((row) => {
      const scores = terms.map((term, index) => {
        const count = row.document.split(" ").filter((word) => word === term).length;
        const rarity = Math.log(1 + BATCH / (1 + (matches[index]?.length ?? 0)));
        return (rarity * count) / (count + 0.3 + (0.9 * row.document.length) / averageLength);
      });
      return { ...row, score: scores.reduce((sum, score) => sum + score, 0) };
    });
    return this.#hits(scored, limit);
  }

  async nearest({ spaces, embedder, vector, limit }: Parameters<KnowledgeIndex["nearest"]>[0]): Promise<IndexHit[]> {
    if (spaces.length === 0) return [];
    const { ids, documents, metadatas, distances } = await this.#client.send<
      { [Key in keyof Found]: [Found[Key]] } & { distances: [number[]] }
    >(`/${await this.#chunksBy(embedder)}/query`, {
      query_embeddings: [[...vector]],
      n_results: Math.min(BATCH, limit * 2),
      where: { space: { $in: spaces } },
      include: ["documents", "metadatas", "distances"],
    });
    const rows = rowsOf({ ids: ids[0], documents: documents[0], metadatas: metadatas[0] });
    return this.#hits(
      rows.map((row, index) => ({ ...row, score: 1 - (distances[0][index] ?? 1) })),
      limit,
    );
  }

  async close(): Promise<void> {
    await this.#writing;
  }

  async #replace(entry: IndexEntry, chunks: IndexChunk[]): Promise<void> {
    const { space, id, embedder = "" } = entry;
    const [key, version] = [digest(space, id), randomUUID()];
    // Chroma refuses an empty list.
    const tags = ["", ...entry.tags];
    const metadata = { space, id, embedder, version, tags };
    const [earlier] = await this.#find({ spaces: [space], ids: [id] });
    await this.#client.upsert(
      await this.#chunksBy(entry.embedder),
      chunks.map(({ vector, ...chunk }, position) => ({
        id: `${version}:${position}`,
        document: ` ${wordsOf(`${chunk.text} ${chunk.keywords}`.toLowerCase()).join(" ")} `,
        metadata: { ...chunk, space, id, tags, embedder, entry: key, version, position },
        vector,
      })),
    );
    await this.#client.upsert(await this.#entries(), [{ id: key, document: JSON.stringify(entry), metadata }]);
    if (!earlier) return;
    const where = { version: earlier.metadata.version };
    await this.#client.send(`/${await this.#chunksBy(entryOf(earlier).embedder)}/delete`, { where });
  }

  async #find(filter: IndexFilter, page?: { limit?: number; offset?: number }): Promise<Row[]> {
    return matchesNothing(filter) ? [] : this.#client.get(await this.#entries(), { where: whereOf(filter) }, page);
  }

  async #hits(scored: Scored[], limit: number): Promise<IndexHit[]> {
    const best = scored.sort((first, second) => second.score - first.score).slice(0, Math.min(BATCH, limit * 2));
    if (best.length === 0) return [];
    const rows = await this.#client.get(await this.#entries(), {
      ids: [...new Set(best.map(({ metadata }) => metadata.entry))],
    });
    const entries = new Map(rows.map((row) => [row.metadata.version, entryOf(row)]));
    return best
      .flatMap((row) => {
        const entry = entries.get(row.metadata.version);
        const { keywords: _keywords, ...chunk } = chunkOf(row);
        return entry ? { entry, position: Number(row.metadata.position), ...chunk, score: row.score } : [];
      })
      .slice(0, limit);
  }

  #entries(): Promise<string> {
    return this.#collection("entries");
  }

  #chunksBy(embedder: string | undefined): Promise<string> {
    return this.#collection(`chunks.${embedder === undefined ? "plain" : digest(embedder)}`);
  }

  async #allChunks(): Promise<string[]> {
    return (await this.#client.collections())
      .filter(({ name }) => name.startsWith(`${this.#prefix}.chunks.`))
      .map(({ id }) => id);
  }

  async #collection(name: string): Promise<string> {
    const id = this.#collections.get(name) ?? (await this.#client.create(`${this.#prefix}.${name}`));
    this.#collections.set(name, id);
    return id;
  }

  #inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.#writing.then(work);
    this.#writing = result.catch(() => {});
    return result;
  }
}

function entryOf({ document }: Row): IndexEntry {
  return JSON.parse(document);
}

function chunkOf({ metadata: { text, keywords, location } }: Row): IndexChunk {
  return {
    text: String(text),
    keywords: String(keywords),
    ...(location !== undefined && { location: String(location) }),
  };
}

function matchesNothing({ spaces, ids, tags }: IndexFilter): boolean {
  return [spaces, ids, tags].some((list) => list?.length === 0);
}

function whereOf({ spaces, ids, tags, notEmbeddedBy }: IndexFilter): Where | undefined {
  const conditions = [
    spaces && { space: { $in: spaces } },
    ids && { id: { $in: ids } },
    tags &&
      combine(
        "$or",
        tags.map((tag) => ({ tags: { $contains: tag } })),
      ),
    notEmbeddedBy === undefined ? undefined : { embedder: { $ne: notEmbeddedBy } },
  ];
  return combine(
    "$and",
    conditions.filter((condition) => condition !== undefined),
  );
}
