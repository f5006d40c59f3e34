/** Replies that are refused, discarded, paused or cut off by a crash, and those that hold a file. */
import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { memoryStore, Orchestrator, type OrchestratorOptions } from "@turnwise/core";
import { fromAISDK } from "@turnwise/providers/ai-sdk";
import { defineTool } from "@turnwise/tools";
import type { Settings } from "@turnwise/transcript";
import type { ModelProvider } from "@turnwise/transcript/provider";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { searches } from "./searches.ts";
import { delta, finish, rawServer, sse, wires } from "./support.ts";

const prices = Object.fromEntries(
  ["m1", "claude-sonnet-4-5", "gpt-5.5", "gemini-3.8-flash"].map((model) => [model, { input: 1e6, output: 0 }]),
);
const native = (name: keyof typeof wires) => (url: string) => wires[name].create(url, { model: "m1", prices });
const apiKey = "test-key";
const bridged = {
  anthropic: (baseURL: string) => fromAISDK(createAnthropic({ apiKey, baseURL })("claude-sonnet-4-5"), { prices }),
  openai: (baseURL: string) => fromAISDK(createOpenAI({ apiKey, baseURL })("gpt-5.5"), { prices }),
  google: (baseURL: string) => fromAISDK(createGoogleGenerativeAI({ apiKey, baseURL })("gemini-3.8-flash"), { prices }),
};

type Reply = string | { refusal: string } | { open: string };

/** Gives these replies, and then the last again. */
async function setUp(create: (url: string) => ModelProvider, replies: Reply[], options: OrchestratorOptions = {}) {
  const bodies: ReturnType<typeof JSON.parse>[] = [];
  const { url } = await rawServer((response, request, body) => {
    if (request.url === "/api/show") return response.end('{"capabilities":["tools"]}');
    const reply = replies[bodies.push(JSON.parse(body)) - 1] ?? (replies.at(-1) as Reply);
    if (typeof reply !== "string" && "refusal" in reply)
      return response.writeHead(400).end(JSON.stringify({ error: { message: reply.refusal } }));
    response.setHeader("content-type", "text/event-stream");
    return typeof reply === "string" ? response.end(reply) : response.write(reply.open);
  });
  const execute = vi.fn(() => "Paid.");
  const start = (more: OrchestratorOptions = {}) => {
    const tools = [defineTool({ name: "pay", description: "Pay", execute })];
    const app = new Orchestrator({ providers: [create(url)], tools, maxRetries: 0, ...options, ...more });
    onTestFinished(() => app.close());
    return app;
  };
  const app = start();
  return { app, start, chat: app.conversation(), bodies, execute };
}

const usage = { input_tokens: 5, output_tokens: 2 };
const claudeBegins = (...blocks: object[]) =>
  [
    { type: "message_start", message: { id: "msg_1", usage } },
    ...blocks.flatMap((block, index) => {
      const text = "text" in block && block.text;
      return [
        { type: "content_block_start", index, content_block: text ? { ...block, text: "" } : block },
        ...(text ? [{ type: "content_block_delta", index, delta: { type: "text_delta", text } }] : []),
        { type: "content_block_stop", index },
      ];
    }),
  ]
    .map(sse)
    .join("");
const claude = (stop_reason: string, ...blocks: object[]) =>
  claudeBegins(...blocks) +
  sse({ type: "message_delta", delta: { stop_reason }, usage }) +
  sse({ type: "message_stop" });
const gemini = (finishReason: string, ...parts: object[]) =>
  sse({ candidates: [{ content: { role: "model", parts }, finishReason }], usageMetadata: { promptTokenCount: 5 } });
const said = (text: string) => ({ type: "text", text });
const pay = { type: "tool_use", id: "toolu_1", name: "pay", input: {} };
const search = { type: "server_tool_use", id: "srvtoolu_1", name: "web_search", input: { query: "tides" } };
const found = { type: "web_search_tool_result", tool_use_id: "srvtoolu_1", content: [] };
const hello = delta({ content: "Hello." }) + finish();

describe("a setting that a model refuses", () => {
  test.each<[Settings, string, string]>([
    [{ temperature: 0.2 }, "temperature", "Unsupported value: 'temperature' does not support 0.2 with this model."],
    [{ effort: "none" }, "reasoning_effort", "Unsupported value: 'none' is not supported with the 'm1' model."],
    [{ effort: "low" }, "reasoning_effort", "Unrecognized request argument supplied: reasoning_effort"],
    [{ maxOutputTokens: 9_000 }, "max_tokens", "max_tokens is too large: 9000. This model supports at most 4096."],
    [{ toolChoice: "required" }, "tool_choice", "This model does not support this tool_choice"],
  ])("%j is left out, with a notice", async (settings, field, refusal) => {
    const { chat, bodies } = await setUp(native("chat"), [{ refusal }, hello]);
    expect(await chat.send("Hi", { settings }).text()).toBe("Hello.");
    expect(bodies.map((body) => field in body)).toEqual([true, false]);
    expect(await chat.events()).toContainEqual(expect.objectContaining({ type: "notice", code: "setting-ignored" }));
  });

  test("is left out of a call beside a turn too", async () => {
    const { app } = await setUp(native("chat"), [{ refusal: "Unsupported parameter: 'temperature'" }, hello]);
    expect((await app.models.chat("chat", "Hi", { settings: { temperature: 0 } })).text).toBe("Hello.");
  });

  test.each<[Settings, string, string]>([
    [{ maxOutputTokens: 50 }, "max_tokens", "Unsupported parameter: 'max_tokens'"],
    [{ toolChoice: "none" }, "tool_choice", "Unsupported parameter: 'tool_choice'"],
  ])("%j is a limit, and stays", async (settings, field, refusal) => {
    const { chat, bodies } = await setUp(native("chat"), [{ refusal }]);
    expect((await chat.send("Hi", { settings }).result).error?.code).toBe("bad-request");
    expect(bodies.filter((body) => !(field in body))).toEqual([]);
  });
});

describe("a reply that is not used", () => {
  const call = delta({ tool_calls: [{ index: 0, id: "a", function: { name: "pay", arguments: "{}" } }] });
  const ollama = { message: { tool_calls: [{ function: { name: "pay" } }] }, done: true, done_reason: "novel" };
  const failed = { type: "response.failed", response: { error: { message: "Failed." }, usage } };

  test.each([
    ["discarded by Anthropic", native("anthropic"), claude("schema_enforcement_failed", pay)],
    ["cut off by Anthropic", native("anthropic"), claudeBegins(pay)],
    ["discarded on the bridge", bridged.anthropic, claude("schema_enforcement_failed", said("{"))],
    ["stopped by Gemini", native("google"), gemini("NOVEL", { functionCall: { name: "pay" } })],
    ["failed by OpenAI", native("openai"), sse({ type: "response.output_text.delta", delta: "A" }) + sse(failed)],
    ["stopped by a chat server", native("chat"), call + finish("novel") + sse({ usage: { prompt_tokens: 5 } })],
    ["stopped by Ollama", native("ollama"), `${JSON.stringify({ ...ollama, prompt_eval_count: 5 })}\n`],
  ])("is counted when %s", async (_, create, reply) => {
    const { chat, execute } = await setUp(create, [reply]);
    expect(await chat.send("Pay").result).toMatchObject({ status: "failed", usage: { inputTokens: 5, costUsd: 5 } });
    expect(execute).not.toHaveBeenCalled();
  });

  test("is counted when it is cancelled midway", async () => {
    const { chat } = await setUp(native("anthropic"), [{ open: claudeBegins(said("Once")) }]);
    const turn = chat.send("Tell a story");
    for await (const event of turn) if (event.type === "content.delta") void turn.cancel();
    expect(await turn.result).toMatchObject({ status: "cancelled", usage: { inputTokens: 5, costUsd: 5 } });
  });

  test("is not tried again once it has spent the budget", async () => {
    const { chat, bodies } = await setUp(native("google"), [gemini("MALFORMED_FUNCTION_CALL")], { maxRetries: 5 });
    const { error } = await chat.send("Pay", { budget: { costUsd: 4 } }).result;
    expect([error?.code, bodies.length]).toEqual([expect.stringContaining("budget"), 1]);
  });

  test.each([native("openai"), bridged.openai])("runs no call if OpenAI calls it incomplete (%#)", async (create) => {
    const item = { type: "function_call", id: "fc", call_id: "c", name: "pay", arguments: "{}", status: "completed" };
    const frames = [
      { type: "response.output_item.added", output_index: 0, item },
      { type: "response.output_item.done", output_index: 0, item },
      { type: "response.incomplete", response: { incomplete_details: { reason: "novel" }, usage } },
    ];
    const { chat, execute } = await setUp(create, [frames.map(sse).join("")]);
    expect((await chat.send("Pay", { maxSteps: 1 }).result).reason).toBe("length");
    expect(execute).not.toHaveBeenCalled();
  });
});

describe.each([
  ["anthropic()", native("anthropic"), searches.anthropic.tool],
  ["fromAISDK()", bridged.anthropic, { id: "anthropic.web_search_20250305", name: "web_search" }],
])("a search on %s", (_, create, tool) => {
  const options = { providerOptions: { anthropic: { tools: [tool] } } };
  const answer = claude("end_turn", found, said("Noon."));

  test("goes on after pause_turn", async () => {
    const { chat, bodies } = await setUp(create, [claude("pause_turn", said("High tide:"), search), answer]);
    expect(await chat.send("Tides?", options).result).toMatchObject({
      reason: "done",
      text: "High tide:Noon.",
      usage: { inputTokens: 10 },
      activities: [{ status: "completed", byVendor: true }],
    });
    expect(bodies[1].messages.at(-1)).toMatchObject({ role: "assistant", content: [said("High tide:"), search] });
  });

  test("that never stops pausing ends with length", async () => {
    const { chat, bodies } = await setUp(create, [claude("pause_turn", said("A"))]);
    expect([(await chat.send("Tides?", options).result).reason, bodies.length]).toEqual(["length", 11]);
  });

  test("that a crash cut off is interrupted, and the turn goes on", async () => {
    const replies = [{ open: claudeBegins(search) }, claude("end_turn", said("Noon."))];
    const [store, left] = [memoryStore(), memoryStore()];
    const { start, chat, bodies } = await setUp(create, replies, { store });
    const turn = chat.send("Tides?", options);
    for await (const event of turn) if (event.type === "activity.upsert" && event.activity.title) break;
    const { id } = chat;
    await left.create({ id }, { events: await store.read(id), summary: { status: "running", requests: [] } });
    const app = start({ store: left });
    await app.recover();
    expect(await app.conversation({ id }).turn(turn.id).result).toMatchObject({
      text: "Noon.",
      activities: [{ status: "interrupted" }],
    });
    expect(bodies[1].messages).toHaveLength(1);
    expect(JSON.stringify(bodies[1].tools)).toContain("web_search");
  });
});

describe("an image that a model makes", () => {
  const bytes = Buffer.alloc(200_000, 7);
  const data = bytes.toString("base64");
  const drawn = gemini("STOP", { inlineData: { mimeType: "image/png", data } });
  const output = [{ type: "image_generation_call", id: "ig", status: "completed", result: data }];

  test.each([
    ["google()", native("google"), drawn, {}],
    ["fromAISDK()", bridged.google, drawn, {}],
    [
      "OpenRouter",
      native("chat"),
      delta({ images: [{ image_url: { url: `data:image/png;base64,${data}` } }] }) + finish(),
      {},
    ],
    [
      "openai()",
      native("openai"),
      sse({ type: "response.completed", response: { output } }),
      { providerOptions: { openai: { tools: [{ type: "image_generation" }] } } },
    ],
  ])("is kept from %s", async (_, create, reply, options) => {
    const { chat } = await setUp(create, [reply]);
    const { activities } = await chat.send("Draw", options).result;
    const files = activities.flatMap(({ attachments = [] }) => attachments);
    expect(files).toEqual([{ type: "image", mediaType: "image/png", blob: expect.any(String) }]);
    expect(bytes.equals((await chat.blob(files[0]?.blob as string)) as Uint8Array)).toBe(true);
  });
});
