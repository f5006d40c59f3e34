/**
 * Entries are in one collection, and chunks in one for each embedder. Chroma has no transactions, so a chunk carries
 * the version of its entry, and counts only while the entry names that version.
 */
import { randomUUID } from "node:crypto";
import type { IndexChunk, IndexEntry, IndexFilter, IndexHit, KnowledgeIndex } from "../contract.ts";
import { digest } from "../scope.ts";
import {
  BATCH,
  batches,
  ChromaClient,
  type ChromaOptions,
  combine,
  type Found,
  isNotFound,
  type Row,
  rowsOf,
  type Where,
} from "./client.ts";
import { documentOf, KEYWORDS_VERSION, rank, refreshKeywords, type Scored } from "./keyword.ts";

export type { ChromaOptions };

/** Each tag is a condition of its own, and Chroma limits how deeply they nest. */
const TAGS_AT_ONCE = 100;

/** An index on a Chroma server, 1.5 or later. It talks HTTP itself, and needs no client package. */
export function chromaIndex(options: ChromaOptions): KnowledgeIndex {
  return new ChromaIndex(new ChromaClient(options), `${options.name ?? "turnwise"}.v1`);
}

class ChromaIndex implements KnowledgeIndex {
  readonly #client: ChromaClient;
  readonly #prefix: string;
  readonly #collections = new Map<string, string>();
  readonly #refreshed = new Set<string>();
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

  list(filter: IndexFilter, page?: { limit?: number; offset?: number }): Promise<IndexEntry[]> {
    return this.#withCollections(async () => (await this.#find(filter, page)).map(entryOf));
  }

  chunks(space: string, id: string): Promise<IndexChunk[]> {
    return this.#withCollections(async () => {
      const [row] = await this.#find({ spaces: [space], ids: [id] });
      if (!row) return [];
      const rows = await this.#client.get(await this.#chunksBy(entryOf(row).embedder), {
        where: { version: row.metadata.version },
      });
      return rows
        .sort((first, second) => Number(first.metadata.position) - Number(second.metadata.position))
        .map(chunkOf);
    });
  }

  remove(filter: IndexFilter): Promise<number> {
    return this.#inTurn(async () => {
      const keys = (await this.#find(filter)).map(({ id }) => id);
      // Chunks match the filter by themselves, so those that a write left without an entry go too.
      for (const collection of await this.#allChunks()) {
        for (const where of conditionsOf(filter))
          await this.#client.send(`/${collection}/delete`, { where: where ?? { position: { $gte: 0 } } });
      }
      for (const ids of batches(keys)) await this.#client.send(`/${await this.#entries()}/delete`, { ids });
      return keys.length;
    });
  }

  async keyword(query: Parameters<KnowledgeIndex["keyword"]>[0]): Promise<IndexHit[]> {
    if (query.spaces.length === 0) return [];
    return this.#withCollections(async () => {
      const collections = await this.#allChunks();
      for (const collection of collections.filter((id) => !this.#refreshed.has(id))) {
        await refreshKeywords(this.#client, collection);
        this.#refreshed.add(collection);
      }
      return this.#hits(await rank(this.#client, collections, query), query.limit);
    });
  }

  async nearest({ spaces, embedder, vector, limit }: Parameters<KnowledgeIndex["nearest"]>[0]): Promise<IndexHit[]> {
    if (spaces.length === 0) return [];
    return this.#withCollections(async () => {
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
    });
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
        document: documentOf(chunk),
        metadata: {
          ...chunk,
          space,
          id,
          tags,
          embedder,
          entry: key,
          version,
          position,
          keywordsVersion: KEYWORDS_VERSION,
        },
        vector,
      })),
    );
    await this.#client.upsert(await this.#entries(), [{ id: key, document: JSON.stringify(entry), metadata }]);
    if (!earlier) return;
    const where = { version: earlier.metadata.version };
    await this.#client.send(`/${await this.#chunksBy(entryOf(earlier).embedder)}/delete`, { where });
  }

  async #find(filter: IndexFilter, { limit = Infinity, offset = 0 } = {}): Promise<Row[]> {
    const conditions = conditionsOf(filter);
    if (conditions.length === 1)
      return this.#client.get(await this.#entries(), { where: conditions[0] }, { limit, offset });
    const end = offset + limit;
    const rows = new Map<string, Row>();
    for (const where of conditions) {
      if (rows.size >= end) break;
      for (const row of await this.#client.get(await this.#entries(), { where }, { limit: end })) rows.set(row.id, row);
    }
    return [...rows.values()].slice(offset, end);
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

  /** A collection that was dropped has another id once it is made again. */
  #withCollections<Result>(work: () => Promise<Result>): Promise<Result> {
    return work().catch((error) => {
      if (!isNotFound(error)) throw error;
      this.#collections.clear();
      return work();
    });
  }

  #inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.#writing.then(() => this.#withCollections(work));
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

/** The filter in pieces that Chroma takes. A record matches if it meets any of them. */
function conditionsOf({ spaces, ids, tags, notEmbeddedBy }: IndexFilter): (Where | undefined)[] {
  const pieces = (list: string[] | undefined, size?: number): (string[] | undefined)[] =>
    list ? batches(list, size) : [undefined];
  return pieces(spaces).flatMap((spaces) =>
    pieces(ids).flatMap((ids) =>
      pieces(tags, TAGS_AT_ONCE).map((tags) => whereOf({ spaces, ids, tags, notEmbeddedBy })),
    ),
  );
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
