import { HttpAgent } from "@ag-ui/client";
import { expect, test } from "vitest";
import { linesOf, refundCall, start, token } from "./setup.ts";

async function open(script) {
  const gateway = await start(script);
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
