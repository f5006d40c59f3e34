import type { IndexHit, KnowledgeIndex } from "../contract.ts";
import type { Database } from "./database.ts";
import { bytesOf, type EntryRow, rangeOf, signsOf, toEntry } from "./rows.ts";

/** How many chunks the pass over sign bits hands on to be scored exactly. A smaller space is searched exactly. */
const CANDIDATES = 1000;
/** Ranking costs time for each match. Past this many in a space, a query's commonest terms are left out. */
const MATCHES = 15_000;

type HitRow = EntryRow & { position: number; text: string; location: string | null; score: number };

export function keyword(database: Database, query: Parameters<KnowledgeIndex["keyword"]>[0]): IndexHit[] {
  const phrases = query.terms.map((term) => `"${term.replaceAll('"', '""')}"`);
  return best(database, query, (range) => {
    const match = rarest(database, phrases, range).join(" OR ");
    if (match === "") return [];
    const ranked = `SELECT rowid AS chunk, -bm25(words) AS score FROM words
      WHERE words MATCH ? AND rowid BETWEEN ? AND ? ORDER BY score DESC LIMIT ?`;
    return database.all(withText(ranked), match, ...range, query.limit);
  });
}

export function nearest(database: Database, query: Parameters<KnowledgeIndex["nearest"]>[0]): IndexHit[] {
  const { embedder, vector, limit } = query;
  const ranked = `SELECT chunk, 1 - vec_distance_cosine(vector, ?) AS score FROM (
      SELECT chunk FROM signs
      WHERE chunk BETWEEN ? AND ? AND embedder = (SELECT number FROM embedders WHERE name = ?)
      ORDER BY vec_distance_hamming(vec_bit(bits), vec_bit(?)) LIMIT ?
    ) CROSS JOIN vectors USING (chunk) ORDER BY score DESC LIMIT ?`;
  return best(database, query, (range) =>
    database.all(
      withText(ranked),
      bytesOf(vector),
      ...range,
      embedder,
      signsOf(vector),
      Math.max(CANDIDATES, limit),
      limit,
    ),
  );
}

function rarest(database: Database, phrases: string[], range: [bigint, bigint]): string[] {
  const count = "SELECT count(*) FROM (SELECT 1 FROM words WHERE words MATCH ? AND rowid BETWEEN ? AND ? LIMIT ?)";
  const counted = phrases
    .map((phrase) => ({ phrase, matches: Number(database.integer(count, phrase, ...range, MATCHES)) }))
    .filter(({ matches }) => matches > 0)
    .sort((first, second) => first.matches - second.matches);
  let total = 0;
  return counted.flatMap(({ phrase, matches }) => {
    total += matches;
    return total <= MATCHES ? phrase : [];
  });
}

function withText(ranked: string): string {
  return `SELECT space, id, embedder, tags, data, position, text, location, score
    FROM (${ranked}) CROSS JOIN chunks ON chunks.key = chunk CROSS JOIN entries ON entries.key = entry`;
}

function best(
  database: Database,
  { spaces, limit }: { spaces: string[]; limit: number },
  search: (range: [bigint, bigint]) => HitRow[],
): IndexHit[] {
  return database
    .all<{ number: number }>(
      "SELECT number FROM spaces WHERE name IN (SELECT value FROM json_each(?))",
      JSON.stringify(spaces),
    )
    .flatMap(({ number }) => search(rangeOf(number)))
    .sort((first, second) => second.score - first.score)
    .slice(0, limit)
    .map(({ position, text, location, score, ...row }) => ({
      entry: toEntry(row),
      position,
      text,
      ...(location !== null && { location }),
      score,
    }));
}
