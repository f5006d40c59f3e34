/** A self-hosted Chroma finds text but does not rank it, so matches are ranked here, as in BM25. */
import type { IndexChunk } from "../contract.ts";
import { contextOf, keywordsOf, wordsOf } from "../words.ts";
import { BATCH, type ChromaClient, combine, type Found, type Row } from "./client.ts";

export type Scored = Row & { score: number };

/** Stored with each chunk. Those without it have no keywords for Korean or ligatures. */
export const KEYWORDS_VERSION = 2;
/** Past this many matches in all, the rest of the commonest terms' are not listed. */
const MATCHES = 15_000;

/** What Chroma searches: the chunk's words, each between spaces. */
export function documentOf({ text, keywords }: IndexChunk): string {
  return ` ${wordsOf(`${text} ${keywords}`.toLowerCase()).join(" ")} `;
}

export async function refreshKeywords(client: ChromaClient, collection: string): Promise<void> {
  const stale = { where: { keywordsVersion: { $ne: KEYWORDS_VERSION } } };
  for (;;) {
    const rows = await client.get(collection, stale, { limit: BATCH });
    if (rows.length === 0) return;
    const chunks = rows.map(({ metadata }) => {
      const text = String(metadata.text);
      return { text, keywords: keywordsOf(text, contextOf({ keywords: String(metadata.keywords) })) };
    });
    await client.send(`/${collection}/update`, {
      ids: rows.map(({ id }) => id),
      documents: chunks.map(documentOf),
      metadatas: chunks.map(({ keywords }) => ({ keywords, keywordsVersion: KEYWORDS_VERSION })),
    });
  }
}

export async function rank(
  client: ChromaClient,
  collections: string[],
  { spaces, terms }: { spaces: string[]; terms: string[] },
): Promise<Scored[]> {
  const find = async (collection: string, words: string[], offset = 0): Promise<string[]> => {
    const where_document = combine(
      "$and",
      words.map((word) => ({ $contains: ` ${word} ` })),
    );
    const query = { where: { space: { $in: spaces } }, where_document, include: [], limit: BATCH, offset };
    return (await client.send<Found>(`/${collection}/get`, query)).ids;
  };

  // A page of each term in turn, so that the rarest are listed in full first.
  const lists = collections.flatMap((collection) => terms.map((term) => ({ collection, term, ids: [] as string[] })));
  let unfinished = lists;
  for (let pages = 1; unfinished.length > 0 && sum(lists.map(({ ids }) => ids.length)) < MATCHES; pages++) {
    await Promise.all(
      unfinished.map(async ({ collection, term, ids }) => ids.push(...(await find(collection, [term], ids.length)))),
    );
    unfinished = unfinished.filter(({ ids }) => ids.length === pages * BATCH);
  }
  const total = sum(lists.map(({ ids }) => ids.length));
  const rarities = new Map(
    terms.map((term) => {
      const matches = sum(lists.map((list) => (list.term === term ? list.ids.length : 0)));
      return [term, Math.log(1 + total / (1 + matches))];
    }),
  );

  const found = await Promise.all(
    collections.map(async (collection) => {
      const common = unfinished.filter((list) => list.collection === collection).map(({ term }) => term);
      const withAllCommon = common.length > 1 ? await find(collection, common) : [];
      const weights = new Map<string, number>();
      for (const { term, ids } of lists.filter((list) => list.collection === collection)) {
        for (const id of new Set([...ids, ...(common.includes(term) ? withAllCommon : [])]))
          weights.set(id, (weights.get(id) ?? 0) + (rarities.get(term) ?? 0));
      }
      const ids = [...weights]
        .sort((first, second) => second[1] - first[1])
        .slice(0, BATCH)
        .map(([id]) => id);
      return ids.length > 0 ? client.get(collection, { ids }, { limit: ids.length }) : [];
    }),
  );
  const rows = found.flat();
  const averageLength = sum(rows.map(({ document }) => document.length)) / rows.length;
  return rows.map((row) => {
    const words = row.document.split(" ");
    const scores = [...rarities].map(([term, rarity]) => {
      const count = words.filter((word) => word === term).length;
      return (rarity * count) / (count + 0.3 + (0.9 * row.document.length) / averageLength);
    });
    return { ...row, score: sum(scores) };
  });
}

function sum(numbers: number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}
