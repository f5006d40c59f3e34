import { Chat, useChat } from "@ai-sdk/react";
import { DefaultChatTransport, lastAssistantMessageIsCompleteWithApprovalResponses } from "ai";
import { expect, test } from "vitest";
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
