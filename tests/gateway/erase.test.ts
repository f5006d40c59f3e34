import { fakeAgent } from "@turnwise/testing";
import { expect, test } from "vitest";
import { answers, start } from "./setup.ts";

const message = (id, text, role = "user") => ({ id, role, parts: [{ type: "text", text }] });

/** A chat with a regeneration and a changed history, so with both kinds of branch. */
async function branched() {
  const gateway = await start(() => "ok");
  const send = async (...messages) => (await gateway.call("/api/ai-sdk/chat", { body: { id: "c", messages } })).text();
  await send(message("1", "MAPLE"));
  await send(message("1", "MAPLE"));
  await send(message("0", "MAPLE too"), message("a", "fine", "assistant"), message("2", "More"));
  const ids = async () => (await gateway.app.conversations.list()).items.map(({ id }) => id);
  expect(await ids()).toHaveLength(3);
  return { ...gateway, ids };
}

test.each([
  ["a client", ({ client }) => client.conversations.delete("c")],
  [
    "a client, by a branch's id",
    async ({ client, ids }) => client.conversations.delete((await ids()).find((id) => id !== "c")),
  ],
  ["the host", ({ app }) => app.conversation({ id: "c" }).delete()],
])("a chat that is deleted by %s leaves no branch", async (_, erase) => {
  const chat = await branched();
  expect([await erase(chat), await chat.ids()]).toEqual([{ left: [] }, []]);
});

test("redact reaches every branch", async () => {
  const { app, ids } = await branched();
  await app.conversation({ id: "c" }).redact({ text: "MAPLE" });
  for (const id of await ids()) expect(await app.conversation({ id }).export()).not.toContain("MAPLE");
});

test("a fork that was asked for is no part of the chat", async () => {
  const { app, client, ids } = await branched();
  for (const id of await ids()) await (await app.conversation({ id }).fork()).delete();
  expect(await ids()).toHaveLength(3);
  const kept = await client.conversations.fork("c");
  await client.conversations.delete("c");
  expect(await ids()).toEqual([kept.id]);
});

test("an OpenAI client's regeneration is deleted with its chat", async () => {
  const replies = ["A", "B", "C"];
  const { call, client, app } = await start(() => replies.shift());
  const say = async (...texts) => {
    const messages = texts.map((content, index) => ({ role: index % 2 ? "assistant" : "user", content }));
    return (await call("/v1/chat/completions", { body: { model: "fake", messages } })).headers.get(
      "x-turnwise-conversation",
    );
  };
  const id = await say("1");
  await say("1", "A", "2");
  expect(await say("1", "A", "2")).not.toBe(id);
  await client.conversations.delete(id);
  expect((await app.conversations.list()).items).toEqual([]);
});

test("the fork that version 0.1 linked is deleted with its chat", async () => {
  const { app, client } = await start(() => "ok");
  const root = app.conversation({ id: "c" });
  await root.send("Hi").result;
  const { id: head } = await root.fork();
  await root.update({ metadata: { turnwiseGateway: { version: 1, head } } });
  await client.conversations.delete("c");
  expect((await app.conversations.list()).items).toEqual([]);
});

test("an owner hears which agent kept a session, and nothing of the server's files", async () => {
  const keeper = { ...fakeAgent(["ok"], { id: "keeper" }), erase: async () => ["/srv/sessions/1.jsonl"] };
  const { clientOf, ended } = await start([], { owners: true, app: { providers: [keeper] } });
  await clientOf("ann").send("c", "Hi", { model: "keeper" });
  await ended("c");
  expect(await clientOf("ann").conversations.delete("c")).toEqual({
    left: [{ reason: "files-remain", provider: "keeper" }],
  });
});

test("an export is its owner's alone, has no metadata, and can be imported", async () => {
  const { clientOf, app, ended } = await start(["Hello"], { owners: true, metadata: () => ({ plan: "PRIVATE" }) });
  const { conversations, send } = clientOf("ann");
  await send("c", "Hi");
  await ended("c");
  const jsonl = await (await conversations.export("c")).text();
  const markdown = await (await conversations.export("c", "markdown")).text();
  expect(jsonl + markdown).not.toContain("PRIVATE");
  expect([markdown, answers(await (await app.conversations.import(jsonl)).state())]).toEqual([
    expect.stringContaining("Hello"),
    ["Hello"],
  ]);
  await expect(clientOf("bob").conversations.export("c")).rejects.toMatchObject({ code: "not-found" });
});
