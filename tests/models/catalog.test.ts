import { ollama } from "@turnwise/providers/ollama";
import { scriptedServer } from "@turnwise/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { adapters, nowhere, rawServer, replying, scripted, sse, step, tools, user, wires } from "./support.ts";

const usage = { inputTokens: 1_000, cacheReadTokens: 400, outputTokens: 100, reasoningTokens: 30 };
const json = (body: (url: URL) => unknown) =>
  rawServer((response, request) => response.end(JSON.stringify(body(new URL(request.url ?? "", nowhere)))));

describe("cost", () => {
  test.each(["chat", "openai", "anthropic", "google"] as const)("%s prices each token once", async (name) => {
    const prices = { [wires[name].model]: { input: 10, cacheRead: 1, output: 50 } };
    const { step } = await scripted(name, [{ text: "A", usage }], { prices });
    const costUsd = (600 * 10 + 400 * 1 + 100 * 50) / 1e6;
    expect((await step()).usage).toMatchObject({
      inputTokens: 1_000,
      cacheReadTokens: 400,
      outputTokens: 100,
      costUsd,
    });
  });

  test("comes from the table, which also knows the window", async () => {
    const { step, provider } = await scripted("anthropic", [{ text: "A", usage }]);
    const { usage: priced } = await step({ model: "claude-haiku-4-5-20251001" });
    expect(priced?.costUsd).toBeCloseTo((600 * 1 + 400 * 0.1 + 100 * 5) / 1e6, 10);
    expect(await provider.contextTokens?.("claude-haiku-4-5")).toBe(200_000);
  });

  test.each(["openai", "anthropic", "google"] as const)("is known for the default model of %s", async (name) => {
    const { step } = await scripted(name, [{ text: "A", usage }]);
    expect((await step({ model: undefined })).usage?.costUsd).toBeGreaterThan(0);
  });

  test("of a compatible service is found by its address", async () => {
    const fetch = replying([
      sse({ choices: [{ finish_reason: "stop" }], usage: { prompt_tokens: 9, completion_tokens: 9 } }),
    ]);
    const costAt = async (url: string) =>
      (await step(wires.chat.create(url, { fetch }), { model: "deepseek-chat" })).usage?.costUsd;
    expect(await costAt("https://api.deepseek.com")).toBeGreaterThan(0);
    expect(await costAt("https://model.invalid")).toBeUndefined();
  });

  test.each([
    ["a local model", "chat", "gpt-5.5", undefined],
    ["a model that is not listed", "anthropic", "claude-unheard-of", undefined],
    ["prices: false", "openai", "gpt-5.5", false],
  ] as const)("is absent for %s", async (_, name, model, prices) => {
    const { step } = await scripted(name, [{ text: "A", usage }], { prices });
    expect((await step({ model })).usage).not.toHaveProperty("costUsd");
  });
});

describe("models", () => {
  test.each(Object.keys(wires) as (keyof typeof wires)[])("%s lists them", async (name) => {
    const { provider } = await scripted(name, []);
    expect(await provider.models()).toContainEqual(expect.objectContaining({ id: "m1" }));
    expect(await provider.status()).toEqual({ available: true });
  });

  test.each(["openai", "anthropic", "google"] as const)("%s with no key says which variable to set", async (name) => {
    const { provider, server } = await scripted(name, [], { apiKey: undefined });
    expect(await provider.status()).toMatchObject({
      available: false,
      signedIn: false,
      detail: expect.stringMatching(/set \w+_API_KEY/),
    });
    expect(server.sideRequests).toEqual([]);
  });

  test.each([
    ["anthropic", "after_id", (id: string) => ({ data: [{ id }], has_more: true, last_id: id })],
    [
      "google",
      "pageToken",
      (id: string) => ({
        models: [{ name: `models/${id}`, supportedGenerationMethods: ["generateContent"] }],
        nextPageToken: id,
      }),
    ],
  ] as const)("%s follows pages, and stops at one that repeats", async (name, cursor, page) => {
    const { url } = await json(({ searchParams }) => page(searchParams.has(cursor) ? "second" : "first"));
    expect((await wires[name].create(url).models()).map(({ id }) => id)).toEqual(["first", "second"]);
  });

  test("a compatible server with several must be told which", async () => {
    const { url } = await json(() => ({ data: [{ id: "a", max_model_len: 4_096 }, { id: "b" }] }));
    const provider = wires.chat.create(url);
    const failure = { code: "unknown-model", message: expect.stringContaining("a, b") };
    await expect(step(provider, { model: undefined })).rejects.toMatchObject(failure);
    expect(await provider.contextTokens?.("a")).toBe(4_096);
  });

  test("LM Studio's window is that of the loaded model", async () => {
    const data = [
      { id: "a", state: "not-loaded" },
      { id: "b", type: "llm", state: "loaded", loaded_context_length: 4_096 },
    ];
    const { url } = await json(({ pathname }) => pathname === "/api/v0/models" && { data });
    const provider = adapters.lmstudio.create(url);
    expect([await provider.contextTokens?.(undefined), await provider.contextTokens?.("a")]).toEqual([
      4_096,
      undefined,
    ]);
  });
});

describe("embeddings", () => {
  test.each(["chat", "openai", "google", "ollama"] as const)("%s keeps their order across batches", async (name) => {
    const { provider } = await scripted(name, []);
    const texts = Array.from({ length: 300 }, (_, index) => (index === 280 ? "needle" : "hay"));
    const all = await provider.embed?.({ model: "m1", texts });
    const [hay, needle] = (await provider.embed?.({ model: "m1", texts: ["hay", "needle"] }))?.vectors ?? [];
    expect(hay).not.toEqual(needle);
    expect(all?.vectors).toEqual(texts.map((text) => (text === "hay" ? hay : needle)));
  });

  test("are put in order by their index, and counted", async () => {
    const { url } = await json(() => ({
      data: [
        { index: 1, embedding: [2] },
        { index: 0, embedding: [1] },
      ],
    }));
    const provider = wires.chat.create(url);
    expect(await provider.embed?.({ model: "m1", texts: ["a", "b"] })).toEqual({ vectors: [[1], [2]] });
    await expect(provider.embed?.({ model: "m1", texts: ["a"] })).rejects.toMatchObject({ code: "bad-response" });
  });
});

describe("ollama", () => {
  test("sends a plain model no tools, thinking or images, and says so", async () => {
    const server = await scriptedServer(["A"], {
      models: [{ id: "m1", contextTokens: 2_048, capabilities: ["completion"] }],
    });
    onTestFinished(() => server.close());
    const provider = wires.ollama.create(server.url);
    const messages = [
      user("Hi"),
      { role: "assistant", text: "", calls: [{ id: "a", name: "get_time", input: {} }] },
      { role: "tool", callId: "a", name: "get_time", text: "Noon", isError: false },
      { role: "user", parts: [{ type: "image", mediaType: "image/png", data: "AA==" }] },
    ] as never;
    const { notices } = await step(provider, { tools, messages, settings: { effort: "high" } });
    expect(notices).toEqual(["tools-unsupported", "media-unsupported", "setting-ignored"]);
    expect(server.requests).toMatchObject([{ tools: [], images: 0, prompt: expect.stringContaining("Noon") }]);
    expect(await provider.contextTokens?.("m1")).toBe(2_048);
    await expect(step(provider, { tools, settings: { toolChoice: "required" } })).rejects.toMatchObject({
      code: "unsupported",
    });
  });

  const fetching = '{"status":"pulling a","completed":5,"total":9}\n';
  const pulling = (reads: string[]) => ollama({ baseURL: nowhere, fetch: replying(reads) });

  test("pulls with progress", async () => {
    const seen: unknown[] = [];
    await pulling([fetching, '{"status":"success"}\n']).pull("m1", { onProgress: (progress) => seen.push(progress) });
    expect(seen).toEqual([{ status: "pulling a", completedBytes: 5, totalBytes: 9 }, { status: "success" }]);
  });

  test.each([
    ["", "stopped before its end"],
    ['{"error":"no space left on device"}\n', "no space left"],
  ])("fails a pull that ends with %j", async (ending, words) => {
    await expect(pulling([fetching, ending]).pull("m1")).rejects.toThrow(words);
  });
});
