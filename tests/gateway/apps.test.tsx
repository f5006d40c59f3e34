// Client tools, data and deferred approvals, through our own client and the front doors.
import { HttpAgent } from "@ag-ui/client";
import { Chat } from "@ai-sdk/react";
import { createClient, TurnwiseProvider, useClientTool } from "@turnwise/react";
import { runClientTool } from "@turnwise/react/client";
import { Transcript } from "@turnwise/react/components";
import { fakeAgent } from "@turnwise/testing";
import { defineTool } from "@turnwise/tools";
import { DefaultChatTransport, lastAssistantMessageIsCompleteWithToolCalls } from "ai";
import OpenAI from "openai";
import { renderToString } from "react-dom/server";
import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { installDom } from "./dom.ts";
import { answers, eventually, start, token } from "./setup.ts";

const headers = { authorization: `Bearer ${token}` };
const tools = [
  defineTool({
    name: "locate",
    description: "Where the user is",
    client: true,
    input: z.object({ exact: z.boolean().default(true) }),
    output: z.object({ city: z.string() }),
  }),
  defineTool({ name: "chart", description: "Draws", execute: (_, { data }) => data("chart", [1, 2]) }),
  defineTool({ name: "pay", description: "Pays", needsApproval: "deferred", execute: () => "Paid" }),
];
/** Calls the tools that the message names, and repeats their results. */
const script = ({ prompt, messages, results }) =>
  messages.at(-1).role === "user" && /^[a-z ]+$/.test(prompt)
    ? { calls: prompt.split(" ").map((name) => ({ name })) }
    : `Got ${messages.at(-1).role === "user" ? prompt : results.map(({ text }) => text).join(" ")}`;
const Data = ({ name, value }) => <b>{`${name} ${value}`}</b>;
const open = (options = {}) => start(script, { app: { tools }, ...options });

test.each(["fake", "agent"])("of three pages, one runs a client tool that %s calls", async (model) => {
  const { url, client, ended, app } = await open();
  const handler = vi.fn(() => ({ city: "Oslo" }));
  const { renderHook } = await installDom();
  for (const page of [client, createClient({ url, token }), createClient({ url, token })]) {
    const wrapper = ({ children }) => <TurnwiseProvider client={page}>{children}</TurnwiseProvider>;
    const { unmount } = renderHook(() => useClientTool("c", "locate", handler), { wrapper, reactStrictMode: true });
    onTestFinished(unmount);
  }
  await client.send("c", "locate", { model });
  await ended("c");
  expect(answers(await app.conversation({ id: "c" }).state())).toEqual(['Got {"city":"Oslo"}']);
  expect(handler.mock.calls.map(([input]) => input)).toEqual([{ exact: true }]);
});

test.each([
  ["throws", () => Promise.reject(new Error("No signal")), "No signal"],
  ["misses the schema", () => ({ city: 5 }), "does not match the schema of locate"],
  ["gives no JSON", () => ({ city: 5n }), "BigInt"],
])("a page that opens late and %s fails the call", async (_, handler, told) => {
  const { client, ended, asked } = await open();
  await client.send("c", "locate");
  await asked();
  onTestFinished(runClientTool(client, "c", "locate", handler));
  expect((await ended("c")).entries[0].activity).toMatchObject({
    status: "failed",
    output: expect.stringContaining(told),
  });
});

test("a handler's signal aborts when its turn is cancelled", async () => {
  const { client } = await open();
  const called = Promise.withResolvers();
  onTestFinished(runClientTool(client, "c", "locate", (_, call) => new Promise(() => called.resolve(call))));
  await client.send("c", "locate");
  const { signal } = await called.promise;
  expect(signal.aborted).toBe(false);
  await client.cancel("c");
  await eventually(() => expect(signal.aborted).toBe(true));
});

test("someone else can neither claim nor answer a call", async () => {
  const { clientOf, asked } = await open({ owners: true });
  await clientOf("ann").send("c", "locate");
  const { id } = await asked();
  const { claim, answer } = clientOf("bob").requests;
  expect([await claim(id, "tab"), await answer(id, { output: { city: "Rome" } })]).toEqual([false, false]);
  expect(await clientOf("ann").requests.claim(id, "hers")).toBe(true);
});

test("a transcript gives data to the host's component", async () => {
  const { app } = await open();
  const chat = app.conversation();
  await chat.send("chart").result;
  expect(renderToString(<Transcript state={await chat.state()} components={{ Data }} />)).toContain("<b>chart 1,2</b>");
});

test("useChat runs client tools in onToolCall, gets data, and chats on past a deferred call", async () => {
  const { url, app, ended } = await open();
  const cities = ["Oslo", 5];
  const chat = new Chat({
    id: "c",
    transport: new DefaultChatTransport({ api: `${url}/api/ai-sdk/chat`, headers }),
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithToolCalls,
    onToolCall: ({ toolCall: { toolName: tool, toolCallId } }) =>
      void chat.addToolOutput({ tool, toolCallId, output: { city: cities.shift() } }),
  });
  await chat.sendMessage({ text: "locate chart locate pay" });
  await ended("c");
  const parts = () => chat.messages[1].parts;
  await eventually(() => expect([chat.status, parts().at(-1).text]).toEqual(["ready", expect.stringMatching(/^Got/)]));
  expect(parts().at(-1).text).toMatch(/Oslo.*does not match.*awaits approval/s);
  expect(parts().filter(({ type }) => type === "tool-locate")).toMatchObject([
    { state: "output-available", output: { city: "Oslo" } },
    { state: "output-error" },
  ]);
  expect(parts()).toContainEqual({ type: "data-chart", data: [1, 2] });

  await chat.sendMessage({ text: "Thanks" });
  const [request] = await app.requests.list();
  await app.requests.answer(request.id, { decision: "allow" });
  expect((await ended("c", 3)).entries[0].activity.output).toBe("Paid");
  await chat.sendMessage({ text: "Well?" });
  await ended("c", 4);
  expect(chat.error).toBeUndefined();
});

test("an AG-UI client answers a client tool with a tool message, and gets data as a custom event", async () => {
  const { url } = await open();
  const remote = new HttpAgent({ url: `${url}/api/ag-ui`, threadId: "c", headers });
  const custom = [];
  const run = () => remote.runAgent({}, { onCustomEvent: ({ event }) => void custom.push([event.name, event.value]) });
  remote.addMessage({ id: "1", role: "user", content: "locate chart" });
  await run();
  const call = remote.messages.flatMap(({ toolCalls = [] }) => toolCalls).at(-1);
  expect(call.function).toEqual({ name: "locate", arguments: '{"exact":true}' });
  remote.addMessage({ id: "2", role: "tool", toolCallId: call.id, content: '{"city":"Oslo"}' });
  await run();
  expect(remote.messages.at(-1).content).toContain('Got {"city":"Oslo"}');
  expect(remote.messages.filter(({ toolCallId }) => toolCallId === call.id)).toHaveLength(1);
  expect(custom).toEqual([["chart", [1, 2]]]);
});

test.each(["chat", "responses"])(
  "an OpenAI client on %s goes on past data, a page's tool and a decision",
  async (api) => {
    const { url, app, asked, ended } = await open();
    const openai = new OpenAI({ baseURL: `${url}/v1`, apiKey: token, dangerouslyAllowBrowser: true });
    const messages = [];
    async function say(content) {
      messages.push({ role: "user", content });
      const text =
        api === "chat"
          ? (await openai.chat.completions.create({ model: "fake", messages })).choices[0].message.content
          : (await openai.responses.create({ model: "fake", input: messages })).output_text;
      messages.push({ role: "assistant", content: text });
      return text;
    }
    const located = say("locate chart");
    const { id, conversationId } = await asked();
    await app.requests.answer(id, { output: { city: "Oslo" } });
    expect(await located).toContain("Oslo");
    expect(await say("pay")).toContain("awaits approval");
    await say("Thanks");
    await app.requests.answer((await asked()).id, { decision: "allow" });
    await ended(conversationId, 4);
    await say("Well?");
    expect((await ended(conversationId, 5)).input).toMatchObject([{ text: "Well?" }]);
    expect((await app.conversations.list()).items).toHaveLength(1);
  },
);

test.each([
  ["the token's holder", false, [{ usedPercent: 40, reportedAt: 1 }]],
  ["no owner", true, undefined],
])("a subscription's limits are shown to %s", async (_, owners, shown) => {
  const status = async () => ({ available: true, limits: [{ usedPercent: 40, reportedAt: 1 }] });
  const { call } = await open({ owners, app: { providers: [{ ...fakeAgent([]), status }] } });
  const { agents } = await (await call("/api/acp/agents")).json();
  expect([agents.at(-1).available, agents.at(-1).limits]).toEqual([true, shown]);
});

test("a customer whom mayAnswer refuses cannot approve their call through a door", async () => {
  const { call, app, ended, asked } = await open({ owners: true, mayAnswer: () => false });
  const user = { id: "1", role: "user", parts: [{ type: "text", text: "pay" }] };
  await (await call("/api/ai-sdk/chat", { body: { id: "c", messages: [user] } })).text();
  const request = await asked();
  const { seq } = (await app.conversation({ id: "c" }).events()).find(({ type }) => type === "request.opened");
  const id = `${request.id}@${seq}`;
  const part = { type: "dynamic-tool", toolName: "pay", toolCallId: request.activityId, input: {} };
  const parts = [{ ...part, state: "approval-responded", approval: { id, approved: true } }];
  const resume = [{ interruptId: id, status: "resolved", payload: { approved: true } }];
  for (const [path, body] of [
    ["/api/ai-sdk/chat", { id: "c", messages: [user, { id: "2", role: "assistant", parts }] }],
    ["/api/ag-ui", { threadId: "c", runId: "r", messages: [], resume }],
    ["/api/chat/permission", { requestId: request.id, decision: "allow" }],
  ]) {
    const response = await call(path, { body });
    expect([response.status, await response.text()]).toEqual([200, expect.not.stringContaining("Paid")]);
  }
  await ended("c");
  expect(await app.requests.list()).toEqual([request]);
});

test("a conversation with only a deferred approval is not running", async () => {
  const { client, call, ended } = await open();
  await client.send("c", "pay");
  await ended("c");
  const session = await (await call("/api/acp/session?conversationId=c")).json();
  expect(session).toMatchObject({ running: false, conversation: { status: "waiting" } });
});
