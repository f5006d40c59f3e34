import { memoryStore } from "@turnwise/core";
import { governance } from "@turnwise/core/governance";
import { fakeAgent } from "@turnwise/testing";
import { defineTool } from "@turnwise/tools";
import { isCallOf } from "@turnwise/transcript";
import { expect, test } from "vitest";
import { z } from "zod";
import { call, nextRequest, open, outline, refund, refundTool, setUp, until } from "./support.ts";

const locate = (extra = {}) =>
  defineTool({ name: "locate", description: "Where", client: true, output: z.object({ city: z.string() }), ...extra });
const script = ({ results }) => (results.length === 0 ? call("locate") : `Got ${results[0].text}`);

test("a call waits with no approver set, outlives its process, and keeps its claim", async () => {
  const options = { tools: [locate()], store: { ...memoryStore(), close: async () => {} } };
  const first = setUp(script, options);
  const { id: turnId } = first.chat.send("Go");
  const { id } = await nextRequest(first.app);
  const others = [setUp(script, options), setUp(script, options)];
  const claims = await Promise.all([first, ...others].map(({ app }, index) => app.requests.claim(id, `tab ${index}`)));
  expect(claims.filter(Boolean)).toHaveLength(1);
  await first.app.close();

  const [{ app, chat }] = others;
  const winner = `tab ${claims.indexOf(true)}`;
  expect([await app.requests.claim(id, "late"), await app.requests.claim(id, winner)]).toEqual([false, true]);
  await until(async () => (await chat.state()).requests[0].claimedBy === winner);
  for (const wrong of [{ output: { city: 5 } }, { decision: "allow" }, { error: 5 }, { output: 1, error: "No" }])
    await expect(app.requests.answer(id, wrong)).rejects.toMatchObject({ code: "invalid-input" });
  expect(await app.requests.answer(id, { output: { city: "Oslo" } })).toBe(true);
  expect(await app.requests.answer(id, { output: { city: "Rome" } })).toBe(false);
  expect(await chat.turn(turnId).text()).toBe('Got {"city":"Oslo"}');
});

test.each([true, false])("an agent's call outlives its process too (recover first: %s)", async (recovers) => {
  const store = { ...memoryStore(), close: async () => {} };
  const start = (steps) => open({ providers: [fakeAgent(steps)], tools: [locate()], store });
  const first = start([call("locate")]);
  const turn = first.conversation({ id: "c" }).send("Go");
  const { id } = await nextRequest(first);
  await first.close();

  const app = start(({ messages }) => outline(messages).join());
  if (recovers) await app.recover({ continue: true });
  expect(await app.requests.answer(id, { output: { city: "Oslo" } })).toBe(true);
  expect(await app.conversation({ id: "c" }).turn(turn.id).text()).toContain('tool: {"city":"Oslo"}');
});

test("a call that no page answers times out", async () => {
  const { app, chat } = setUp(script, { tools: [locate({ timeoutMs: 20 })] });
  expect(await chat.send("Go").text()).toContain("No page gave the result of locate within 20 ms");
  expect(await app.requests.list()).toEqual([]);
});

test("a call is approved first, and its result passes refinements and plugins", async () => {
  const output = z.object({ city: z.string().refine((city) => city === "Oslo", "Not Oslo") });
  const tools = [locate({ needsApproval: true, output })];
  const { app, chat } = setUp(script, { tools, approve: "inbox", plugins: [governance({ pii: "redact" })] });
  const turn = chat.send("Go");
  const approval = await nextRequest(app);
  await expect(app.requests.answer(approval.id, { output: 1 })).rejects.toMatchObject({ code: "invalid-input" });
  await app.requests.answer(approval.id, { decision: "allow" });
  await app.requests.answer((await nextRequest(app)).id, { output: { city: "ada@example.com" } });
  expect(await turn.text()).toContain("Not Oslo");
  expect(JSON.stringify(await chat.events())).not.toContain("ada@");
});

test.each([
  [{ execute: () => "" }, "both"],
  [{ client: undefined, execute: () => "" }, "only a client tool"],
  [{ needsApproval: "later" }, "needsApproval"],
])("the definition %o is refused", (extra, problem) => {
  expect(() => locate(extra)).toThrow(problem);
});

test("isCallOf knows a tool's calls and requests, but not a call whose input is invalid", async () => {
  const { tool } = refundTool();
  const { app, chat } = setUp([refund("all"), refund(5), "Done"], { tools: [tool], approve: "inbox" });
  const turn = chat.send("Go");
  const request = await nextRequest(app);
  await app.requests.answer(request.id, { decision: "allow" });
  const values = [request, ...(await turn.result).activities, undefined];
  expect(values.map((value) => isCallOf(tool, value))).toEqual([true, false, true, false]);
  expect(values.map((value) => isCallOf("refund", value))).toEqual([true, false, true, false]);
  expect(values.some((value) => isCallOf("other", value))).toBe(false);
});
