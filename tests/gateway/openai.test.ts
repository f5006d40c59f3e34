import { governance } from "@turnwise/core/governance";
import { fakeModel } from "@turnwise/testing";
import OpenAI from "openai";
import { expect, test } from "vitest";
import { linesOf, refundCall, start, token, withFallback } from "./setup.ts";

const user = (content) => ({ role: "user", content });
const assistant = (content) => ({ role: "assistant", content });

async function open(script, options) {
  const gateway = await start(script, options);
  const clientFor = (apiKey) => new OpenAI({ baseURL: `${gateway.url}/v1`, apiKey });
  const openai = clientFor(token);
  async function say(messages, client = openai, more = {}) {
    const { data, response } = await client.chat.completions
      .create({ model: "fake", messages, ...more })
      .withResponse();
    return { ...data, text: data.choices[0].message.content, id: response.headers.get("x-turnwise-conversation") };
  }
  return { ...gateway, openai, clientFor, say };
}

test("lists agents as models", async () => {
  const provider = { ...fakeModel([], { id: "box" }), models: async () => [{ id: "acme/m1" }] };
  const { openai, call } = await open([], { app: { providers: [provider] } });
  expect((await openai.models.list()).data.map(({ id }) => id)).toEqual(expect.arrayContaining(["agent"]));
  expect(await openai.models.retrieve("box/acme/m1")).toMatchObject({ id: "box/acme/m1", owned_by: "box" });
  expect((await call("/v1/models/box/acme/m1")).status).toBe(200);
  await expect(openai.models.retrieve("nobody")).rejects.toMatchObject({ status: 404 });
});

test.each(["fake", "agent"])("streams %s's answer, with reasoning and usage", async (model) => {
  const { openai } = await open([{ reasoning: "Hm", text: ["Hel", "lo"], usage: { inputTokens: 7, outputTokens: 2 } }]);
  const stream = openai.chat.completions.stream({
    model,
    messages: [user("Hi")],
    stream_options: { include_usage: true },
  });
  let reasoning = "";
  for await (const chunk of stream) reasoning += chunk.choices[0]?.delta.reasoning_content ?? "";
  expect(reasoning).toBe("Hm");
  expect(await stream.finalChatCompletion()).toMatchObject({
    choices: [{ message: { role: "assistant", content: "Hello" }, finish_reason: "stop" }],
    usage: { prompt_tokens: 7, completion_tokens: 2, total_tokens: 9 },
  });
});

test("a resent history goes on in its conversation, and an edit in a fork", async () => {
  const { say, model } = await open([{ calls: [{ name: "clock" }] }, "Noon.\n", "Yes", "No"]);
  const system = { role: "system", content: "Be brief." };
  const first = await say([system, user("Time?")]);
  const history = [system, user("Time?"), assistant(first.text.trim())];
  expect((await say([...history, user("Sure?")])).id).toBe(first.id);
  expect((await say([...history, user("Really?")])).id).not.toBe(first.id);
  const before = ["user: Time?", "assistant: ", "tool: noon", "assistant: Noon.\n"];
  expect(model.requests.slice(2).map(linesOf)).toEqual([
    [...before, "user: Sure?"],
    [...before, "user: Really?"],
  ]);
  expect(model.requests[0].instructions).toContain("Be brief.");
});

test("a history from elsewhere, or another owner's, starts a conversation of its own", async () => {
  const { say, clientFor, model } = await open(() => "Hello", { owners: true });
  const first = await say([user("Hi")], clientFor("ann"));
  const other = await say([user("Hi"), assistant("Hello"), user("More")], clientFor("bob"));
  expect(other.id).not.toBe(first.id);
  expect(linesOf(model.requests[1])).toEqual(["user: Hi", "assistant: Hello", "user: More"]);
});

test("an approval shows in the stream and is answered through the gateway", async () => {
  const { openai, client, asked, refunds, say, app } = await open([{ calls: [refundCall()] }, "Done", "Welcome"]);
  let text = "";
  for await (const chunk of await openai.chat.completions.create({
    model: "fake",
    messages: [user("Refund")],
    stream: true,
  })) {
    const piece = chunk.choices[0].delta.content ?? "";
    text += piece;
    if (piece.includes("Waiting")) await client.requests.answer((await asked()).id, { decision: "allow" });
  }
  expect([text, refunds]).toEqual(['> Waiting for approval in Turnwise: `refund: {"amount":5}`\n\nDone', [5]]);
  await say([user("Refund"), assistant(text), user("Thanks")]);
  expect((await app.conversations.list()).items).toHaveLength(1);
});

test("leaving is this protocol's Stop", async () => {
  const { openai, ended } = await open([{ text: "Half", hold: true }]);
  const { data, response } = await openai.chat.completions
    .create({ model: "fake", messages: [user("Hi")], stream: true })
    .withResponse();
  for await (const _ of data) break;
  expect((await ended(response.headers.get("x-turnwise-conversation"))).status).toBe("cancelled");
});

test("closing the gateway is an error for the client, and no Stop", async () => {
  const { openai, gateway, model, ended } = await open([{ text: "Half", hold: true }]);
  const { data, response } = await openai.chat.completions
    .create({ model: "fake", messages: [user("Hi")], stream: true })
    .withResponse();
  const reading = async () => {
    for await (const _ of data) gateway.close();
  };
  await expect(reading()).rejects.toMatchObject({ code: "closed" });
  model.release();
  expect((await ended(response.headers.get("x-turnwise-conversation"))).status).toBe("completed");
});

test("governance sees a client's system message and the history that it brings", async () => {
  const email = "ada@example.com";
  const messages = [{ role: "system", content: email }, user(email), assistant(email), user("Go on")];
  const { say, app, model } = await open(["ok"], { app: { plugins: [governance({ pii: "redact" })] } });
  const { id } = await say(messages);
  expect(linesOf(model.requests[0])).toEqual(["user: [redacted email]", "assistant: [redacted email]", "user: Go on"]);
  expect(model.requests[0].instructions + (await app.conversation({ id }).export())).not.toContain(email);

  const strict = await open([], { app: { plugins: [governance({ pii: "block" })] } });
  await expect(strict.say(messages.slice(1))).rejects.toMatchObject({ status: 403, code: "blocked" });
  expect((await strict.app.conversations.list()).items).toEqual([]);
});

test("a failed turn is an error that the client does not retry", async () => {
  const { openai, say, app } = await open(() => ({ fault: "html" }));
  await expect(say([user("Hi")])).rejects.toMatchObject({ status: 502, code: "bad-response" });
  expect((await app.conversations.list()).items).toHaveLength(1);
  await expect(openai.chat.completions.stream({ model: "fake", messages: [user("Hi")] }).done()).rejects.toThrow(
    "Scripted failure",
  );
  await expect(openai.chat.completions.create({ model: "nobody", messages: [user("Hi")] })).rejects.toMatchObject({
    status: 400,
    code: "unknown-model",
  });
});

test("takes a schema and inline images, and fetches none", async () => {
  const { openai, say, model } = await open(['{"cats":2}']);
  const image = (url) => [user([{ type: "image_url", image_url: { url } }])];
  const schema = { type: "object", properties: { cats: { type: "number" } }, required: ["cats"] };
  const response_format = { type: "json_schema", json_schema: { name: "count", schema } };
  const answer = await openai.chat.completions.parse({
    model: "fake",
    messages: image("data:image/png;base64,AAAA"),
    response_format,
  });
  expect([answer.choices[0].message.parsed, model.requests[0].images]).toEqual([{ cats: 2 }, 1]);
  await expect(say(image("https://example.test/a.png"))).rejects.toMatchObject({ status: 400, code: "unsupported" });
});

const looksUpFirst = ({ prompt, messages }) =>
  prompt === "Hi" && messages.at(-1).role === "user" ? { calls: [{ name: "clock" }] } : "Hello!";
const greeted = [user("Hi"), assistant("Hello!"), user("More")];

test.each([
  ["system message", (name) => [[{ role: "system", content: name }], {}]],
  ["user", (name) => [[], { user: name }]],
  ["safety_identifier", (name) => [[], { safety_identifier: name }]],
])("two chats with the same words are told apart by their %s", async (_, as) => {
  const { say, openai } = await open(looksUpFirst);
  const sayAs = (name, messages) => say([...as(name)[0], ...messages], openai, as(name)[1]);
  const ada = await sayAs("ada", [user("Hi")]);
  await sayAs("bob", [user("Hi")]);
  expect((await sayAs("ada", greeted)).id).toBe(ada.id);
});

test.each([false, true])("a history that two chats had joins neither (one deleted: %s)", async (deleted) => {
  const { say, model, client } = await open(looksUpFirst);
  const first = await say([user("Hi")]);
  await say([user("Hi")]);
  if (deleted) await client.conversations.delete(first.id);
  await say(greeted);
  expect(linesOf(model.requests.at(-1))).toEqual(["user: Hi", "assistant: Hello!", "user: More"]);
});

test("a mark that version 0.1 stored is still recognized", async () => {
  const { say, app } = await open(looksUpFirst);
  const chat = app.conversation();
  const turn = chat.send("Hi");
  await turn.result;
  const marks = [{ hash: "wUJKsNm7d65GqZDhM2aVxs", turnId: turn.id }];
  await chat.update({ metadata: { turnwiseGateway: { version: 1, marks } } });
  expect((await say(greeted)).id).toBe(chat.id);
});

test("a list that ends with the answer continues it, and the joined answer is recognized", async () => {
  const { say } = await open([{ text: "Boil the", finish: "length" }, " water.", "Welcome"]);
  const first = await say([user("Tea?")]);
  const rest = await say([user("Tea?"), assistant(first.text)]);
  const next = await say([user("Tea?"), assistant(first.text + rest.text), user("Thanks")]);
  expect([first.choices[0].finish_reason, rest.text, rest.id, next.id]).toEqual([
    "length",
    " water.",
    first.id,
    first.id,
  ]);
});

test("text that a provider abandoned ends a stream in an error, and is not in a whole answer", async () => {
  const cut = { text: ["Wro", "ng"], delayMs: 20, fault: "cut" };
  const replies = [cut, "Right", cut, "Right"];
  const { openai, say } = await open(() => replies.shift(), { app: { plugins: [withFallback] } });
  expect((await say([user("Hi")])).text).toBe("Right");
  const stream = openai.chat.completions.stream({ model: "fake", messages: [user("Hi")] });
  await expect(stream.done()).rejects.toThrow("cannot take it back");
});
