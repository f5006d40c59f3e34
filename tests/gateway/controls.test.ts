import { createGateway } from "@turnwise/server";
import { expect, test } from "vitest";
import { orchestrator, refundCall, start, token } from "./setup.ts";

const messages = [{ role: "user", content: "Hi" }];
const uiMessage = (id, text, role = "user") => ({ id, role, parts: [{ type: "text", text }] });

test.each([
  ["/api/chat/completions", { conversationId: "c", messages }],
  ["/api/acp/session/prompt", { conversationId: "c", input: "Hi" }],
  ["/api/ai-sdk/chat", { id: "c", messages: [uiMessage("m", "Hi")] }],
  ["/api/ag-ui", { threadId: "c", runId: "r", messages: [{ id: "m", ...messages[0] }] }],
])("the turn hook sees the first provider when %s names no model", async (path, body) => {
  const seen = [];
  const { call, ended } = await start(["ok"], { model: undefined, turn: ({ model }) => void seen.push(model) });
  await (await call(path, { body })).text();
  expect([seen, (await ended("c")).model]).toEqual([["fake"], "fake"]);
});

test("the turn hook sees the model of a turn that is still queued ahead", async () => {
  const seen = [];
  const turn = ({ model }) => void seen.push([model].flat()[0]);
  const { client, model, ended } = await start(({ prompt }) => ({ text: "ok", hold: prompt === "1" }), { turn });
  await client.send("c", "1");
  await model.waitForRequest(1);
  await client.send("c", "2", { model: "agent" });
  await client.send("c", "3");
  model.release();
  expect([(await ended("c", 3)).model, seen]).toEqual(["agent", ["fake", "agent", "agent"]]);
});

test("an unknown option, field or parameter is an error that names it", async () => {
  expect(() => createGateway(orchestrator([]).app, { token, mayanswer: () => false })).toThrow("mayanswer");
  const { client, call, model } = await start([], { turn: () => ({ maxStep: 1 }) });
  await expect(client.send("c", "Hi")).rejects.toThrow('"maxStep"');
  await expect(client.send("c", "Hi", { readonly: true })).rejects.toThrow("readonly");
  await expect(client.send("c", "Hi", { settings: { efort: "low" } })).rejects.toThrow("efort");
  await expect(client.audit({ conversation: "c" })).rejects.toThrow("conversation");
  const deletion = await call("/api/conversations/c?dryRun=true", { method: "DELETE" });
  expect([deletion.status, await deletion.text(), model.requests]).toEqual([
    400,
    expect.stringContaining("dryRun"),
    [],
  ]);
});

test.each(["a".repeat(256), "語".repeat(256), "a/b %2F?#😀"])("every route takes the id %#", async (id) => {
  const { client, asked, ended, refunds } = await start([{ calls: [refundCall()] }, "Done"]);
  const { turnId } = await client.send(id, "Refund");
  expect(await client.requests.answer((await asked()).id, { decision: "allow" })).toBe(true);
  await ended(id);
  expect((await client.conversations.rename(id, "Long")).id).toBe(id);
  await client.conversations.fork(id, { before: turnId });
  const { cursor } = await client.conversations.list({ limit: 1 });
  expect((await client.conversations.list({ cursor })).items).toHaveLength(1);
  expect([(await client.audit({ conversationId: id })).items.length, refunds]).toEqual([1, [5]]);
  await client.conversations.delete(id);
});

test("the turn hook makes a turn wait", async () => {
  const at = new Date(Date.now() + 3_600_000);
  const { client, app } = await start(["Hi"], { turn: () => ({ at, waitForQuota: true }) });
  await client.send("c", "Hi");
  await expect.poll(() => app.tasks.waiting()).toMatchObject([{ waitsUntil: +at }]);
  expect((await app.conversation({ id: "c" }).state()).turns[0].options.waitForQuota).toBe(true);
});

test("the turn hook sets a budget", async () => {
  const { client, ended } = await start(["Hi"], { turn: () => ({ budget: { tokens: 1 } }) });
  await client.send("c", "Hi");
  expect((await ended("c")).error.code).toBe("over-budget");
});
