import { Chat, useChat } from "@ai-sdk/react";
import { DefaultChatTransport, lastAssistantMessageIsCompleteWithApprovalResponses } from "ai";
import { expect, test } from "vitest";
import { aiSdkTranslator } from "../../packages/server/src/doors/ai-sdk-translate.ts";
import { installDom } from "./dom.ts";
import { eventually, linesOf, refundCall, start, token } from "./setup.ts";

const optionsFor = (url, body) => ({
  id: "c",
  transport: new DefaultChatTransport({
    api: `${url}/api/ai-sdk/chat`,
    headers: { authorization: `Bearer ${token}` },
    body,
  }),
  sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
});
const shown = ({ messages }) =>
  messages.map(({ parts }) =>
    parts.filter(({ type }) => type !== "step-start").map((part) => part.text ?? `${part.toolName} ${part.state}`),
  );
const pending = (chat, answered) =>
  eventually(() => {
    expect(chat().status).toBe("ready");
    return chat()
      .messages.at(-1)
      .parts.find(({ state, approval }) => state === "approval-requested" && approval.id !== answered).approval.id;
  });

test.each(["fake", "agent"])("useChat streams %s through parallel calls, an approval and a denial", async (model) => {
  const calls = [{ name: "clock" }, refundCall(1), refundCall(2)];
  const { url, refunds, ended } = await start([{ reasoning: "Hm", text: ["On ", "it"], calls }, "Done"]);
  const { renderHook } = await installDom();
  const options = optionsFor(url, { model });
  const { result } = renderHook(() => useChat(options));
  await result.current.sendMessage({ text: "Refund both" });
  let id = "";
  for (const approved of [true, false]) {
    id = await pending(() => result.current, id);
    await result.current.addToolApprovalResponse({ id, approved });
  }
  await ended("c");
  await eventually(() =>
    expect(shown(result.current).map((parts) => parts.sort())).toEqual([
      ["Refund both"],
      ["Done", "Hm", "On it", "clock output-available", "refund output-available", "refund output-denied"],
    ]),
  );
  expect([refunds, result.current.error]).toEqual([[1], undefined]);
});

test("an approval that the host's hook decides is not put to the client", async () => {
  const decision = Promise.withResolvers();
  const { url } = await start([{ calls: [refundCall()] }, "Done"], { app: { approve: () => decision.promise } });
  const chat = new Chat(optionsFor(url));
  const sent = chat.sendMessage({ text: "Refund" });
  await eventually(() => expect(shown(chat)[1]).toEqual(["refund input-available"]));
  decision.resolve({ decision: "allow" });
  await sent;
  expect(shown(chat)[1]).toEqual(["refund output-available", "Done"]);
});

test("a question is answered in an approval's reason", async () => {
  const { url, model } = await start([{ calls: [{ name: "ask_user", input: { question: "Colour?" } }] }, "Blue it is"]);
  const chat = new Chat(optionsFor(url));
  await chat.sendMessage({ text: "Paint it" });
  await chat.addToolApprovalResponse({ id: await pending(() => chat), approved: true, reason: "Blue" });
  await eventually(() => expect(shown(chat)[1].at(-1)).toBe("Blue it is"));
  expect(model.requests[1].results[0].text).toContain("Blue");
});

test("regenerating and editing leave the old answer out of the model's history", async () => {
  const { url, model } = await start(["A", "B", "C", "D", "E"]);
  const chat = new Chat(optionsFor(url));
  await chat.sendMessage({ text: "1" });
  await chat.sendMessage({ text: "2" });
  await chat.regenerate();
  await chat.sendMessage({ text: "3" });
  await chat.sendMessage({ text: "edited", messageId: chat.messages[0].id });
  expect(model.requests.slice(3).map(linesOf)).toEqual([
    ["user: 1", "assistant: A", "user: 2", "assistant: C", "user: 3"],
    ["user: edited"],
  ]);
  expect(shown(chat)).toEqual([["edited"], ["E"]]);
});

test("a new message in place of an answer ends the waiting turn", async () => {
  const { url, refunds, ended } = await start([{ calls: [refundCall()] }, "Fine"]);
  const chat = new Chat(optionsFor(url));
  await chat.sendMessage({ text: "Refund" });
  await chat.sendMessage({ text: "Never mind" });
  await ended("c", 2);
  expect([shown(chat).at(-1), refunds]).toEqual([["Fine"], []]);
});

test.each([
  [false, "cancelled"],
  [true, "completed"],
])("after stop() with detach %s the turn is %s", async (detach, status) => {
  const { url, model, ended } = await start([{ text: "Half", hold: true }]);
  const chat = new Chat(optionsFor(url, { detach }));
  void chat.sendMessage({ text: "Hi" });
  await eventually(() => expect(shown(chat)[1]).toEqual(["Half"]));
  await chat.stop();
  if (detach) {
    const reloaded = new Chat(optionsFor(url));
    void reloaded.resumeStream();
    await eventually(() => expect(shown(reloaded)).toEqual([["Half"]]));
    model.release();
  }
  expect((await ended("c")).status).toBe(status);
});

test("a fallback takes back the text of the failed attempt, and a failure is an error", async () => {
  const replies = [{ text: ["Wro", "ng"], delayMs: 20, fault: "cut" }, "Right"];
  const { url } = await start(() => replies.shift() ?? { fault: "html" });
  const chat = new Chat(optionsFor(url, { model: ["fake", "agent"] }));
  await chat.sendMessage({ text: "Hi" });
  expect(shown(chat)).toEqual([["Hi"], ["Right"]]);
  await chat.sendMessage({ text: "Again" });
  expect(chat.error.message).toContain("Scripted failure");
});

test("a fallback's reset keeps the rest of its step", () => {
  const translate = aiSdkTranslator();
  translate({ type: "text", kind: "content", id: "kept", text: "One" });
  translate({ type: "text-end", id: "kept" });
  translate({ type: "text", kind: "content", id: "cut", text: "Tw" });
  expect(translate({ type: "text-discarded", kind: "content", id: "cut" })).toEqual([
    { type: "reset-step" },
    { type: "text-start", id: "kept" },
    { type: "text-delta", id: "kept", delta: "One" },
    { type: "text-end", id: "kept" },
  ]);
});

test.each([
  ["a cancel from elsewhere", ({ client }) => client.cancel("c"), "cancelled"],
  ["closing the gateway", ({ gateway }) => gateway.close(), "gateway closed"],
])("%s is an error, and not the end of an answer", async (_, interrupt, message) => {
  const started = await start([{ text: "Half", hold: true }]);
  const chat = new Chat(optionsFor(started.url));
  const sent = chat.sendMessage({ text: "Hi" });
  await eventually(() => expect(shown(chat)[1]).toEqual(["Half"]));
  await interrupt(started);
  await sent;
  expect(chat.error.message).toContain(message);
});

const reworded = (message, text) => ({ ...message, parts: [{ type: "text", text }] });
const first = ["user: 1", "assistant: ", "tool: noon", "assistant: A"];
const second = ["user: 2", "assistant: B"];

test.each([
  ["left alone", (all) => all, [...first, ...second]],
  ["given new ids", (all) => all.map((each, id) => ({ ...each, id: `${id}` })), [...first, ...second]],
  ["cleared", () => [], []],
  ["cut at its end", (all) => all.slice(0, 2), first],
  ["cut at its start", (all) => all.slice(2), second],
  ["without its last answer", (all) => all.slice(0, 3), ["user: 1", "assistant: A", "user: 2"]],
  ["with a message changed", (all) => all.with(0, reworded(all[0], "0")), ["user: 0", "assistant: A", ...second]],
  ["with an answer changed", (all) => all.with(1, reworded(all[1], "Z")), ["user: 1", "assistant: Z", ...second]],
])("the model gets a list that was %s, then and later", async (_, change, expected) => {
  const { url, model } = await start([
    { calls: [{ name: "clock" }] },
    "A",
    "B",
    { calls: [{ name: "clock" }] },
    "C",
    "D",
  ]);
  const chat = new Chat(optionsFor(url));
  await chat.sendMessage({ text: "1" });
  await chat.sendMessage({ text: "2" });
  chat.messages = change(chat.messages);
  await chat.sendMessage({ text: "3" });
  await chat.sendMessage({ text: "4" });
  const sent = linesOf(model.requests.at(-1)).flatMap((line) =>
    line.replace("user: 2,3", "user: 2|user: 3").split("|"),
  );
  expect(sent).toEqual([...expected, "user: 3", "assistant: ", "tool: noon", "assistant: C", "user: 4"]);
});

test("what was redacted does not come back from the client's list", async () => {
  const { url, model, app } = await start(["It is MAPLE", "B", "C"]);
  const chat = new Chat(optionsFor(url));
  await chat.sendMessage({ text: "My code is MAPLE" });
  await app.conversation({ id: "c" }).redact({ text: "MAPLE" });
  await chat.sendMessage({ text: "2" });
  expect(linesOf(model.requests[1])).toEqual(["user: My code is [redacted]", "assistant: It is [redacted]", "user: 2"]);
});

test("a chat that version 0.1 stored goes on in its fork", async () => {
  const { url, model, app } = await start(["Old", { calls: [{ name: "clock" }] }, "A", "B"]);
  const root = app.conversation({ id: "c" });
  await root.send("1", { key: "message:u1" }).result;
  await app.conversation({ id: "fork" }).send("1", { key: "message:u1" }).result;
  await root.update({ metadata: { turnwiseGateway: { version: 1, head: "fork" } } });
  const messages = [reworded({ id: "u1", role: "user" }, "1"), reworded({ id: "a1", role: "assistant" }, "A")];
  await new Chat({ ...optionsFor(url), messages }).sendMessage({ text: "2" });
  expect(linesOf(model.requests.at(-1))).toEqual([...first, "user: 2"]);
});

test.each([
  [true, ["user: 1", "assistant: A", "user: 2"], []],
  [false, ["user: 2"], [expect.stringContaining("lastMessageOnly")]],
])("a client that sends its last message, with lastMessageOnly %s", async (lastMessageOnly, expected, notices) => {
  const { url, model } = await start(["A", "B"], { lastMessageOnly });
  const heard = [];
  const transport = new DefaultChatTransport({
    api: `${url}/api/ai-sdk/chat`,
    headers: { authorization: `Bearer ${token}` },
    prepareSendMessagesRequest: ({ id, messages }) => ({ body: { id, messages: messages.slice(-1) } }),
  });
  const chat = new Chat({ transport, onData: ({ data }) => heard.push(data.message) });
  await chat.sendMessage({ text: "1" });
  await chat.sendMessage({ text: "2" });
  expect([linesOf(model.requests[1]), heard]).toEqual([expected, notices]);
});

test("sending no message continues the last answer", async () => {
  const { url, app } = await start([{ text: "Boil the", finish: "length" }, " water.", "Welcome"]);
  const reasons = [];
  const chat = new Chat({ ...optionsFor(url), onFinish: ({ finishReason }) => reasons.push(finishReason) });
  await chat.sendMessage({ text: "Tea?" });
  await chat.sendMessage();
  await chat.sendMessage({ text: "Thanks" });
  expect(shown(chat)).toEqual([["Tea?"], ["Boil the", " water."], ["Thanks"], ["Welcome"]]);
  expect([reasons, (await app.conversations.list()).items.length]).toEqual([["length", "stop", "stop"], 1]);
});
