import { Readable } from "node:stream";
import { memoryStore } from "@turnwise/core";
import { expect, test } from "vitest";
import { call, open, setUp, tool } from "../core/support.ts";

const image = { type: "image", mediaType: "image/png", data: Buffer.alloc(50_000, 1).toString("base64") };

async function exported() {
  const { app, store } = setUp(() => "ok");
  const fields = { cwd: "/elsewhere", owner: "ada", metadata: { organization: "acme" } };
  const chat = app.conversation(fields);
  await chat.send([{ type: "text", text: "Grüße 😀" }, image]).text();
  return { app, store, chat, fields, text: await chat.export() };
}

test("a file chooses its folder, owner and metadata only with `restore`", async () => {
  const { app, fields, text } = await exported();
  const infoOf = async (options) => (await app.conversations.import(text, options)).info();
  const { title, cwd, owner, metadata } = await infoOf({});
  expect([title, cwd, owner, metadata]).toEqual(["Grüße 😀", process.cwd(), undefined, undefined]);
  expect(await infoOf({ restore: true })).toMatchObject(fields);
  expect(await infoOf({ restore: true, owner: "bob" })).toMatchObject({ ...fields, owner: "bob" });
  await expect(infoOf({ restored: true })).rejects.toThrow('no option "restored"');
});

const inPieces = (bytes) =>
  Array.from({ length: Math.ceil(bytes.length / 7) }, (_, n) => bytes.subarray(7 * n, 7 * n + 7));

test.each([
  ["its own stream", (chat) => chat.exportStream()],
  ["a Node stream cut anywhere", (_, text) => Readable.from(inPieces(Buffer.from(text)))],
  ["a web stream of UTF-16", (_, text) => ReadableStream.from(inPieces(Buffer.from(`\uFEFF${text}`, "utf16le")))],
])("an export comes back from %s", async (_, streamOf) => {
  const { app, chat, text } = await exported();
  const copy = await app.conversations.import(streamOf(chat, text));
  expect(await copy.state()).toEqual(await chat.state());
  expect((await copy.export()).split("\n").at(-3)).toBe(text.split("\n").at(-3));
});

test("a stream that fails leaves nothing", async () => {
  const { app, text } = await exported();
  async function* broken() {
    yield text.slice(0, -100);
    throw new Error("Hung up");
  }
  await expect(app.conversations.import(broken())).rejects.toThrow("Hung up");
  expect((await app.conversations.list()).items).toHaveLength(1);
});

test("a stored result of any depth can be exported, imported, forked and redacted", async () => {
  const { app, chat } = setUp([call("look"), "ok"], { tools: [tool("look", () => "RESULT")] });
  await chat.send("Go").text();
  const text = await chat.export();
  const nested = (depth) => `${'{"a":'.repeat(depth)}"s3cret"${"}".repeat(depth)}`;
  const copy = await (await app.conversations.import(text.replace('"RESULT"', nested(2000)))).fork();
  await copy.redact({ text: "s3cret" });
  expect(await copy.export()).toContain(nested(2000).replace("s3cret", "[redacted]"));
  await expect(app.conversations.import(text.replace('"input":{}', `"input":${nested(2000)}`))).rejects.toThrow(
    "too deeply",
  );
});

test("a store whose `create` drops blobs is told so, and keeps no half of a copy", async () => {
  const { text } = await exported();
  const inner = memoryStore();
  const store = { ...inner, create: (fields, log) => inner.create(fields, { ...log, blobs: undefined }) };
  await expect(open({ providers: [], store }).conversations.import(text)).rejects.toThrow("`log.blobs`");
  expect((await inner.list()).items).toEqual([]);
});

test("updates of metadata from several orchestrators all stay", async () => {
  const { store, chat } = await exported();
  const handles = [0, 1, 2].map(() => open({ providers: [], store }).conversation({ id: chat.id }));
  const count = (current) => Object.assign(current, { count: (current.count ?? 0) + 1 });
  await Promise.all([...handles, ...handles].map((handle) => handle.update({ metadata: count })));
  expect((await chat.info()).metadata).toEqual({ organization: "acme", count: 6 });
});
