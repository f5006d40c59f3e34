import type { IndexChunk, IndexEntry, IndexFilter, IndexHit, KnowledgeIndex } from "@turnwise/knowledge";
import { checkOptionNames } from "@turnwise/transcript/options";
import { Database, misconfigured, type PostgresOptions } from "./database.ts";
import type { Component } from "./schema.ts";

/** The index may share its database and schema with `postgresStore`. */
export interface PgvectorOptions extends PostgresOptions {
  /**
   * Builds an HNSW index over the vectors of this length, at most 2,000, which makes search in a large space fast
   * and approximate. It needs pgvector 0.8. Without it, search is exact and reads every vector of the spaces asked for.
   */
  hnswDimensions?: number | undefined;
}

const TABLES: Component = {
  name: "knowledge",
  migrations: [
    `CREATE EXTENSION IF NOT EXISTS vector;
     CREATE TABLE @.entries (
       key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
       space text COLLATE "C" NOT NULL,
       id text COLLATE "C" NOT NULL,
       tags text[] NOT NULL,
       embedder text,
       data text NOT NULL,
       UNIQUE (space, id)
     );
     CREATE INDEX ON @.entries (space, embedder);
     CREATE INDEX ON @.entries USING gin (tags);
     CREATE TABLE @.chunks (
       entry bigint NOT NULL REFERENCES @.entries ON DELETE CASCADE,
       position integer NOT NULL,
       space text COLLATE "C" NOT NULL,
       embedder text,
       text text NOT NULL,
       keywords text NOT NULL,
       location text,
       words tsvector NOT NULL,
       embedding vector,
       PRIMARY KEY (entry, position)
     );
     CREATE INDEX ON @.chunks (space, embedder);
     CREATE INDEX ON @.chunks USING gin (words)`,
    // Version 1 had no keywords for ligatures, or for the first syllables and pairs of syllables in Korean.
    `UPDATE @.chunks SET words = words || to_tsvector('english', concat_ws(' ',
       lower(regexp_replace(normalize(text || ' ' || keywords, NFKC), '([가-힣]+)|[[:punct:]]', ' \\1 ', 'g')),
       (SELECT string_agg(CASE n WHEN 0 THEN left(run[1], 1) ELSE substr(run[1], n, 2) END, ' ')
        FROM regexp_matches(text || ' ' || keywords, '[가-힣]+', 'g') AS run, generate_series(0, length(run[1]) - 1) AS n)))
     WHERE current_setting('server_encoding') = 'UTF8' AND text || keywords ~ '[가-힣ﬀ-ﬆ０-ｚ]'`,
  ],
};

/** Takes `filterValues` as $1 to $4. The embedder is tested as ranges, which an index can serve and `!=` cannot. */
const FILTER = `($1::text[] IS NULL OR space = ANY($1)) AND ($2::text[] IS NULL OR id = ANY($2))
  AND ($3::text[] IS NULL OR tags && $3) AND ($4::text IS NULL OR embedder IS NULL OR embedder < $4 OR embedder > $4)`;

/** Follows a WITH clause that ends in `best (entry, position, score)`. */
const HITS = `SELECT entries.*, position, text, location, score
  FROM best JOIN @.chunks USING (entry, position) JOIN @.entries ON key = entry ORDER BY score DESC, entry, position`;

type EntryRow = Pick<IndexEntry, "space" | "id" | "tags"> & { embedder: string | null; data: string };
type HitRow = EntryRow & Pick<IndexHit, "position" | "text" | "score"> & { location: string | null };

/** An index for `knowledge({ index })` that every process of a cluster can share. It connects on first use. */
export function pgvectorIndex(url: string, options: PgvectorOptions = {}): KnowledgeIndex {
  checkOptionNames("pgvectorIndex()", options, { schema: true, outageMs: true, pool: true, hnswDimensions: true });
  const { hnswDimensions } = options;
  const database = new Database(url, options, TABLES, ...(hnswDimensions === undefined ? [] : [hnsw(hnswDimensions)]));

  return {
    async put(items) {
      for (const { entry, chunks } of items) await replace(database, entry, chunks);
    },
    async list(filter, { limit, offset } = {}) {
      // With a filter on the embedder, sorting by an indexed column would tempt the planner to walk the whole space.
      const order = filter.notEmbeddedBy === undefined ? "space, id" : "key + 0";
      const sql = `SELECT * FROM @.entries WHERE ${FILTER} ORDER BY ${order} LIMIT $5 OFFSET $6`;
      return (await database.repeatable<EntryRow>(sql, [...filterValues(filter), limit, offset])).map(entryOf);
    },
    async chunks(space, id) {
      const rows = await database.repeatable<{ text: string; keywords: string; location: string | null }>(
        `SELECT text, keywords, location FROM @.chunks
         WHERE entry = (SELECT key FROM @.entries WHERE space = $1 AND id = $2) ORDER BY position`,
        [space, id],
      );
      return rows.map(({ location, ...chunk }) => ({ ...chunk, ...(location !== null && { location }) }));
    },
    async remove(filter) {
      return (await database.once(`DELETE FROM @.entries WHERE ${FILTER} RETURNING key`, filterValues(filter))).length;
    },
    async keyword({ spaces, terms, limit }) {
      // Postgres ranks by how often a word occurs, but not by how rare it is, so that weight is added here.
      const rows = await database.repeatable<HitRow>(
        `WITH queries AS (SELECT DISTINCT plainto_tsquery('english', term) AS query FROM unnest($2::text[]) AS term),
         matches AS (
           SELECT entry, position, ts_rank(words, query, 1) AS rank, count(*) OVER (PARTITION BY query) AS frequency
           FROM queries JOIN @.chunks ON words @@ query WHERE space = ANY($1)
         ), best AS (
           SELECT entry, position, sum(rank * ln(1 + (SELECT count(*) FROM matches)::float8 / frequency)) AS score
           FROM matches GROUP BY entry, position ORDER BY score DESC, entry, position LIMIT $3
         ) ${HITS}`,
        [spaces, terms.map(plainWords), limit],
      );
      return rows.map(hitOf);
    },
    async nearest({ spaces, embedder, vector, limit }) {
      // For vectors of length 1, the inner product is the cosine. `<#>` gives its negative.
      const distance = `embedding::vector(${vector.length}) <#> $3::vector`;
      const sql = `WITH best AS (
          SELECT entry, position, -(${distance}) AS score FROM @.chunks
          WHERE space = ANY($1) AND embedder = $2 AND vector_dims(embedding) = ${vector.length} ORDER BY ${distance} LIMIT $4
        ) ${HITS}`;
      const values = [spaces, embedder, vectorText(vector), limit];
      if (vector.length !== hnswDimensions) return (await database.repeatable<HitRow>(sql, values)).map(hitOf);
      return database.transaction(async (query) => {
        // Otherwise the index stops at its first 40 candidates, which may all be in other spaces.
        await query("SET LOCAL hnsw.iterative_scan = relaxed_order");
        return (await query<HitRow>(sql, values)).map(hitOf);
      });
    },
    close: () => database.close(),
  };
}

function hnsw(dimensions: number): Component {
  if (!Number.isInteger(dimensions) || dimensions < 1 || dimensions > 2000) {
    throw misconfigured("`hnswDimensions` must be from 1 to 2,000.", "Give the length of the embedder's vectors.");
  }
  const index = `CREATE INDEX chunks_hnsw_${dimensions} ON @.chunks
    USING hnsw ((embedding::vector(${dimensions})) vector_ip_ops) WHERE vector_dims(embedding) = ${dimensions}`;
  return { name: `knowledge-hnsw-${dimensions}`, migrations: [index] };
}

function replace(
  database: Database,
  { space, id, tags, embedder, data }: IndexEntry,
  chunks: IndexChunk[],
): Promise<void> {
  const columns = [
    chunks.map(({ text }) => text),
    chunks.map(({ keywords }) => keywords),
    chunks.map(({ location }) => location),
    chunks.map(({ text, keywords }) => plainWords(`${text} ${keywords}`)),
    chunks.map(({ vector }) => vector && vectorText(vector)),
  ];
  return database.transaction(async (query) => {
    // The entry's row stays locked to the end, so racing writers replace its chunks one after the other.
    const [row] = await query<{ key: number }>(
      `INSERT INTO @.entries (space, id, tags, embedder, data) VALUES ($1, $2, $3, $4, $5) ON CONFLICT (space, id)
       DO UPDATE SET tags = excluded.tags, embedder = excluded.embedder, data = excluded.data RETURNING key`,
      [space, id, tags, embedder, JSON.stringify(data)],
    );
    await query("DELETE FROM @.chunks WHERE entry = $1", [row?.key]);
    await query(
      `INSERT INTO @.chunks SELECT $1, number - 1, $2, $3, text, keywords, location, to_tsvector('english', words), embedding::vector
       FROM unnest($4::text[], $5::text[], $6::text[], $7::text[], $8::text[])
       WITH ORDINALITY AS chunk (text, keywords, location, words, embedding, number)`,
      [row?.key, space, embedder, ...columns],
    );
  });
}

/** Postgres would keep `a.b` or `a/b` as one word, skip what looks like a tag, and fold case by the server's locale. */
function plainWords(text: string): string {
  return text.toLowerCase().replace(/[^\p{L}\p{M}\p{N}]+/gu, " ");
}

function vectorText(vector: Float32Array): string {
  return `[${vector.join(",")}]`;
}

function filterValues({ spaces, ids, tags, notEmbeddedBy }: IndexFilter): unknown[] {
  return [spaces, ids, tags, notEmbeddedBy];
}

function entryOf({ space, id, tags, embedder, data }: EntryRow): IndexEntry {
  return { space, id, tags, ...(embedder !== null && { embedder }), data: JSON.parse(data) };
}

function hitOf(row: HitRow): IndexHit {
  const { position, text, location, score } = row;
  return { entry: entryOf(row), position, text, ...(location !== null && { location }), score };
}
