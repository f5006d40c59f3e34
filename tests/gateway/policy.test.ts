import { expect, test } from "vitest";
import { commandTool, runsItsPrompt, start } from "./setup.ts";

async function open(options = {}, policy = []) {
  const ran = [];
  return { ...(await start(runsItsPrompt, { ...options, app: { tools: [commandTool(ran)], policy } })), ran };
}

const allowAll = [{ effect: "command", decision: "allow" }];
const user = { role: "user", content: "touch x" };

test.each([
  ["/api/chat/completions", (more) => ({ messages: [user], ...more })],
  ["/v1/chat/completions", (more) => ({ model: "fake", messages: [user], ...more })],
  ["/v1/responses", (more) => ({ model: "fake", input: [user], ...more })],
  [
    "/api/ai-sdk/chat",
    (more, id) => ({ id, messages: [{ id, role: "user", parts: [{ type: "text", text: "touch x" }] }], ...more }),
  ],
  ["/api/ag-ui", (more, id) => ({ threadId: id, runId: id, messages: [{ id, ...user }], forwardedProps: more })],
])("%s takes readOnly", async (path, bodyWith) => {
  const { call, ran } = await open({}, allowAll);
  await (await call(path, { body: bodyWith({ readOnly: true }, "1") })).text();
  expect(ran).toEqual([]);
  await (await call(path, { body: bodyWith({}, "2") })).text();
  expect(ran).toEqual(["touch x"]);
});

test("a read-only turn stays so when it is continued or sent again", async () => {
  const { client, ended, ran } = await open({}, allowAll);
  await client.send("c", "touch x", { readOnly: true });
  const turn = await ended("c");
  await client.continue("c");
  await ended("c", 2);
  await ended((await client.resend("c", turn)).conversationId);
  expect(ran).toEqual([]);
});

test("a client cannot switch off the host's readOnly", async () => {
  const { client, ended, ran } = await open({ turn: () => ({ readOnly: true }) }, allowAll);
  await client.send("c", "touch x", { readOnly: false });
  expect([(await ended("c")).entries[0].activity.status, ran]).toEqual(["denied", []]);
});

test("a remembered pattern is listed, holds, and ends when its owner revokes it", async () => {
  const { clientOf, asked, ended, ran } = await open({ owners: true });
  const ann = clientOf("ann");
  await ann.send("c", "npm test a");
  await ann.requests.answer((await asked()).id, { decision: "allow", remember: { match: "npm test *" } });
  await ann.send("c", "npm test b");
  await ended("c", 2);
  const grants = await ann.grants.list("c");
  expect(grants).toMatchObject([{ effect: "command", match: "npm test *", pattern: true }]);
  await expect(clientOf("bob").grants.list("c")).rejects.toMatchObject({ code: "not-found" });
  await expect(clientOf("bob").grants.revoke("c", grants[0].id)).rejects.toMatchObject({ code: "not-found" });
  await ann.grants.revoke("c", grants[0].id);
  await ann.send("c", "npm test c");
  expect([(await asked()).input, ran]).toEqual([{ command: "npm test c" }, ["npm test a", "npm test b"]]);
});
