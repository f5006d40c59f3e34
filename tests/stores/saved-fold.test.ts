import { createHash } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { Orchestrator } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { defineModel } from "@turnwise/providers";
import { TurnwiseError } from "@turnwise/transcript";
import * as fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Ledger } from "../../packages/core/src/log/ledger.ts";
import { ledgerText } from "../../packages/core/src/log/ledger-text.ts";
import { FOLD_VERSION, restoreFold, saveFold } from "../../packages/core/src/log/saved-fold.ts";
import { randomLog } from "./random-log.ts";

function foldOf(events, ledger = new Ledger()) {
  for (const event of events) ledger.apply(event);
  return ledger;
}

/** All that a ledger knows, with what its history keeps in `#` fields. */
async function contentOf(ledger) {
  const { history } = ledger;
  const attachments = history.inputs.flatMap(({ parts }) => parts.filter(({ type }) => type !== "text"));
  await history.weigh(async ({ blob }) => Number(blob.at(-1)));
  const noticed = attachments.map((part) => history.hasNoticed("note 1", part));
  const { messages, seqs } = history.read();
  const digest = createHash("sha256").update(JSON.stringify([messages, seqs, history.inputs, noticed]));
  return { fields: JSON.parse(ledgerText(ledger)), history: digest.digest("hex") };
}

test("a fold that is saved and restored at any points goes on to equal the fold of the whole log", async () => {
  let restores = 0;
  const cuts = fc.uniqueArray(fc.integer({ min: 1, max: 900 }), { minLength: 20, maxLength: 30 });
  const property = fc.asyncProperty(fc.integer({ min: 1, max: 2 ** 30 }), cuts, async (seed, ends) => {
    const log = randomLog(seed, 120);
    const store = sqliteStore(":memory:");
    await store.create({ id: "chat" });
    const lease = await store.acquire("chat", 60_000);
    let [ledger, stored] = [new Ledger(), 0];
    for (const [index, event] of log.entries()) {
      ledger.apply(event);
      if (!ledger.isAtRest || !ends.some((end) => end > stored && end <= index)) continue;
      await store.append(lease, { after: log[stored - 1]?.seq ?? 0, events: log.slice(stored, index + 1) });
      stored = index + 1;
      await saveFold(store, lease, ledger, { afresh: index % 7 === 0 });
      const [head] = await store.getFold("chat", 0, 0);
      ({ ledger } = await restoreFold(store, await store.get("chat"), head));
      restores++;
    }
    const whole = foldOf(log);
    expect(await contentOf(ledger)).toEqual(await contentOf(whole));
    // Not through the encoding that is under test.
    expect(ledger).toEqual(whole);
    await store.close();
  });
  await fc.assert(property, { seed: 26, numRuns: 15, endOnFailure: true });
  expect(restores).toBeGreaterThan(150);
});

test("what a log folds to has not changed. If it has, raise FOLD_VERSION and update this test", async () => {
  const content = JSON.stringify(await contentOf(foldOf(randomLog(1, 300))));
  expect([FOLD_VERSION, createHash("sha256").update(content).digest("hex").slice(0, 12)]).toMatchInlineSnapshot(`
    [
      2,
      "6849b405a2db",
    ]
  `);
});

test("a saved fold leaves out only the fields that it restores by itself", () => {
  const files = [
    "log/ledger",
    "log/history",
    "log/grants",
    "log/deferrals",
    "log/folder",
    "log/summary-lists",
    "meter/tally",
  ];
  const sources = files.map((file) => readFileSync(new URL(`../../packages/core/src/${file}.ts`, import.meta.url)));
  const fields = sources.join("").match(/(?<=^ {2}(readonly )?#)\w+(?=[:; ])/gm);
  expect(fields?.sort()).toEqual([
    "attachedAt",
    "changed",
    "draft",
    "inputs",
    "mayEdit",
    "messages",
    "nextToStart",
    "seqs",
    "unweighed",
  ]);
});

describe("a long conversation", () => {
  const TURNS = 300;

  /** Each `send` is from a new orchestrator, and gives what the model got and how many events were read for it. */
  async function setUp(changes = (_store) => ({})) {
    const folder = mkdtempSync(join(tmpdir(), "turnwise-fold-"));
    const store = sqliteStore(join(folder, "chats.db"));
    onTestFinished(() => store.close().then(() => rmSync(folder, { recursive: true })));
    let [got, read] = [[], 0];
    const model = defineModel({
      id: "m",
      async step({ messages }, emit) {
        got = messages.map((message) => message.text ?? message.parts[0].text);
        emit({ type: "content.delta", text: "Fine" });
        return {};
      },
    });
    const counting = async (...args) => {
      const events = await store.read(...args);
      read += events.length;
      return events;
    };
    const view = { ...store, read: counting, close: async () => {}, ...changes(store) };
    async function using(work) {
      const app = new Orchestrator({ providers: [model], store: view });
      read = 0;
      return work(app).finally(() => app.close());
    }
    const send = async (text, id = "chat") => {
      await using((app) => app.conversation({ id }).send(text, { actor: text }).text());
      return { got, read };
    };
    const said = Array.from({ length: 2 * TURNS }, (_, index) => (index === 6 ? "s3cret" : `Message ${index}`));
    const messages = said.map((content, index) => ({ role: index % 2 ? "assistant" : "user", content }));
    await using((app) => app.conversations.import({ messages }, { id: "chat" }));
    expect((await send("Ann")).read).toBeGreaterThan(1000);
    const saved = async (id = "chat") => (await store.getFold(id, 0, 99)).map((part) => String(gunzipSync(part)));
    return { store, view, using, send, saved, said: [...said, "Ann", "Fine"] };
  }

  test("reopens from its saved fold, and adds to that only what is new", async () => {
    const { using, send, saved, said } = await setUp();
    const { got, read } = await send("Next");
    expect(got).toEqual([...said, "Next"]);
    expect(read).toBeLessThan(20);

    const [, ...before] = await saved();
    await using(async (app) => {
      for (let turn = 0; turn < 200; turn++) await app.conversation({ id: "chat" }).send("More").text();
    });
    const [, ...after] = await saved();
    expect(after.slice(0, -1)).toEqual(before);
    expect(after.at(-1)).not.toContain("Message");
    const more = Array(200).fill(["More", "Fine"]).flat();
    expect((await send("Last")).got).toEqual([...said, "Next", "Fine", ...more, "Last"]);
  });

  const edited = (part, from, to) => gzipSync(String(gunzipSync(part)).replace(from, to));
  test.each([
    ["a flipped bit", 1, (part) => part.with(200, part[200] ^ 1)],
    ["a head that is cut short", 0, (part) => part.subarray(0, 50)],
    ["another version", 0, (part) => edited(part, `[${FOLD_VERSION},`, "[0,")],
    ["another conversation's part", 1, (part) => edited(part, "chat", "other")],
    ["a missing part", 0, (part) => edited(part, '"parts":1', '"parts":0')],
    ["a part that does not join", 1, (part) => edited(part, '"after":0', '"after":5')],
  ])("ignores a saved fold with %s, and makes it again", async (_, number, damage) => {
    const { store, send, said } = await setUp();
    const lease = await store.acquire("chat", 1000);
    await store.putFold(lease, number, damage((await store.getFold("chat", number, number))[0]));
    await store.release(lease);
    const { got, read } = await send("Next");
    expect([got, read > 1000]).toEqual([[...said, "Next"], true]);
    expect((await send("Again")).read).toBeLessThan(20);
  });

  const fail = () => Promise.reject(new TurnwiseError({ code: "store-full", problem: "Full.", remedy: "Free some." }));
  test.each([
    ["keeps no folds", { putFold: undefined, getFold: undefined }],
    ["fails to keep or give them", { putFold: fail, getFold: fail }],
  ])("opens on a store that %s", async (_, methods) => {
    const { send, said } = await setUp(() => methods);
    expect((await send("Next")).got).toEqual([...said, "Next"]);
  });

  test.each([
    ["redact", "s3cret", (app) => app.conversation({ id: "chat" }).redact({ text: "s3cret" })],
    ["erase", "Ann", (app) => app.erase({ owner: "Ann" })],
    ["delete", "s3cret", (app) => app.conversation({ id: "chat" }).delete()],
  ])("keeps nothing in its fold that %s removed", async (_, text, remove) => {
    const { using, send, saved } = await setUp();
    expect((await saved()).join()).toContain(text);
    await using(remove);
    expect((await saved()).join()).not.toContain(text);
    expect((await send("Next")).got).not.toContain(text);
    expect((await saved()).join()).not.toContain(text);
  });

  test("does not save a fold of the log that it has just rewritten", async () => {
    const { store, view, using } = await setUp(() => ({ getFold: async () => [] }));
    const putFold = vi.spyOn(view, "putFold");
    await using((app) => app.erase({ owner: "Ann" }));
    expect((await store.get("chat"))?.revision).toMatch(/\.1$/);
    expect(putFold.mock.calls.map(([, , part]) => gunzipSync(part)).join()).not.toContain("Ann");
  });

  test("gives a fork a fold of its own", async () => {
    const { using, send, said } = await setUp();
    await using((app) => app.conversation({ id: "chat" }).fork({ id: "fork" }));
    await send("Original");
    await send("Copy", "fork");
    const { got, read } = await send("Next", "fork");
    expect([got, read < 20]).toEqual([[...said, "Copy", "Fine", "Next"], true]);
  });
});
