import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { setUp, tool } from "../core/support.ts";
import { library } from "../knowledge/support.ts";
import { DOCUMENTS, embedder } from "./library.ts";

export function historyOf(version) {
  const exported = readFileSync(join(import.meta.dirname, version, "history.jsonl"), "utf8");
  const lines = exported.trim().split("\n");
  return { exported, events: lines.map((line) => JSON.parse(line)).filter((line) => line.type) };
}

/** The store has the fixture's conversations, and their unfinished turns go on. */
export async function expectStoreWhole(store, version) {
  const { events } = historyOf(version);
  const { blob } = events[0].input[1];
  const tools = [tool("refund", (_, { context }) => `Refunded by ${context.role}`, { needsApproval: true })];
  const { app } = setUp(({ results }) => results[0].text, { store, tools, approve: "inbox" });
  const chat = app.conversation({ id: "history" });
  expect(await chat.events()).toEqual(events);
  expect(await chat.info()).toMatchObject({
    title: "Save this",
    owner: "owner-1",
    cwd: "/project",
    metadata: { team: "support" },
  });
  expect(Buffer.from(await chat.blob(blob))).toEqual(Buffer.alloc(15_000, 1));
  expect((await app.audit.list({ tool: "save" })).items).toMatchObject([{ decision: "allow", by: "user" }]);

  expect((await app.conversations.list({ search: "quick naive" })).items).toMatchObject([{ id: "history" }]);

  await app.recover();
  expect(await chat.turn(events.at(-1).turnId).text()).toMatch(/^50%\n\[This call was interrupted/);
  const [request] = await app.requests.list();
  await app.requests.answer(request.id, { decision: "allow" });
  expect(await app.conversation({ id: "waiting" }).turn(request.turnId).text()).toBe("Refunded by support");
}

export async function expectLibraryWhole(index) {
  const { documents, memories } = library({ index, embedder });
  const owner = "owner-1";
  const first = async (text, options) => (await documents.search(text, { owner, ...options })).passages[0];
  expect(await first("money back", { mode: "vector" })).toMatchObject({
    title: "terms.md",
    location: expect.stringContaining("Refunds"),
  });
  expect(await first("환불", { mode: "keyword" })).toMatchObject({ title: "korean.txt" });
  expect(await first("office", { mode: "keyword" })).toMatchObject({ title: "ligatures.txt" });
  expect(await first("vehicle", { collections: ["office"] })).toMatchObject({ text: "Park the car in the yard." });
  expect(await first("refund", { owner: "owner-2" })).toBeUndefined();
  expect(await memories.list({ owner })).toMatchObject([{ text: "Has a dog" }]);
  // They are known as the same documents, and read again because reading has improved.
  expect(await documents.ingest(DOCUMENTS, { owner })).toMatchObject(DOCUMENTS.map(() => ({ status: "updated" })));
}
