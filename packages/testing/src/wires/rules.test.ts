import { afterAll, expect, test } from "vitest";
import { scriptedServer } from "../server/server.ts";

const server = await scriptedServer(() => "Fine.", { models: [{ id: "plain", capabilities: ["completion"] }] });
afterAll(() => server.close());

type Request = [path: string, body: object];
const chat = (messages: object[], model = "m1"): Request => ["/v1/chat/completions", { model, messages }];
const responses = (...input: object[]): Request => ["/v1/responses", { model: "m1", store: false, input }];
const anthropic = (...messages: object[]): Request => ["/v1/messages", { model: "m1", max_tokens: 9, messages }];
const gemini = (contents: object[], model = "gemini-3-pro", tools?: object[]): Request => [
  `/v1beta/models/${model}:generateContent`,
  { contents, tools },
];
const ollama = (body: object): Request => ["/api/chat", { model: "plain", messages: [], ...body }];

const user = (content: unknown = "Go") => ({ role: "user", content });
const assistant = (content: unknown) => ({ role: "assistant", content });
const calling = (id: string, extra = {}) => ({
  role: "assistant",
  tool_calls: [{ id, function: { name: "f", arguments: "{}" } }],
  ...extra,
});
const tool = (id: string) => ({ role: "tool", tool_call_id: id, content: "ok" });
const call = (call_id: string) => ({ type: "function_call", call_id, name: "f", arguments: "{}" });
const output = (call_id: string) => ({ type: "function_call_output", call_id, output: "ok" });
const use = (id: string) => assistant([{ type: "tool_use", id, name: "f", input: {} }]);
const result = (id: string) => ({ type: "tool_result", tool_use_id: id, content: "ok" });
const said = { role: "user", parts: [{ text: "Go" }] };
const called = (thoughtSignature?: string) => ({
  role: "model",
  parts: [{ functionCall: { name: "f" }, thoughtSignature }],
});
const answered = { role: "user", parts: [{ functionResponse: { name: "f", response: {} } }] };
const nine = "abcDEF123";

const refused: [string, Request, RegExp][] = [
  ["chat: a call without a result", chat([user(), calling("a"), user()]), /must be followed by a tool message/],
  ["chat: a last call without a result", chat([user(), calling("a")]), /must be followed by a tool message/],
  ["chat: two results for a call", chat([user(), calling("a"), tool("a"), tool("a")]), /must answer a preceding call/],
  ["chat: a long id", chat([user(), calling("a".repeat(41)), tool("a".repeat(41))]), /longer than 40/],
  ["chat: an empty list of calls", chat([user(), { ...assistant("Hi"), tool_calls: [] }]), /empty array/],
  ["chat: half an emoji", chat([user("🌍".slice(0, 1))]), /lone surrogate/],
  ["Mistral: another form of id", chat([user(), calling("call_1"), tool("call_1")], "mistral-large"), /nine letters/],
  [
    "Mistral: echoed reasoning",
    chat([user(), calling(nine, { reasoning_content: "x" }), tool(nine)], "codestral"),
    /extra inputs/,
  ],
  [
    "Mistral: a user after a tool",
    chat([user(), calling(nine), tool(nine), user()], "mistral-large"),
    /after role 'tool'/,
  ],
  [
    "DeepSeek: a loop without reasoning",
    chat([user(), calling("a"), tool("a")], "deepseek-reasoner"),
    /reasoning_content/,
  ],
  ["Responses: a call without a result", responses(user(), call("a")), /No tool output/],
  ["Responses: a result without a call", responses(user(), output("a")), /No tool call/],
  ["Responses: a long id", responses(call("a".repeat(65)), output("a".repeat(65))), /longer than 64/],
  [
    "Responses: a bare reasoning id",
    responses({ type: "reasoning", id: "rs_1", summary: [] }, assistant("Hi")),
    /not found/,
  ],
  [
    "Responses: foreign reasoning",
    responses({ type: "reasoning", summary: [], encrypted_content: "x" }, assistant("Hi")),
    /verified/,
  ],
  ["Responses: reasoning without a summary", responses({ type: "reasoning", id: "rs_1" }, assistant("Hi")), /summary/],
  [
    "Responses: reasoning with nothing after it",
    ["/v1/responses", { model: "m1", input: [{ type: "reasoning", summary: [] }, user()] }],
    /following item/,
  ],
  [
    "Responses: a call that lost its reasoning",
    responses({ ...call("a"), id: "fc_1_rs_2" }, output("a")),
    /required 'reasoning'/,
  ],
  ["Anthropic: blank text", anthropic(user(" \n")), /non-whitespace/],
  ["Anthropic: an empty message", anthropic(user(), assistant([]), user()), /must have content/],
  ["Anthropic: a call without a result", anthropic(user(), use("a"), user()), /immediately after/],
  ["Anthropic: a result without a call", anthropic(user([result("a")])), /no tool_use/],
  ["Anthropic: text before a result", anthropic(user(), use("a"), user(), user([result("a")])), /come first/],
  ["Anthropic: a reused id", anthropic(user(), use("a"), user([result("a")]), use("a"), user([result("a")])), /unique/],
  ["Anthropic: an id with a dot", anthropic(user(), use("f.0"), user([result("f.0")])), /only letters/],
  [
    "Anthropic: foreign thinking",
    anthropic(user(), assistant([{ type: "thinking", thinking: "x", signature: "" }]), user()),
    /signature/,
  ],
  ["Gemini: a call without a result", gemini([said, called(), said]), /as many function response/],
  ["Gemini: a call that opens the history", gemini([called(), answered, said]), /after a user turn/],
  ["Gemini: an unsigned call in this turn", gemini([said, called(), answered]), /missing a thought_signature/],
  ["Gemini: a foreign signature", gemini([said, called("AAAA"), answered]), /Corrupted/],
  ["Gemini: no parts", gemini([{ role: "user", parts: [] }]), /must not be empty/],
  [
    "Gemini: JSON Schema in parameters",
    gemini([said], "m1", [{ functionDeclarations: [{ name: "f", parameters: { $schema: "" } }] }]),
    /\$schema/,
  ],
  ["Ollama: arguments as text", ollama({ messages: [calling("a")] }), /must be an object/],
  [
    "Ollama: tools for a model without them",
    ollama({ tools: [{ function: { name: "f" } }] }),
    /does not support tools/,
  ],
  ["Ollama: thinking for a model without it", ollama({ think: true }), /does not support thinking/],
];

const accepted: [string, Request][] = [
  ["chat: a user after a tool", chat([user("🌍 \\ud83c"), calling("a"), tool("a"), user()])],
  ["Mistral: nine letters or digits", chat([user(), calling(nine), tool(nine)], "mistral-large")],
  ["DeepSeek: an earlier turn without reasoning", chat([user(), calling("a"), tool("a"), user()], "deepseek-reasoner")],
  ["Responses: results in another order", responses(user(), call("a"), call("b"), output("b"), output("a"))],
  ["Anthropic: two user messages in a row", anthropic(user(), use("a"), user([result("a")]), user())],
  ["Gemini: the placeholder signature", gemini([said, called("skip_thought_signature_validator"), answered])],
  ["Gemini: an unsigned call in an earlier turn", gemini([said, called(), answered, said])],
  ["Gemini: an unsigned call before Gemini 3", gemini([said, called(), answered], "gemini-2.5-pro")],
];

async function send([path, body]: Request) {
  const response = await fetch(server.url + path, { method: "POST", body: JSON.stringify(body) });
  return [response.status, await response.text()];
}

test.each(refused)("refuses %s", async (_name, request, message) => {
  expect(await send(request)).toEqual([400, expect.stringMatching(message)]);
});

test.each(accepted)("accepts %s", async (_name, request) => {
  expect(await send(request)).toEqual([200, expect.stringContaining("Fine.")]);
});
