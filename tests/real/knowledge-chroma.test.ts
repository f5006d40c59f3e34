import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { chromaIndex } from "@turnwise/knowledge/chroma";
import { afterAll, beforeAll, expect, test } from "vitest";
import { expectLibraryWhole } from "../formats/expectations.ts";
import { linesIn } from "../formats/read.ts";
import { expectSpellingsFound, indexSuite, VERSION_1_ITEMS } from "../knowledge/index-suite.ts";
import { library } from "../knowledge/support.ts";
import { restoreChroma, startChroma } from "./support/chroma.ts";
import type { LocalServer } from "./support/local-server.ts";

let server: LocalServer;
let data: string;
let count = 0;

beforeAll(async () => {
  data = mkdtempSync(join(tmpdir(), "turnwise-chroma-"));
  server = await startChroma(data);
});

afterAll(async () => {
  await server?.close();
  rmSync(data, { recursive: true, force: true });
});

indexSuite("Chroma", () => chromaIndex({ url: server.url, name: `suite${count++}` }));

test("the knowledge index that release 0.1.0 stored opens whole", async () => {
  await restoreChroma(server.url, linesIn("0.1.0/chroma.jsonl"));
  await expectLibraryWhole(chromaIndex({ url: server.url }));
});

test("documents are shared between processes, embedded again by a new model, and removed", async () => {
  // Line n gets the angle n / 200, and a query that of line 321.
  const embed = async (texts: string[]) =>
    texts.map((text) => Number(/\d+/.exec(text)?.[0] ?? 321) / 200).map((angle) => [Math.cos(angle), Math.sin(angle)]);
  const open = (id: string) =>
    library({ index: chromaIndex({ url: `${server.url}/`, name: "shared" }), embedder: { id, embed } });
  const lines = Array.from({ length: 321 }, (_, n) => `${n + 1} ${"-".repeat(600)}`);
  const long = { name: "log.txt", data: `${lines.join("\n")} The dog barked.` };
  await open("first").documents.ingest(long, { owner: "ada" });

  const { documents, reindex } = open("second");
  expect(await documents.search("barked", { owner: "ada" })).toMatchObject({
    passages: [{ location: "line 321" }],
    notices: [{ code: "embedder-changed" }],
  });
  expect(await reindex()).toBe(1);
  expect(await documents.search("puppy", { owner: "ada", limit: 1 })).toMatchObject({
    passages: [{ location: "line 321" }],
    notices: [],
  });
  expect((await documents.search("dog", { owner: "eve" })).passages).toEqual([]);
  expect(await documents.remove("all", { owner: "ada" })).toBe(1);
  expect((await documents.search("dog", { owner: "ada" })).passages).toEqual([]);
});

test("a server's refusal is a coded error without the token", async () => {
  const index = chromaIndex({ url: server.url, database: "absent", headers: { "x-chroma-token": "absent" } });
  await expect(index.list({})).rejects.toMatchObject({
    code: "store-unavailable",
    message: expect.not.stringContaining("absent"),
  });
});

test("chunks that were stored with no version of their keywords get those that they lack", async () => {
  const unversioned = (url, init) => fetch(url, { ...init, body: init.body?.replaceAll(',"keywordsVersion":2', "") });
  await chromaIndex({ url: server.url, name: "old", fetch: unversioned }).put(VERSION_1_ITEMS);
  await expectSpellingsFound(chromaIndex({ url: server.url, name: "old" }));
});

test("dropped collections are made again, and no more than eight requests are sent at once", async () => {
  let [open, most] = [0, 0];
  const counting = (url, init) => {
    most = Math.max(most, ++open);
    return fetch(url, init).finally(() => open--);
  };
  const { documents } = library({ index: chromaIndex({ url: server.url, name: "dropped", fetch: counting }) });
  const data = Array.from({ length: 32 }, (_, n) => `word${n}`).join(" ");
  await documents.ingest({ name: "a", data });
  for (const name of ["entries", "chunks.plain"]) {
    const collections = `${server.url}/api/v2/tenants/default_tenant/databases/default_database/collections`;
    expect((await fetch(`${collections}/dropped.v1.${name}`, { method: "DELETE" })).ok).toBe(true);
  }
  expect(await documents.ingest({ name: "a", data })).toMatchObject([{ status: "added" }]);
  expect((await documents.search(data)).passages).toHaveLength(1);
  expect(most).toBe(8);
});
