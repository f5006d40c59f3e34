import { Orchestrator } from "@turnwise/core";
import { defineTool } from "@turnwise/tools";
import type { ModelProvider } from "@turnwise/transcript/provider";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import {
  adapters,
  delta,
  finish,
  nowhere,
  rawServer,
  replying,
  scripted,
  step,
  tools,
  user,
  wires,
} from "./support.ts";

type Name = keyof typeof adapters;
const calling = { reasoning: "Hm.", calls: [{ name: "clock", input: {} }] };
const refusing = (message: string, status = 400) => ({ fault: { status, message } });
const image = (name: string) => ({ type: "image" as const, mediaType: "image/png", data: btoa(name) });

async function setUp(name: Name, script: Parameters<typeof scripted>[1]) {
  const rig = await scripted(name, script, { prices: false });
  return { ...rig, ...chatOn(rig.provider, adapters[name].model) };
}

function chatOn(provider: ModelProvider, model = "m1") {
  const execute = vi.fn(() => "Noon");
  const clock = defineTool({ name: "clock", description: "The time", execute });
  const app = new Orchestrator({ providers: [provider], tools: [clock], maxRetries: 0 });
  onTestFinished(() => app.close());
  return { app, execute, chat: app.conversation({ model: `${provider.id}/${model}` }) };
}

describe.each(Object.keys(wires) as Name[])("%s", (name) => {
  test("runs no call under toolChoice none, even if the server ignores that", async () => {
    const { chat, execute } = await setUp(name, [{ ...calling, text: "A" }]);
    expect(await chat.send("Go", { settings: { toolChoice: "none" } }).text()).toBe("A");
    expect(execute).not.toHaveBeenCalled();
    expect(await chat.events()).toContainEqual(expect.objectContaining({ type: "notice", code: "setting-ignored" }));
  });

  // Ollama has no finish reason for a filter.
  if (name !== "ollama") {
    test("runs no call that a filter cut short", async () => {
      const { chat, execute } = await setUp(name, [{ ...calling, finish: "refusal" }]);
      expect(await chat.send("Go").result).toMatchObject({ reason: "refusal" });
      expect(execute).not.toHaveBeenCalled();
    });
  }

  test("is sent no root union, and no array without items", async () => {
    const { step, server } = await scripted(name, ["A"]);
    const properties = { items: { type: "array" }, mode: { default: { type: "array" } } };
    const inputSchema = { properties, oneOf: [{ properties: { id: { type: "string" } } }] };
    await step({ tools: [{ name: "a", description: "", inputSchema }] });
    const sent = JSON.stringify(server.requests[0]?.raw.body);
    expect(sent).toContain('{"id":{},"items":{"type":"array","items":{}},"mode":{"default":{"type":"array"}}}');
    expect(sent).not.toContain('"oneOf":');
  });
});

test.each<[Name, string, RegExp]>([
  ["anthropic", "messages.1.content.0: Invalid `signature` in `thinking` block", /"signature"/],
  ["openai", "The encrypted content for item rs_1 could not be verified.", /"encrypted_content"/],
  ["google", "Corrupted thought signature.", /"thoughtSignature":"(?!skip_)/],
])("%s is asked again without the reasoning that it refuses", async (name, message, signed) => {
  const { chat, server, execute } = await setUp(name, [calling, refusing(message), "Noon."]);
  expect(await chat.send("Go").text()).toBe("Noon.");
  expect(server.requests.map(({ raw }) => signed.test(JSON.stringify(raw.body)))).toEqual([false, true, false]);
  expect(execute).toHaveBeenCalledOnce();
});

test("a gateway that takes calls only along with tools is told of them in words", async () => {
  const refusal = refusing("The toolConfig field must be defined when using toolUse and toolResult content blocks.");
  const { chat, body } = await setUp("chat", [{ calls: calling.calls }, "Noon.", refusal, "Yes."]);
  await chat.send("Go").text();
  expect(await chat.send("Sure?", { tools: [] }).text()).toBe("Yes.");
  expect(JSON.stringify(body())).not.toContain("tool_call");
  expect(body().messages[0].content).toMatch(/You called clock with \{\}.*\nNoon$/);
});

test.each([
  [404, "No endpoints found that support image input"],
  [400, "Qwen/Qwen3-8B is not a multimodal model"],
  [500, "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj"],
  [400, "Model does not support images. Please use a model that does."],
  [400, "Could not process image"],
  [400, "messages.0.content.0.image.source.base64: image exceeds 5 MB maximum"],
])("a refused image (%i %s) is left out with a notice, and spoils no later one", async (status, message) => {
  const refusal = refusing(message, status);
  const { chat, server } = await setUp("chat", [refusal, "A", "B"]);
  expect([await chat.send([image("bad")]).text(), await chat.send([image("good")]).text()]).toEqual(["A", "B"]);
  expect(server.requests.map(({ images }) => images)).toEqual([1, 0, 1]);
  expect(JSON.stringify(server.requests[2]?.messages)).toContain(btoa("good"));
  expect(await chat.events()).toContainEqual(expect.objectContaining({ type: "notice", code: "media-unsupported" }));
});

test.each([
  [400, "library/smollm2:latest does not support tools"],
  [404, "No endpoints found that support tool use."],
  [400, "`tool calling` is not supported with this model"],
  [400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'],
  [500, "tools param requires --jinja flag"],
])("a model that refuses tools (%i %s) answers without them, unless a call is forced", async (status, message) => {
  const refusal = refusing(message, status);
  const { chat, body } = await setUp("chat", [{ calls: calling.calls }, "Noon.", refusal, "Yes.", refusal]);
  await chat.send("Go").text();
  expect(await chat.send("Sure?").text()).toBe("Yes.");
  expect(body().tools).toBeUndefined();
  expect(body().messages[0].content).toMatch(/You called clock with \{\}.*\nNoon$/);
  expect(await chat.events()).toContainEqual(expect.objectContaining({ type: "notice", code: "tools-unsupported" }));
  expect((await chat.send("Go", { settings: { toolChoice: "required" } }).result).error?.code).toBe("tools-refused");
});

test("a refusal that nothing left out can answer fails at once", async () => {
  const { chat, server } = await setUp("chat", () => refusing("Could not process image"));
  expect((await chat.send("Go").result).error?.code).toBe("media-refused");
  expect(server.requests).toHaveLength(1);
});

test("anthropic is shown the image of a failed call", async () => {
  const { step, server } = await scripted("anthropic", ["A"]);
  const result = { role: "tool" as const, callId: "a", name: "f", text: "No", isError: true };
  const said = { role: "assistant" as const, text: "", calls: [{ id: "a", name: "f", input: {} }] };
  await step({ messages: [user("Go"), said, { ...result, attachments: [image("a")] }] });
  expect(server.requests[0]?.images).toBe(1);
});

test.each([
  [403, {}, { message: "The model requires moderation, and your input was flagged" }, "bad-request"],
  [402, { "retry-after": "2" }, { message: "In-flight budget" }, "rate-limited"],
  [400, {}, { code: "tool_use_failed", message: "Failed to call a function." }, "server-error"],
  [400, {}, { message: "Range of input length should be [1, 30720]" }, "context-overflow"],
])("status %i with %j and %j is %s", async (status, headers, error, code) => {
  const { step } = await scripted("chat", [{ fault: { status, headers, body: { error } } }]);
  await expect(step()).rejects.toMatchObject({ code });
});

test.each([
  "This model's maximum context length is 4096 tokens. However, you requested 5000 tokens.",
  "request (5000 tokens) exceeds the available context size (4096 tokens), try increasing it",
  "Cannot truncate prompt with n_keep (5000) >= n_ctx: 4096",
])("a server's window is learned from: %s", async (message) => {
  const { step, provider } = await scripted("chat", [refusing(message)]);
  await expect(step()).rejects.toMatchObject({ code: "context-overflow" });
  expect(await provider.contextTokens?.("m1")).toBe(4096);
});

test("a history many times an unknown window is summarized, by a model that thinks past its limit", async () => {
  const { app, chat, server } = await setUp("chat", () => "x ".repeat(2000));
  for (let turn = 0; turn < 20; turn++) await chat.send("Go on").text();
  server.script(({ raw, instructions }) => {
    if (JSON.stringify(raw.body).length > 12_000) return refusing("prompt is too long");
    if (!instructions.startsWith("Summarize")) return "Fine.";
    return raw.body.max_tokens ? { reasoning: "Hm.", finish: "length" } : "They talked.";
  });
  expect(await app.conversation({ id: chat.id }).send("And?").text()).toBe("Fine.");
  expect(server.requests.at(-1)?.messages[0]).toMatchObject({ parts: [{ text: expect.stringContaining("talked") }] });
});

test("vLLM gets its reasoning back in the field that it came in", async () => {
  const called = delta({ tool_calls: [{ index: 0, id: "a", function: { name: "f" } }] });
  const first = wires.chat.create(nowhere, { fetch: replying([delta({ reasoning: "Hm." }), called, finish()]) });
  const vendor = { provider: "chat", model: "m1", data: (await step(first)).vendor };
  const { step: again, body } = await scripted("chat", ["A"]);
  const calls = [{ id: "a", name: "f", input: {} }];
  const result = { role: "tool" as const, callId: "a", name: "f", text: "", isError: false };
  await again({ messages: [user("Go"), { role: "assistant", text: "", reasoning: "Hm.", calls, vendor }, result] });
  expect([body().messages[1].reasoning, body().messages[1].reasoning_content]).toEqual(["Hm.", undefined]);
});

test.each([
  [["Two and two.\n</th", "ink>\n\nFour."], "Two and two.", "Four."],
  [["Two and two.</think>Four."], "Two and two.", "Four."],
  [["End it with </think> there."], "", "End it with </think> there."],
  [["See:\n```\n</think>\n```"], "", "See:\n```\n</think>\n```"],
  [['{"a":"So.</think>"}'], "", '{"a":"So.</think>"}'],
])("%j, which opens no think tag, has the reasoning %j", async (pieces, reasoning, text) => {
  const { app, chat } = await setUp("chat", () => ({ text: pieces }));
  const result = await chat.send("Go").result;
  expect([result.reasoning ?? "", result.text]).toEqual([reasoning, text]);
  expect((await app.models.chat("chat/m1", "Go")).text).toBe(text);
});

test("ollama embeds all of a text that is too long for its model", async () => {
  const { url } = await rawServer((response, _request, body) => {
    const { input, truncate } = JSON.parse(body) as { input: string[]; truncate?: boolean };
    if (truncate === false && input.some(({ length }) => length > 120)) {
      return response.writeHead(400).end('{"error":"the input length exceeds the context length"}');
    }
    return response.end(JSON.stringify({ embeddings: input.map((text) => (text[0] === "a" ? [1, 0] : [0, 1])) }));
  });
  const texts = ["b", "a".repeat(100) + "b".repeat(100), "a"];
  const half = expect.closeTo(Math.SQRT1_2);
  expect((await wires.ollama.create(url).embed?.({ model: "m1", texts }))?.vectors).toEqual([
    [0, 1],
    [half, half],
    [1, 0],
  ]);
});

test.each<[Name, string]>([
  ["anthropic", "tools.1.custom.input_schema: JSON schema is invalid."],
  ["google", "GenerateContentRequest.tools[0].function_declarations[1].parameters: not valid"],
])("%s's refusal of a schema names the tool", async (name, message) => {
  const { step } = await scripted(name, [refusing(message)]);
  await expect(step({ tools })).rejects.toMatchObject({ remedy: expect.stringContaining('"get_time"') });
});
