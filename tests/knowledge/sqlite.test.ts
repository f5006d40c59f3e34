import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { sqliteIndex } from "@turnwise/knowledge";
import { expect, onTestFinished, test, vi } from "vitest";
import { expectSpellingsFound, indexSuite, VERSION_1_ITEMS } from "./index-suite.ts";
import { folder } from "./support.ts";

indexSuite("SQLite", () => sqliteIndex(":memory:"));

const item = (id: string, text: string) => ({
  entry: { space: "a", id, tags: [], data: {} },
  chunks: [{ text, keywords: "" }],
});

function open(path: string) {
  const index = sqliteIndex(path);
  onTestFinished(() => index.close());
  return index;
}

test("two connections share a private file", async () => {
  const path = join(folder(), "new", "index.db");
  const [first, second] = [open(path), open(path)];
  await first.put([item("1", "otter")]);
  await second.put([item("2", "otter")]);
  expect(await first.keyword({ spaces: ["a"], terms: ["otters"], limit: 5 })).toHaveLength(2);
  if (process.platform !== "win32") expect(statSync(path).mode & 0o777).toBe(0o600);
  await first.close();
  await expect(first.list({})).rejects.toMatchObject({ code: "closed" });
});

test.each([
  ["text", (path) => writeFileSync(path, "notes ".repeat(100))],
  ["one byte", (path) => writeFileSync(path, "x")],
  ["another database", (path) => execute(path, "CREATE TABLE other (a)")],
  ["a newer format", (path) => execute(path, "PRAGMA application_id = 0x54574b4e; PRAGMA user_version = 99")],
])("refuses %s and leaves it as it was", async (_name, make) => {
  const path = join(folder(), "index.db");
  make(path);
  const before = readFileSync(path);
  await expect(open(path).list({})).rejects.toMatchObject({ code: "store-incompatible" });
  expect(readFileSync(path)).toEqual(before);
});

function execute(path: string, sql: string) {
  const database = new DatabaseSync(path);
  database.exec(sql);
  database.close();
}

test("the pass over sign bits keeps the nearest of more chunks than it hands on", async () => {
  const vectorOf = (seed: number) => Float32Array.from({ length: 128 }, (_, n) => Math.sin((seed + 1) * (n + 1) ** 2));
  const index = open(":memory:");
  const chunks = Array.from({ length: 3000 }, (_, n) => ({ text: `${n}`, keywords: "", vector: vectorOf(n) }));
  await index.put([{ entry: { space: "a", id: "1", tags: [], embedder: "m", data: {} }, chunks }]);
  const vector = vectorOf(2900).map((value, n) => value + (vectorOf(9000)[n] as number) / 2);
  expect(await index.nearest({ spaces: ["a"], embedder: "m", vector, limit: 1 })).toMatchObject([{ text: "2900" }]);
});

test("a page of a list looks at no later entries, in a file of version 2 too", async () => {
  const path = join(folder(), "index.db");
  const old = sqliteIndex(path);
  const entryOf = (_, n) => ({ space: n < 100 ? "other" : "a", id: `${999 - n}`, tags: [], embedder: "m", data: {} });
  await old.put(Array.from({ length: 300 }, entryOf).map((entry) => ({ entry, chunks: [] })));
  await old.close();
  execute(path, "DROP INDEX entries_in_order; PRAGMA user_version = 2");
  let looks = 0;
  const { prepare } = DatabaseSync.prototype;
  const counting = vi.spyOn(DatabaseSync.prototype, "prepare").mockImplementation(function (sql) {
    if (sql.includes("OFFSET")) this.function("look", (_key) => ++looks);
    return prepare.call(this, sql.includes("OFFSET") ? sql.replace(" ORDER BY", " AND look(key) ORDER BY") : sql);
  });
  const index = sqliteIndex(path);
  const page = await index.list({ spaces: ["a"] }, { limit: 2, offset: 1 }).finally(() => counting.mockRestore());
  await index.close();
  expect(page.map(({ id }) => id)).toEqual(["898", "897"]);
  expect(looks).toBeGreaterThan(0);
  expect(looks).toBeLessThan(10);
});

test("a file of version 1 gets the keywords that it lacks", async () => {
  const path = join(folder(), "index.db");
  const old = sqliteIndex(path);
  await old.put(VERSION_1_ITEMS);
  await old.close();
  execute(path, "DROP TABLE stale_keywords; DROP INDEX entries_in_order; PRAGMA user_version = 1");
  const index = sqliteIndex(path);
  await expectSpellingsFound(index);
  expect(await index.remove({})).toBe(2);
  await index.close();
  execute(path, "INSERT INTO words (words, rank) VALUES ('integrity-check', 1)");
});
