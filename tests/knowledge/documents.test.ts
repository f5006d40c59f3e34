import { rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { knowledge, sqliteIndex } from "@turnwise/knowledge";
import { fakeModel } from "@turnwise/testing";
import { TurnwiseError } from "@turnwise/transcript";
import { expect, test } from "vitest";
import { open } from "../core/support.ts";
import { folder, library, topicEmbedder } from "./support.ts";

const statuses = (files) => Object.fromEntries(files.map(({ title, status }) => [title, status]));
const found = async ({ documents }, text: string, options = {}) =>
  (await documents.search(text, options)).passages.map(({ title }) => title);
const car = { name: "car.txt", data: "The car is blue." };
const dog = { name: "dog.txt", data: "The dog is asleep." };

test("follows a folder, embedding only what changed, and goes on past a bad file", async () => {
  const root = folder({
    "a.md": "The car is blue.",
    "b.pdf": "not a PDF",
    "deep/c.txt": "The dog is asleep.",
    "d.txt": "Refunds take a week.",
    "empty.txt": "",
    "logo.png": Buffer.from([0x89, 0, 0]),
    ...{ ".gitignore": "built", "built/x.txt": "x", ".env": "KEY=1", id_rsa: "key", "node_modules/y.js": "y" },
  });
  symlinkSync(folder({ "outside.txt": "x" }), join(root, "link"), "junction");
  const embedder = topicEmbedder();
  const plugin = library({ embedder });
  const progress = [];
  const skipped = { "b.pdf": "failed", "empty.txt": "skipped", "logo.png": "skipped" };
  const first = await plugin.documents.ingest(root, {
    onProgress: ({ done, total }) => progress.push(`${done}/${total}`),
  });
  expect(statuses(first)).toEqual({ ...skipped, "a.md": "added", "deep/c.txt": "added", "d.txt": "added" });
  expect(progress).toEqual(["1/6", "2/6", "3/6", "4/6", "5/6", "6/6"]);

  writeFileSync(join(root, "a.md"), "The car is red.");
  rmSync(join(root, "d.txt"));
  embedder.seen.length = 0;
  const second = await plugin.documents.ingest(root);
  expect(statuses(second)).toEqual({ ...skipped, "a.md": "updated", "deep/c.txt": "unchanged", "d.txt": "removed" });
  expect(embedder.seen).toEqual(["a md\nThe car is red."]);
  expect(await found(plugin, "blue refunds")).toEqual([]);

  rmSync(root, { recursive: true });
  expect(await plugin.documents.ingest(root)).toMatchObject([{ status: "failed" }]);
  expect(await plugin.documents.list()).toHaveLength(2);
});

test("a cancelled ingest keeps what it finished, and the next goes on", async () => {
  const { documents } = library();
  const stop = new AbortController();
  await expect(documents.ingest([car, dog], { signal: stop.signal, onProgress: () => stop.abort() })).rejects.toThrow(
    "abort",
  );
  expect(statuses(await documents.ingest([car, dog]))).toEqual({ "car.txt": "unchanged", "dog.txt": "added" });
});

test("hybrid search finds by meaning and by keyword, and puts first what both find", async () => {
  const plugin = library({ embedder: topicEmbedder() });
  await plugin.documents.ingest([car, dog, { name: "sky.txt", data: "Blue, blue sky." }]);
  expect(await found(plugin, "vehicle", { mode: "keyword" })).toEqual([]);
  expect(await found(plugin, "blue vehicle", { mode: "vector" })).toEqual(["car.txt"]);
  expect(await found(plugin, "blue vehicle")).toEqual(["car.txt", "sky.txt"]);
});

test.each([
  ["a part of an identifier", "function parseHTTPHeader() {}", "http header"],
  ["Japanese", "明日は東京で会議があります", "東京の会議"],
  ["Hindi", "यह किताब अच्छी है", "किताब"],
  ["other accents and endings", "Les cafés", "CAFE"],
  ["a query that looks like syntax", "near the river", 'NEAR("river* OR -) \0\ud800'],
])("keywords match %s", async (_name, data, query) => {
  const plugin = library();
  await plugin.documents.ingest([dog, { name: "a", data }]);
  expect(await found(plugin, query)).toEqual(["a"]);
});

test("owners, no owner and collections are apart, even under the same name", async () => {
  const plugin = library({ embedder: topicEmbedder() });
  const scopes = [{}, { owner: "" }, { owner: "nobody" }, { owner: "ada" }, { owner: "Ada" }, { collection: "ada" }];
  for (const [n, scope] of scopes.entries()) await plugin.documents.ingest({ ...car, name: `${n}` }, scope);
  for (const [n, scope] of scopes.slice(0, 5).entries()) expect(await found(plugin, "car", scope)).toEqual([`${n}`]);
  expect(await found(plugin, "car", { owner: "eve" })).toEqual([]);
  expect(await found(plugin, "car", { owner: "eve", collections: ["ada"] })).toEqual(["5"]);
  const [{ id }] = await plugin.documents.list({ owner: "ada" });
  expect(await plugin.documents.remove([id], { owner: "eve" })).toBe(0);
  expect(await plugin.documents.remove([id], { owner: "ada" })).toBe(1);
});

test.each([
  ["name", topicEmbedder("other")],
  ["length", topicEmbedder("topics", 3)],
])("an embedder with another %s is noticed, never mixed, and mended by reindex()", async (_name, embedder) => {
  const path = join(folder(), "index.db");
  await library({ index: sqliteIndex(path), embedder: topicEmbedder() }).documents.ingest(car);
  const plugin = library({ index: sqliteIndex(path), embedder });
  expect(await plugin.documents.search("vehicle")).toMatchObject({
    passages: [],
    notices: [{ code: "embedder-changed" }],
  });
  expect(await found(plugin, "blue")).toEqual(["car.txt"]);
  expect(await plugin.reindex()).toBe(1);
  expect(await plugin.documents.search("vehicle")).toMatchObject({ passages: [{ title: "car.txt" }], notices: [] });
});

test.each([
  ["too few vectors", async () => []],
  ["a zero vector", async () => [[0, 0]]],
  ["NaN", async () => [[1, NaN]]],
])("stores nothing when the embedder gives %s", async (_name, embed) => {
  const { documents } = library({ embedder: { id: "bad", embed } });
  await expect(documents.ingest(car)).rejects.toMatchObject({ code: "bad-response" });
  expect(await documents.list()).toEqual([]);
});

test("a text that the embedder refuses fails alone", async () => {
  const embed = async (texts: string[]) => {
    if (texts[0].includes("car")) throw new TurnwiseError({ code: "bad-request", problem: "Too long.", remedy: "" });
    return [[1]];
  };
  const files = await library({ embedder: { id: "picky", embed } }).documents.ingest([car, dog]);
  expect(statuses(files)).toEqual({ "car.txt": "failed", "dog.txt": "added" });
});

test("a summary is stored and searched, and one that failed is tried again", async () => {
  const model = fakeModel([{ fault: { status: 400 } }, "About motoring."]);
  const plugin = knowledge({ summaries: { model: "fake" } });
  open({ providers: [model], plugins: [plugin] });
  expect(await plugin.documents.ingest(car)).toMatchObject([{ status: "added", error: { code: "bad-request" } }]);
  await plugin.documents.ingest(car);
  expect(await plugin.documents.ingest(car)).toMatchObject([{ status: "unchanged" }]);
  expect((await plugin.documents.search("motoring")).passages).toMatchObject([
    { location: "summary", document: { title: "car.txt", summary: "About motoring." } },
  ]);
});

test("refuses what it cannot mean", async () => {
  for (const options of [
    { embedder: "ollama" },
    { memory: true },
    { index: "a.db" },
    { passages: 0 },
    { collections: "a" },
  ])
    expect(() => knowledge(options as never)).toThrow(expect.objectContaining({ name: "TurnwiseError" }));
  const { documents, memories } = library();
  for (const call of [
    () => documents.ingest(car, { owner: "a", collection: "b" } as never),
    () => documents.ingest([car, car]),
    () => documents.ingest(""),
    () => documents.search("car", { mode: "vector" }),
    () => documents.search("car", { owner: null as never }),
    () => documents.remove(undefined as never),
    () => memories.add(" "),
  ])
    await expect(call()).rejects.toMatchObject({ code: "invalid-input" });
});
