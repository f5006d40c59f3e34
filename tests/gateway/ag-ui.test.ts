import { HttpAgent } from "@ag-ui/client";
import { expect, test } from "vitest";
import { linesOf, refundCall, start, token } from "./setup.ts";

async function open(script, options) {
  const gateway = await start(script, options);
  const remote = new HttpAgent({
    url: `${gateway.url}/api/ag-ui`,
    threadId: "c",
    headers: { authorization: `Bearer ${token}` },
  });
  const say = (content, parameters, subscriber) => {
    remote.addMessage({ id: crypto.randomUUID(), role: "user", content });
    return remote.runAgent(parameters, subscriber);
  };
  const resolve = (payload) =>
    remote.runAgent({ resume: [{ interruptId: remote.pendingInterrupts[0].id, status: "resolved", payload }] });
  const shown = () =>
    remote.messages.map(
      ({ role, content, toolCalls }) => `${role}: ${content || toolCalls.map((call) => call.function.name)}`,
    );
  return { ...gateway, remote, say, resolve, shown };
}

test.each(["fake", "agent"])("a run on %s stops at an approval and resumes with edited input", async (model) => {
  const { remote, say, resolve, shown, refunds } = await open([
    { reasoning: "Hm", text: "On it", calls: [refundCall()] },
    { text: ["Do", "ne"] },
  ]);
  await say("Refund", { forwardedProps: { model } });
  expect([remote.pendingInterrupts, refunds]).toMatchObject([
    [{ reason: "tool_call", message: 'refund: {"amount":5}' }],
    [],
  ]);
  await resolve({ approved: true, editedArgs: { amount: 3 } });
  expect(shown()).toEqual([
    "user: Refund",
    "reasoning: Hm",
    "assistant: On it",
    "assistant: refund",
    "tool: Refunded 3",
    "assistant: Done",
  ]);
  expect([remote.pendingInterrupts, refunds]).toEqual([[], [3]]);
});

test("a question is an interrupt, and later runs go on in the thread", async () => {
  const { say, resolve, model } = await open([
    { calls: [{ name: "ask_user", input: { question: "Colour?" } }] },
    "Painted",
    "Welcome",
  ]);
  await say("Paint it");
  await resolve({ answers: [["Blue"]] });
  await say("Thanks");
  expect(linesOf(model.requests[2])).toEqual([
    "user: Paint it",
    "assistant: ",
    expect.stringContaining("Blue"),
    "assistant: Painted",
    "user: Thanks",
  ]);
});

test("a new message may abandon an interrupt", async () => {
  const { remote, say, shown, refunds, model } = await open([{ calls: [refundCall()] }, "Fine"]);
  await say("Refund");
  await say("Never mind", { resume: [{ interruptId: remote.pendingInterrupts[0].id, status: "cancelled" }] });
  expect([shown().at(-1), model.requests[1].prompt, refunds]).toEqual(["assistant: Fine", "Never mind", []]);
});

test("a failure is RUN_ERROR, and a cancel is an outcome", async () => {
  const { say, model, client } = await open([{ fault: "html" }, { text: "Half", hold: true }]);
  const last = [];
  const subscriber = { onEvent: ({ event }) => void (/^RUN_(ERROR|FINISHED)/.test(event.type) && last.push(event)) };
  await say("Hi", {}, subscriber);
  const running = say("Again", {}, subscriber);
  await model.waitForRequest(2);
  await client.cancel("c");
  await running;
  expect(last).toMatchObject([{ type: "RUN_ERROR", code: "bad-response" }, { outcome: { type: "cancelled" } }]);
});

test.each([
  ["an output limit", { text: "The total is 1", finish: "length" }, "incomplete"],
  ["a content filter", { text: "The", finish: "refusal" }, "incomplete"],
  ["a step limit", { calls: [{ name: "clock" }] }, "incomplete"],
  ["closing the gateway", { text: "Half", hold: true }, "closed"],
])("%s is RUN_ERROR", async (_, reply, code) => {
  const { say, gateway } = await open(() => reply, { turn: () => ({ maxSteps: 1 }) });
  const events = [];
  const onEvent = ({ event }) => {
    events.push(event);
    if (event.delta === "Half") gateway.close();
  };
  await say("Hi", {}, { onEvent });
  expect(events.at(-1)).toMatchObject({ type: "RUN_ERROR", code });
});

test("a failed attempt's text is taken out of the client's messages, and nothing else is", async () => {
  const cut = { text: ["Wro", "ng"], delayMs: 20, fault: "cut" };
  const replies = ["A", { text: "Looking", calls: [{ name: "clock" }] }, cut, "Right", "C"];
  const { say, shown, model } = await open(() => replies.shift());
  await say("1");
  await say("2", { forwardedProps: { model: ["fake", "agent"] } });
  const before = ["user: 1", "assistant: A", "user: 2", "assistant: Looking"];
  expect(shown()).toEqual([...before, "assistant: clock", "tool: noon", "assistant: Right"]);
  await say("3", { forwardedProps: { model: "fake" } });
  expect(linesOf(model.requests.at(-1))).toEqual([...before, "tool: noon", "assistant: Right", "user: 3"]);
});

test("a cleared list starts the chat again, and a run with no new message continues", async () => {
  const { say, remote, model, shown } = await open(["A", "B", "C"]);
  await say("1");
  remote.setMessages([]);
  await say("2");
  await remote.runAgent();
  expect([linesOf(model.requests[1]), shown()]).toEqual([["user: 2"], ["user: 2", "assistant: B", "assistant: C"]]);
});
