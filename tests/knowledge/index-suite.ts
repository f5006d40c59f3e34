import { type IndexChunk, type IndexEntry, type IndexHit, type KnowledgeIndex, knowledge } from "@turnwise/knowledge";
import { afterEach, beforeEach, describe, expect, test } from "vitest";

const unit = (...values: number[]) => Float32Array.from(values, (value) => value / Math.hypot(...values));
const chunk = (text: string, more: Partial<IndexChunk> = {}): IndexChunk => ({ text, keywords: "", ...more });
const entry = (space: string, id: string, more: Partial<IndexEntry> = {}): IndexEntry => ({
  space,
  id,
  tags: [],
  data: {},
  ...more,
});
const texts = (hits: IndexHit[]) => hits.map(({ text }) => text);
const names = (entries: IndexEntry[]) => entries.map(({ space, id }) => `${space}/${id}`).sort();

const SPELLINGS = [
  "환불은 닷새가 걸립니다. 국제배송비는 고객이 냅니다. Slack에서 책을 찾으세요.",
  "The oﬃce certiﬁcates",
];

/** The entries that version 1 stored for those texts: no keywords of their own. */
export const VERSION_1_ITEMS = SPELLINGS.map((text, n) => ({
  entry: entry("documents:nobody", `${n}`, { data: { title: `${n}` } }),
  chunks: [chunk(text, { keywords: `${n}\n` })],
}));

export async function expectSpellingsFound(index: KnowledgeIndex) {
  const { documents } = knowledge({ index });
  const queries = [
    ["환불", "배송비를 누가 내나요?", "Slack", "책", "책은"],
    ["office", "certificates", "oﬃce"],
    ["자전거"],
  ];
  for (const [n, list] of queries.entries()) {
    for (const query of list)
      expect(
        (await documents.search(query)).passages.map(({ text }) => text),
        query,
      ).toEqual(SPELLINGS.slice(n, n + 1));
  }
}

/** What every index must do. `open` gives a new, empty one for each test. */
export function indexSuite(name: string, open: () => KnowledgeIndex | Promise<KnowledgeIndex>) {
  describe(`${name} as a knowledge index`, () => {
    let index: KnowledgeIndex;
    beforeEach(async () => {
      index = await open();
    });
    afterEach(() => index.close());
    const keyword = (spaces: string[], terms: string[], limit = 10) => index.keyword({ spaces, terms, limit });
    const nearest = (spaces: string[], embedder: string, vector: Float32Array, limit = 10) =>
      index.nearest({ spaces, embedder, vector, limit });

    test("is empty at first", async () => {
      await index.put([]);
      expect(await index.list({})).toEqual([]);
      expect(await index.chunks("a", "1")).toEqual([]);
      expect(await keyword(["a"], ["otter"])).toEqual([]);
      expect(await nearest(["a"], "m", unit(1, 0, 0))).toEqual([]);
      expect(await index.remove({ spaces: ["a"] })).toBe(0);
    });

    test("gives back what it was given", async () => {
      const odd = `it's "%_\\ $1 {a,b} 東京 😀`;
      const stored = entry(odd, odd, { tags: ["z", odd], data: { title: odd, nested: { list: [1, null] } } });
      const chunks = [chunk(`otter ${odd}`, { location: "page 1", keywords: "river" }), chunk("heron")];
      await index.put([{ entry: stored, chunks }]);
      expect(await index.list({ spaces: [odd], ids: [odd], tags: [odd] })).toEqual([stored]);
      expect(await index.chunks(odd, odd)).toEqual(chunks);
      expect(await keyword([odd], ["river"])).toEqual([
        { entry: stored, position: 0, text: `otter ${odd}`, location: "page 1", score: expect.any(Number) },
      ]);
    });

    test("replaces an entry with its chunks, tags and vectors", async () => {
      const vector = unit(1, 0, 0);
      const old = [chunk("otter", { vector }), chunk("heron", { vector })];
      await index.put([{ entry: entry("a", "1", { tags: ["old"], embedder: "m" }), chunks: old }]);
      await index.put([{ entry: entry("a", "1", { tags: ["new"] }), chunks: [chunk("badger")] }]);
      expect(texts(await keyword(["a"], ["otter", "heron", "badger"]))).toEqual(["badger"]);
      expect(await nearest(["a"], "m", vector)).toEqual([]);
      expect(await index.list({ tags: ["old"] })).toEqual([]);
      expect(await index.list({})).toEqual([entry("a", "1", { tags: ["new"] })]);
    });

    test("filters and pages", async () => {
      const entries = [
        entry("a", "1", { tags: ["x", "y"], embedder: "m" }),
        entry("a", "2", { tags: ["y"], embedder: "n" }),
        entry("A", "1", { tags: ["X"] }),
      ];
      await index.put(entries.map((entry) => ({ entry, chunks: [] })));
      expect(names(await index.list({ spaces: ["a"] }))).toEqual(["a/1", "a/2"]);
      expect(names(await index.list({ ids: ["1"] }))).toEqual(["A/1", "a/1"]);
      expect(names(await index.list({ tags: ["x", "y"] }))).toEqual(["a/1", "a/2"]);
      expect(names(await index.list({ tags: ["y"], ids: ["1"] }))).toEqual(["a/1"]);
      expect(names(await index.list({ notEmbeddedBy: "m" }))).toEqual(["A/1", "a/2"]);
      const pages = [await index.list({}, { limit: 2 }), await index.list({}, { limit: 2, offset: 2 })];
      expect(pages.map((page) => page.length)).toEqual([2, 1]);
      expect(names(pages.flat())).toEqual(names(entries));
      for (const filter of [{ spaces: [] }, { ids: [] }, { tags: [] }]) {
        expect(await index.list(filter)).toEqual([]);
        expect(await index.remove(filter)).toBe(0);
      }
    });

    test("ranks by keywords, whatever their case", async () => {
      const chunks = ["an otter swims", "a Heron and an OTTER", "a badger digs", "a fox runs", "a vole hides"];
      await index.put([{ entry: entry("a", "1"), chunks: chunks.map((text) => chunk(text)) }]);
      expect(texts(await keyword(["a"], ["otter", "heron", "absent"]))).toEqual([chunks[1], chunks[0]]);
      expect(await keyword(["a"], ["otter", "heron"], 1)).toMatchObject([{ position: 1 }]);
      expect(await keyword(["a"], ["near", "not", "or", "42"])).toEqual([]);
      expect(await keyword(["a"], [])).toEqual([]);
    });

    test("finds Korean words and words with ligatures", async () => {
      await knowledge({ index }).documents.ingest(SPELLINGS.map((data, n) => ({ name: `${n}`, data })));
      await expectSpellingsFound(index);
    });

    test("ranks all of a common word's matches", async () => {
      const chunks = Array.from({ length: 800 }, (_, n) => chunk(n % 2 ? "otter swims" : "heron stands"));
      await index.put([{ entry: entry("a", "1"), chunks: [...chunks, chunk("otter heron")] }]);
      expect(texts(await keyword(["a"], ["otter", "heron"], 1))).toEqual(["otter heron"]);
    });

    test("takes long lists of tags and ids", async () => {
      const list = (length: number) => Array.from({ length }, (_, n) => `${n}`);
      const entries = [
        entry("a", "0", { tags: ["0", "1199"] }),
        entry("a", "39999", { tags: ["700"] }),
        entry("a", "x"),
      ];
      await index.put(entries.map((entry) => ({ entry, chunks: [chunk("otter")] })));
      expect(names(await index.list({ tags: list(1200) }))).toEqual(["a/0", "a/39999"]);
      expect(await index.list({ tags: list(1200) }, { offset: 1, limit: 5 })).toHaveLength(1);
      expect(await index.remove({ ids: list(40_000) })).toBe(2);
      expect(await keyword(["a"], ["otter"])).toHaveLength(1);
    });

    test("ranks by cosine, and never mixes embedders", async () => {
      const chunks = [
        chunk("far", { vector: unit(0, 0, 1) }),
        chunk("same", { vector: unit(1, 0, 0) }),
        chunk("close", { vector: unit(3, 4, 0) }),
      ];
      await index.put([
        { entry: entry("a", "1", { embedder: "m" }), chunks },
        { entry: entry("a", "2", { embedder: "n" }), chunks: [chunk("other", { vector: unit(1, 0, 0) })] },
        { entry: entry("a", "3", { embedder: "o" }), chunks: [chunk("longer", { vector: unit(1, 0, 0, 0, 0) })] },
      ]);
      expect(await nearest(["a"], "m", unit(1, 0, 0), 2)).toMatchObject([
        { text: "same", position: 1, score: expect.closeTo(1, 2), entry: { id: "1", embedder: "m" } },
        { text: "close", score: expect.closeTo(0.6, 2) },
      ]);
      expect(texts(await nearest(["a"], "o", unit(1, 0, 0, 0, 0)))).toEqual(["longer"]);
    });

    test("searches only the spaces asked for, however well others match", async () => {
      const crowd = Array.from({ length: 300 }, (_, n) => chunk("otter otter", { vector: unit(1, n / 1000, 0) }));
      await index.put([
        { entry: entry("theirs", "1", { embedder: "m" }), chunks: crowd },
        { entry: entry("a", "1", { embedder: "m" }), chunks: [chunk("my otter", { vector: unit(0, 1, 0) })] },
        { entry: entry("b", "1", { embedder: "m" }), chunks: [chunk("team otter", { vector: unit(1, 1, 0) })] },
      ]);
      expect(texts(await keyword(["a", "b"], ["otter"], 3)).sort()).toEqual(["my otter", "team otter"]);
      expect(texts(await nearest(["a", "b"], "m", unit(1, 0, 0), 3))).toEqual(["team otter", "my otter"]);
      expect(await keyword([], ["otter"])).toEqual([]);
      expect(await nearest([], "m", unit(1, 0, 0))).toEqual([]);
    });

    test("removes by tag across spaces", async () => {
      const vector = unit(1, 0, 0);
      const item = (space: string, id: string, tag: string) => ({
        entry: entry(space, id, { tags: [tag], embedder: "m" }),
        chunks: [chunk(`otter ${tag}`, { vector })],
      });
      await index.put([item("a", "1", "gone"), item("b", "1", "gone"), item("a", "2", "kept")]);
      expect(await index.remove({ tags: ["gone"] })).toBe(2);
      expect(names(await index.list({}))).toEqual(["a/2"]);
      expect(await index.chunks("a", "1")).toEqual([]);
      expect(texts(await keyword(["a", "b"], ["otter"]))).toEqual(["otter kept"]);
      expect(texts(await nearest(["a", "b"], "m", vector))).toEqual(["otter kept"]);
    });

    test("keeps one whole version when writes race", async () => {
      const version = (n: number) => ({
        entry: entry("a", "1", { data: { n } }),
        chunks: Array.from({ length: n }, () => chunk(`version ${n}`)),
      });
      await Promise.all([3, 1, 4, 2].map((n) => index.put([version(n)])));
      const [kept] = await index.list({});
      expect(await index.chunks("a", "1")).toEqual(version(kept?.data.n as number).chunks);
    });
  });
}
