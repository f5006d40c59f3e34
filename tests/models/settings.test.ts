/** Each model gets only what it takes, by the catalog or by its service's rules. */
import { anthropic } from "@turnwise/providers/anthropic";
import { openaiCompatible } from "@turnwise/providers/openai";
import { scriptedServer } from "@turnwise/testing";
import type { Message, ModelRequest } from "@turnwise/transcript/provider";
import { describe, expect, onTestFinished, test } from "vitest";
import { type adapters, nowhere, rawServer, replying, scripted, sse, step, tools, wires } from "./support.ts";

type Name = keyof typeof adapters;
const changed = ["setting-ignored"];
const level = (thinkingLevel: string) => ({ generationConfig: { thinkingConfig: { thinkingLevel } } });
const picture: Message = { role: "user", parts: [{ type: "image", mediaType: "image/png", data: "AA==" }] };
const marked = { content: [{ cache_control: { type: "ephemeral" } }] };
const toolOf = (inputSchema: Record<string, unknown>) => [{ name: "a", description: "Does.", inputSchema }];

test.each<[Name, string, Partial<ModelRequest>, object, string[]]>([
  [
    "openai",
    "gpt-6.1-sol",
    { settings: { effort: "none", temperature: 0 } },
    { reasoning: { effort: "low" } },
    [...changed, ...changed],
  ],
  ["openai", "gpt-5.1-2025-11-13", { settings: { effort: "max" } }, { reasoning: { effort: "high" } }, changed],
  [
    "openai",
    "gpt-5.5",
    { settings: { effort: "none", temperature: 0 } },
    { reasoning: { effort: "none" }, temperature: 0 },
    [],
  ],
  ["openai", "gpt-5", { settings: { effort: "none" } }, { reasoning: { effort: "minimal" } }, changed],
  ["openai", "gpt-5-mini-2025-08-07", { settings: { effort: "max" } }, { reasoning: { effort: "high" } }, changed],
  ["openai", "gpt-5-pro", { settings: { effort: "low" } }, { reasoning: { effort: "high" } }, changed],
  ["openai", "o3", { settings: { effort: "minimal" } }, { reasoning: { effort: "low" } }, changed],
  ["openai", "my-deployment", { settings: { effort: "minimal" } }, { reasoning: { effort: "minimal" } }, []],
  ["openai", "gpt-4o", { settings: { maxOutputTokens: 100_000 } }, { max_output_tokens: 16_384 }, changed],
  ["anthropic", "claude-opus-4-6", { settings: { effort: "xhigh" } }, { output_config: { effort: "max" } }, changed],
  [
    "anthropic",
    "us.anthropic.claude-sonnet-4-6-v1:0",
    { settings: { effort: "xhigh" } },
    { output_config: { effort: "max" } },
    changed,
  ],
  ["anthropic", "claude-haiku-4-5", { settings: { temperature: 1.5 } }, { temperature: 1 }, changed],
  ["google", "gemini-3.8-flash", { settings: { effort: "minimal" } }, level("LOW"), changed],
  ["google", "gemini-4-neon", { settings: { effort: "xhigh" } }, level("XHIGH"), []],
  ["google", "gemini-9-unlisted", { settings: { effort: "max" } }, level("HIGH"), [...changed, "model-unlisted"]],
  ["groq", "openai/gpt-oss-120b", { settings: { effort: "none" } }, { reasoning_effort: "low" }, changed],
  [
    "deepseek",
    "deepseek-flash",
    { tools, settings: { toolChoice: "required" } },
    { tool_choice: "required", thinking: { type: "disabled" } },
    changed,
  ],
  ["deepseek", "deepseek-flash", { messages: [picture] }, { messages: [{ content: [{ type: "image_url" }] }] }, []],
  [
    "deepseek",
    "deepseek-v4-pro",
    { messages: [picture] },
    { messages: [{ content: expect.stringContaining("left out") }] },
    ["media-unsupported"],
  ],
  ["openrouter", "anthropic/claude-opus-5", { instructions: "Be brief." }, { messages: [marked, marked] }, []],
  ["openrouter", "openai/gpt-5.5", {}, { messages: [{ content: "Hi" }] }, []],
  ["ollama", "m1", { settings: { effort: "xhigh" } }, { think: "max" }, changed],
  ["ollama", "m1", { settings: { effort: "none" } }, { think: false }, []],
])("%s %s with %j", async (name, model, request, sent, notices) => {
  const { step, body } = await scripted(name, ["A"]);
  expect((await step({ model, ...request })).notices).toEqual(notices);
  expect(body()).toMatchObject(sent);
});

test("a tool's pattern that OpenAI cannot compile is put in words", async () => {
  const { step, body } = await scripted("openai", ["A"]);
  await step({ tools: toolOf({ properties: { to: { pattern: "^(?!a)" }, code: { pattern: "^a" } } }) });
  expect(body().tools[0].parameters.properties).toEqual({
    to: { description: '(pattern: "^(?!a)")' },
    code: { pattern: "^a" },
  });
});

test.each([
  ["gpt-6.1-sol", tools, "", "/v1/responses"],
  ["gpt-5.4-mini", tools, "", "/v1/responses"],
  ["gpt-6.1-sol", [], "", "/v1/chat/completions"],
  ["gpt-5.1", tools, "", "/v1/chat/completions"],
  ["gpt-35-turbo", tools, "", "/v1/chat/completions"],
  ["gpt-6.1-sol", tools, "/deployments/a", "/v1/deployments/a/chat/completions"],
])("OpenAI's dialect picks the API for %s: %#", async (model, tools, root, path) => {
  const server = await scriptedServer(["A"]);
  const provider = openaiCompatible({ id: "azure", dialect: "openai", baseURL: `${server.url}/v1${root}` });
  onTestFinished(() => Promise.all([provider.close?.(), server.close()]).then(() => {}));
  expect((await step(provider, { model, tools, settings: { temperature: 0 } })).text).toBe("A");
  expect(server.requests[0]?.raw.path).toBe(path);
  expect(server.requests[0]?.raw.body.temperature).toBe(model === "gpt-35-turbo" ? 0 : undefined);
});

describe("the catalog", () => {
  test.each<[Name, string, number, number, number]>([
    ["anthropic", "claude-fable-5-2", 1_000, 8, 1_000_000],
    ["anthropic", "claude-fable-5-2[1m]", 1_000, 8, 1_000_000],
    ["anthropic", "claude-haiku-4-5@20251001", 1_000, 1, 200_000],
    ["anthropic", "claude-haiku-5-5", 100_000, 0.1, 1_000_000],
    ["anthropic", "claude-haiku-5-5", 100_001, 0.5, 1_000_000],
    ["openai", "gpt-6.2-sol", 1_000, 2, 272_000],
    ["google", "gemini-4-neon", 1_000, 3, 1_048_576],
  ])("prices %s %s at %i tokens", async (name, model, inputTokens, price, window) => {
    const { step, provider } = await scripted(name, [{ text: "A", usage: { inputTokens, outputTokens: 0 } }]);
    expect((await step({ model })).usage?.costUsd).toBeCloseTo((inputTokens * price) / 1e6, 10);
    expect(await provider.contextTokens?.(model)).toBe(window);
  });

  test("says once that it lacks a model", async () => {
    const { step } = await scripted("anthropic", ["A", "B"]);
    const notices = async () => (await step({ model: "claude-unheard-of" })).notices;
    expect([await notices(), await notices()]).toEqual([["model-unlisted"], []]);
  });

  test("fills in a list of models", async () => {
    const provider = wires.openai.create(nowhere, { fetch: replying(['{"data":[{"id":"gpt-5.1"}]}']) });
    expect(await provider.models()).toEqual([
      { id: "gpt-5.1", contextTokens: 400_000, efforts: ["none", "low", "medium", "high"] },
    ]);
  });
});

test("Anthropic's cache may last an hour, at twice the price of input", async () => {
  const usage = {
    input_tokens: 0,
    cache_creation_input_tokens: 1_000,
    cache_creation: { ephemeral_1h_input_tokens: 1_000 },
  };
  let sent = "";
  const { url } = await rawServer((response, _, body) => {
    sent = body;
    response.end(sse({ type: "message_delta", delta: { stop_reason: "end_turn" }, usage }));
  });
  const result = await step(anthropic({ baseURL: url, apiKey: "test-key", cache: "1h" }), {
    model: "claude-haiku-4-5",
  });
  expect(sent).toContain('"cache_control":{"type":"ephemeral","ttl":"1h"}');
  expect(result.usage?.costUsd).toBeCloseTo(0.002, 10);
});

test.each([
  [403, { code: "model_not_found", message: "Project `a` does not have access to model `b`" }, "unknown-model"],
  [429, { message: "Quota exceeded for metric: free_tier_requests, limit: 0, model: b" }, "quota-exceeded"],
  [429, { message: "Quota exceeded for metric: free_tier_requests, limit: 10, model: b" }, "rate-limited"],
  [413, { code: "rate_limit_exceeded", message: "Request too large on tokens per minute (TPM)" }, "rate-limited"],
])("%i %j is %s", async (status, error, code) => {
  const { step } = await scripted("chat", [{ fault: { status, body: { error } } }]);
  await expect(step()).rejects.toMatchObject({ code });
});

describe("ollama", () => {
  test("gets a tool's schema in the keywords that its server keeps", async () => {
    const { step, body } = await scripted("ollama", ["A"]);
    const node = { type: "object", properties: { next: { $ref: "#/$defs/node" } } };
    const properties = { any: true, kind: { oneOf: [{ const: "a" }] }, list: { $ref: "#/$defs/node" } };
    await step({ tools: toolOf({ properties, $defs: { node }, anyOf: [{ required: ["any"] }] }) });
    expect(body().tools[0].function).toEqual({
      name: "a",
      description: expect.stringMatching(/^Does\.\n\nThe input must also fit/),
      parameters: {
        type: "object",
        properties: {
          any: {},
          kind: { anyOf: [{ enum: ["a"] }] },
          list: { type: "object", properties: { next: { type: "object" } } },
        },
      },
    });
  });

  /** A server with memory for a window of 8,192 tokens. */
  async function small() {
    const windows: number[] = [];
    const { url } = await rawServer((response, request, body) => {
      if (request.url === "/api/show")
        return response.end('{"model_info":{"general.architecture":"a","a.context_length":200000}}');
      const window = JSON.parse(body).options.num_ctx;
      windows.push(window);
      if (window > 8_192) response.writeHead(500).end('{"error":"cudaMalloc failed: out of memory"}');
      else response.end('{"message":{"content":"A"},"done":true}\n');
    });
    return { url, windows };
  }

  test("halves the default window while memory is short, and keeps what worked", async () => {
    const { url, windows } = await small();
    const provider = wires.ollama.create(url);
    expect([(await step(provider)).notices, (await step(provider)).notices]).toEqual([["window-reduced"], []]);
    expect(windows).toEqual([32_768, 16_384, 8_192, 8_192]);
    expect(await provider.contextTokens?.("m1")).toBe(8_192);
  });

  test("does not shrink a window that the host chose", async () => {
    const { url } = await small();
    await expect(step(wires.ollama.create(url, { contextTokens: 16_384 }))).rejects.toThrow("out of memory");
  });

  test.each(["m1:cloud", "m1:120b-cloud"])("gives %s its whole window", async (model) => {
    expect(await wires.ollama.create((await small()).url).contextTokens?.(model)).toBe(200_000);
  });
});
