import type { Part } from "@turnwise/transcript";
import type { Message, ModelRequest } from "@turnwise/transcript/provider";
import { describe, expect, test } from "vitest";
import { adapters, delta, finish, nowhere, replying, scripted, step, tools, user, wires } from "./support.ts";

type Name = keyof typeof adapters;
const names = Object.keys(wires) as Name[];
const call = { id: "abc123XYZ", name: "get_weather", input: { city: "Oslo" } };
const result: Message = { role: "tool", callId: call.id, name: call.name, text: "Mild", isError: false };
const output = { type: "object", properties: { a: { type: "string" } }, required: ["a"], additionalProperties: false };
const loose = { type: "object", additionalProperties: { type: "number" } };
const file = (mediaType: string, text: string): Part => ({ type: "file", name: "a", mediaType, data: btoa(text) });
const inWords = expect.stringContaining("JSON that fits this schema");
const cached = { cache_control: { type: "ephemeral" } };

/** Compares like `toMatchObject`, where `undefined` means that the field is absent. */
function pick(actual: unknown, shape: unknown): unknown {
  if (Array.isArray(shape) && Array.isArray(actual)) return actual.map((entry, index) => pick(entry, shape[index]));
  if (shape?.constructor !== Object || actual?.constructor !== Object) return actual;
  return Object.fromEntries(Object.entries(shape).map(([key, part]) => [key, pick(Reflect.get(actual, key), part)]));
}

test.each<[Name, string, Partial<ModelRequest>, object, string[]?]>([
  [
    "chat",
    "sends no more than was asked",
    {},
    { stream_options: { include_usage: true }, tools: undefined, tool_choice: undefined, max_tokens: undefined },
  ],
  [
    "chat",
    "sends settings",
    { settings: { temperature: 0, maxOutputTokens: 9, effort: "low" } },
    { temperature: 0, max_tokens: 9, reasoning_effort: "low" },
  ],
  [
    "chat",
    "names a tool by offering it alone",
    { tools, settings: { toolChoice: { name: "get_time" } } },
    { tool_choice: "required", tools: [{ function: { name: "get_time", parameters: { properties: {} } } }] },
  ],
  ["chat", "asks for a format", { output }, { response_format: { json_schema: { schema: output, strict: true } } }],
  [
    "chat",
    "asks in words when tools are on offer",
    { output, tools },
    { response_format: undefined, messages: [{ content: inWords }, {}] },
  ],
  ["chat", "says that it has no modes", { settings: { mode: "plan" } }, {}, ["setting-ignored"]],
  [
    "groq",
    "uses its name for the limit",
    { settings: { maxOutputTokens: 9 } },
    { max_completion_tokens: 9, max_tokens: undefined },
  ],
  ["mistral", "leaves out stream_options", {}, { stream_options: undefined }],
  [
    "openrouter",
    "nests the effort",
    { settings: { effort: "high" } },
    { reasoning: { effort: "high" }, reasoning_effort: undefined },
  ],
  ["deepseek", "switches thinking off", { settings: { effort: "none" } }, { thinking: { type: "disabled" } }],
  [
    "openai",
    "stores nothing",
    { tools },
    { store: false, include: ["reasoning.encrypted_content"], tools: [{ strict: false }, {}] },
  ],
  [
    "openai",
    "drops temperature while reasoning",
    { settings: { effort: "low", temperature: 0 } },
    { reasoning: { effort: "low", summary: "auto" }, temperature: undefined },
    ["setting-ignored"],
  ],
  [
    "openai",
    "drops effort for a model that does not reason",
    { model: "gpt-4.1", settings: { effort: "low", temperature: 0 } },
    { reasoning: undefined, include: undefined, temperature: 0 },
    ["setting-ignored"],
  ],
  [
    "openai",
    "is strict only where the schema allows",
    { output: loose },
    { text: { format: { schema: loose, strict: false } } },
  ],
  [
    "anthropic",
    "caches the instructions and the history",
    { instructions: "Be brief." },
    { system: [cached], messages: [{ content: [cached] }] },
  ],
  [
    "anthropic",
    "lets stale thinking be dropped",
    { settings: { effort: "high" } },
    {
      thinking: { type: "adaptive", block_binding: { prefix_mismatch_behavior: "drop_block" } },
      output_config: { effort: "high" },
    },
  ],
  [
    "anthropic",
    "sends nothing that the newest models refuse",
    { tools, settings: { effort: "none", temperature: 0, toolChoice: "required" } },
    {
      thinking: { type: "adaptive" },
      output_config: { effort: "low" },
      temperature: undefined,
      tool_choice: { type: "auto" },
    },
    Array(3).fill("setting-ignored"),
  ],
  [
    "anthropic",
    "gives an older model a budget",
    { model: "claude-haiku-4-5-20251001", settings: { effort: "high", maxOutputTokens: 4_000 } },
    { thinking: { type: "enabled", budget_tokens: 2_000 }, max_tokens: 4_000 },
  ],
  [
    "anthropic",
    "does not take a date for a version",
    { model: "claude-opus-4-20250514", settings: { temperature: 0 } },
    { temperature: 0, max_tokens: 32_000, thinking: undefined },
  ],
  [
    "anthropic",
    "forces a tool where it can",
    { model: "claude-opus-4-6", tools, settings: { toolChoice: { name: "get_time" } } },
    { tool_choice: { type: "tool", name: "get_time" } },
  ],
  [
    "anthropic",
    "has no budget in another model's tool loop",
    {
      model: "claude-haiku-4-5",
      settings: { effort: "low" },
      messages: [user("Hi"), { role: "assistant", text: "", calls: [call] }, result],
    },
    { thinking: undefined },
  ],
  [
    "anthropic",
    "asks for a format",
    { output },
    { output_config: { format: { type: "json_schema", schema: output } } },
  ],
  [
    "anthropic",
    "asks in words for a schema that it would refuse",
    { output: loose },
    { output_config: undefined, system: [{ text: inWords }] },
  ],
  [
    "anthropic",
    "keeps a union out of a tool's root",
    { tools: [{ name: "a", description: "", inputSchema: { anyOf: [output] } }] },
    { tools: [{ input_schema: { type: "object", anyOf: undefined } }] },
  ],
  [
    "google",
    "sends schemas as JSON Schema",
    { tools: [{ name: "a", description: "", inputSchema: { ...output, $schema: "x" } }] },
    { tools: [{ functionDeclarations: [{ parametersJsonSchema: { ...output, $schema: undefined } }] }] },
  ],
  [
    "google",
    "sends settings",
    { output, tools, settings: { effort: "low", toolChoice: { name: "get_time" } } },
    {
      generationConfig: { thinkingConfig: { thinkingLevel: "LOW" }, responseJsonSchema: output },
      toolConfig: { functionCallingConfig: { mode: "ANY", allowedFunctionNames: ["get_time"] } },
    },
  ],
  [
    "google",
    "treats 2.5 in its own way",
    { model: "gemini-2.5-flash", output, tools, settings: { effort: "none" } },
    {
      generationConfig: { thinkingConfig: { thinkingBudget: 0 }, responseJsonSchema: undefined },
      systemInstruction: { parts: [{ text: inWords }] },
    },
  ],
  [
    "ollama",
    "sets the window and forbids cutting",
    { settings: { effort: "low", maxOutputTokens: 9 } },
    { options: { num_ctx: 32_768, num_predict: 9 }, truncate: false, think: "low" },
  ],
  ["ollama", "asks for a format", { output }, { format: output }],
  [
    "ollama",
    "warns of a prompt that will not fit",
    { messages: [user("word ".repeat(30_000))] },
    {},
    ["prompt-too-long"],
  ],
])("%s %s", async (name, _, request, shape, notices = []) => {
  const { step, body } = await scripted(name, ["A"]);
  expect((await step(request)).notices).toEqual(notices);
  expect(pick(body(), shape)).toEqual(shape);
});

test("anthropic names the beta that its request needs", async () => {
  const { step, server } = await scripted("anthropic", ["A", "B"]);
  await step();
  await step({ model: "claude-haiku-4-5" });
  expect(server.requests.map(({ raw }) => raw.headers["anthropic-beta"])).toEqual([
    "thinking-binding-controls-2026-08-01",
    undefined,
  ]);
});

describe.each(names)("%s", (name) => {
  test("passes vendor options through", async () => {
    const { step, body } = await scripted(name, ["A"], { vendorOptions: { options: { seed: 7 } } });
    await step();
    expect(body().options).toEqual(name === "ollama" ? { seed: 7, num_ctx: 32_768 } : { seed: 7 });
  });

  test("mends half an emoji, and nothing else", async () => {
    const { step, server } = await scripted(name, ["A"]);
    await step({ messages: [user("😀 \ud83d \\ud83d")] });
    expect(server.requests[0]?.prompt).toBe("😀 \ufffd \\ud83d");
  });

  test("reports a file that no model reads", async () => {
    const { step, server } = await scripted(name, ["A"]);
    const parts = [file("application/zip", "PK")];
    expect((await step({ messages: [{ role: "user", parts }] })).notices).toEqual(["media-unsupported"]);
    expect(server.requests[0]?.prompt).toMatch(/\[a \(application\/zip\) was left out/);
  });

  test("gives an agent's or an import's calls legal ids and names", async () => {
    const { step, server } = await scripted(name, ["A"]);
    const [id, label] = [`call|${"x".repeat(80)}`, "7 files/read.all"];
    const said: Message = { role: "assistant", text: "", calls: [{ id, name: label, input: "not an object" }] };
    await step({ tools, messages: [said, { ...result, callId: id, name: label }] });
    const [, assistant, tool] = server.requests[0]?.messages ?? [];
    const callId = tool?.role === "tool" ? tool.callId : "";
    expect(callId).toMatch(/^[A-Za-z0-9]{9}$/);
    expect(assistant).toMatchObject({ calls: [{ id: callId, name: "_7_files_read_all", input: {} }] });
  });

  test("shows the model a tool's image", async () => {
    const { step, server } = await scripted(name, ["A"]);
    const attachments = [{ type: "image" as const, mediaType: "image/png", data: btoa("png") }];
    await step({
      tools,
      messages: [user("Hi"), { role: "assistant", text: "", calls: [call] }, { ...result, attachments }],
    });
    expect(server.requests[0]?.images).toBe(1);
  });

  test.each(name === "ollama" ? (["length"] as const) : (["length", "refusal"] as const))(
    "reports %s",
    async (finish) => {
      const { step } = await scripted(name, [{ text: "A", finish }]);
      expect((await step()).reason).toBe(finish);
    },
  );
});

test.each(["openai", "anthropic", "google", "openrouter"] as const)("%s sends a PDF as a file", async (name) => {
  const { step, server } = await scripted(name, ["A"]);
  await step({ messages: [{ role: "user", parts: [file("application/pdf", "%PDF")] }] });
  expect(server.requests[0]?.messages).toMatchObject([{ parts: [{ type: "file", data: btoa("%PDF") }] }]);
});

describe("reasoning goes back", () => {
  test.each<[Name, RegExp]>([
    ["openai", /"encrypted_content"/],
    ["anthropic", /"signature"/],
    ["google", /"thoughtSignature":"(?!skip_)/],
    ["chat", /"reasoning_content"/],
  ])("to %s, only for the provider and model that made it", async (name, signed) => {
    const { step, body, provider, server } = await scripted(name, () => ({
      reasoning: "Hm.",
      text: "Looking.",
      calls: [call],
    }));
    const data = JSON.parse(JSON.stringify((await step({ tools })).vendor));
    const own = { provider: provider.id, model: adapters[name].model, data };
    const found: boolean[] = [];
    for (const vendor of [own, { ...own, model: "other" }, { ...own, provider: "other" }]) {
      const said: Message = { role: "assistant", text: "Looking.", reasoning: "Hm.", calls: [call], vendor };
      await step({ tools, messages: [user("Hi"), said, result] });
      found.push(signed.test(JSON.stringify(body())));
    }
    expect(found).toEqual([true, false, false]);
    expect(server.rejections).toEqual([]);
  });

  test.each([
    ["deepseek", ""],
    ["groq", undefined],
    ["mistral", undefined],
  ] as const)("to %s as %j", async (name, sent) => {
    const { step, body } = await scripted(name, ["A"]);
    const vendor = { provider: "chat", model: adapters[name].model, data: { version: 1, echo: true } };
    await step({ tools, messages: [user("Hi"), { role: "assistant", text: "", calls: [call], vendor }, result] });
    expect(body().messages[1].reasoning_content).toBe(sent);
  });

  test("to Mistral as the blocks that it came in", async () => {
    const thinking = { type: "thinking", thinking: [{ type: "text", text: "Hm." }] };
    const first = await step(
      wires.chat.create(nowhere, { fetch: replying([delta({ content: [thinking] }), finish()]) }),
    );
    const second = await scripted("chat", ["B"]);
    const vendor = { provider: "chat", model: "m1", data: first.vendor };
    await second.step({
      messages: [user("Hi"), { role: "assistant", text: "A", reasoning: "Hm.", calls: [], vendor }, user("And?")],
    });
    expect(second.body().messages[1].content).toEqual([thinking, { type: "text", text: "A" }]);
  });

  test("to OpenRouter and Gemini's compatible route in their own fields", async () => {
    const extra_content = { google: { thought_signature: "S" } };
    const detail = (fields: object) => delta({ reasoning_details: [{ type: "reasoning.text", index: 0, ...fields }] });
    const called = delta({ tool_calls: [{ index: 0, id: "a", function: { name: call.name }, extra_content }] });
    const reads = [detail({ text: "H" }), detail({ text: "m" }), detail({ signature: "S" }), called, finish()];
    const { vendor: data } = await step(wires.chat.create(nowhere, { fetch: replying(reads) }));

    const second = await scripted("chat", ["A"]);
    const vendor = { provider: "chat", model: "m1", data };
    await second.step({ messages: [user("Hi"), { role: "assistant", text: "", calls: [call], vendor }, result] });
    expect(second.body().messages[1]).toMatchObject({
      reasoning_details: [{ text: "Hm", signature: "S" }],
      tool_calls: [{ extra_content }],
    });
  });
});

test.each<[Name, boolean]>([
  ["ollama", true],
  ["lmstudio", true],
  ["chat", false],
  ["openai", false],
])("%s takes a call written as text for a call: %s", async (name, recovers) => {
  const text = JSON.stringify({ name: call.name, arguments: call.input });
  const { step } = await scripted(name, [text]);
  const recovered = { text: "", calls: [{ name: call.name, input: call.input }], notices: ["call-recovered"] };
  expect(await step({ tools })).toMatchObject(recovers ? recovered : { text, calls: [] });
});
