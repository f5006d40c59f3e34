/** What counts as the answer, and when a reply's calls may run. */
import { createOpenAI } from "@ai-sdk/openai";
import { Orchestrator } from "@turnwise/core";
import { fromAISDK } from "@turnwise/providers/ai-sdk";
import { fakeModel } from "@turnwise/testing";
import { defineTool } from "@turnwise/tools";
import type { ModelProvider } from "@turnwise/transcript/provider";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { delta, finish, nowhere, rawServer, replying, scripted, sse, step, wires } from "./support.ts";

function setUp(provider: ModelProvider, model?: string) {
  const runs: unknown[] = [];
  const pay = defineTool({
    name: "pay",
    description: "Pay",
    input: z.looseObject({}),
    execute: (input) => runs.push(input),
  });
  const app = new Orchestrator({ providers: [provider], tools: [pay], maxRetries: 0 });
  onTestFinished(() => app.close());
  const reference = model ? `${provider.id}/${model}` : provider.id;
  return { app, runs, reference, chat: app.conversation({ model: reference }) };
}

/** Gives one reply for each request, and keeps the requests. */
async function serving(...replies: string[][]) {
  const bodies: ReturnType<typeof JSON.parse>[] = [];
  const { url } = await rawServer((response, _, body) => {
    response.setHeader("content-type", "text/event-stream");
    response.end(replies[bodies.push(JSON.parse(body)) - 1]?.join(""));
  });
  return { url, bodies };
}

const message = (phase: string, text: string) => ({
  type: "message",
  id: `msg_${phase}`,
  phase,
  content: [{ type: "output_text", text }],
});
const response = (items: Record<string, unknown>[], whole: object = {}) => [
  ...items.flatMap((item, output_index) => [
    sse({ type: "response.output_item.added", output_index, item: { ...item, content: [] } }),
    ...[item.content ?? []]
      .flat()
      .map(({ text }) => sse({ type: "response.output_text.delta", item_id: item.id, delta: text })),
    sse({ type: "response.output_item.done", output_index, item }),
  ]),
  sse({ type: "response.completed", response: { usage: { input_tokens: 1, output_tokens: 1 }, ...whole } }),
];

describe("commentary", () => {
  const [remark, answer] = [message("commentary", "Let me count."), message("final_answer", '{"n":1}')];
  const output = z.object({ n: z.number() });

  test.each([
    ["openai()", (url: string) => wires.openai.create(url)],
    [
      "fromAISDK()",
      (url: string) =>
        fromAISDK(createOpenAI({ baseURL: url, apiKey: "test-key" })("gpt-5.5"), { vendorOptions: { store: false } }),
    ],
  ])("is not the answer of %s, and goes back with its phase", async (_, create) => {
    const { url, bodies } = await serving(...Array(3).fill(response([remark, answer])));
    const { chat, app, reference } = setUp(create(url));
    expect(await chat.send("Count", { output }).result).toMatchObject({ text: '{"n":1}', output: { n: 1 } });
    await chat.send("Again").result;
    expect(
      bodies[1].input.filter(({ phase }) => phase).map(({ phase, content }) => [phase, JSON.stringify(content)]),
    ).toEqual([
      ["commentary", expect.stringContaining("Let me count.")],
      ["final_answer", expect.stringContaining("n")],
    ]);
    expect((await app.models.chat(reference, "Count")).text).toBe('{"n":1}');
  });

  test("after the answer does not replace it", async () => {
    const { url } = await serving(response([answer, remark]));
    const result = await setUp(wires.openai.create(url)).chat.send("Count", { output }).result;
    expect(result).toMatchObject({ output: { n: 1 }, reasoning: "Let me count." });
  });
});

describe("OpenAI's items go back", () => {
  const thought = { type: "reasoning", id: "rs_1", summary: [] };
  const call = {
    type: "function_call",
    id: "fc_1",
    call_id: "call_1",
    name: "pay",
    arguments: '{ "sum": 1.0 }',
    status: "completed",
  };
  const end = response([message("final_answer", "Paid.")]);

  test("unchanged, with encrypted content that came only at the end", async () => {
    const signed = { ...thought, encrypted_content: "X" };
    const { url, bodies } = await serving(response([thought, call], { output: [signed, call] }), end);
    await setUp(wires.openai.create(url)).chat.send("Pay").result;
    expect(bodies[1].input.slice(1)).toEqual([
      signed,
      call,
      { type: "function_call_output", call_id: "call_1", output: "1" },
    ]);
    expect(bodies[1].prompt_cache_key).toMatch(/^\w{32}$/);
    expect(bodies[1].prompt_cache_key).toBe(bodies[0].prompt_cache_key);
  });

  test("without an id whose reasoning is missing, or that was used before", async () => {
    const { url, bodies } = await serving(response([thought, call]), response([call]), response([call]), end);
    await setUp(wires.openai.create(url)).chat.send("Pay").result;
    const calls = bodies[3].input.filter(({ type }) => type === "function_call");
    expect(calls.map(({ id }) => id)).toEqual([undefined, "fc_1", undefined]);
    expect(new Set(calls.map(({ call_id }) => call_id)).size).toBe(3);
  });

  test("and reasoning that it dropped is reported", async () => {
    const read = (reason: string) =>
      step(wires.openai.create(nowhere, { fetch: replying(response([], { input_transformations: [{ reason }] })) }), {
        model: "gpt-5.5",
      });
    expect([(await read("prefix_mismatch")).notices, (await read("turn_boundary")).notices]).toEqual([
      ["reasoning-dropped"],
      [],
    ]);
  });
});

const block = (index: number, content_block: object) => sse({ type: "content_block_start", index, content_block });
const stop = (fields: object) =>
  sse({ type: "message_delta", delta: fields, usage: { input_tokens: 5, output_tokens: 2 } });
const ollama = (message: object, done_reason: string) => `${JSON.stringify({ message, done: true, done_reason })}\n`;
const chatCall = delta({ tool_calls: [{ index: 0, id: "a", function: { name: "pay", arguments: "{}" } }] });

describe("a reply that stops", () => {
  test.each<[keyof typeof wires, string, string[]]>([
    [
      "anthropic",
      "schema_enforcement_failed",
      [block(0, { type: "tool_use", name: "pay" }), stop({ stop_reason: "schema_enforcement_failed" })],
    ],
    ["anthropic", "novel", [block(0, { type: "tool_use", name: "pay" }), stop({ stop_reason: "novel" })]],
    ["chat", "novel", [chatCall, finish("novel")]],
    ["ollama", "novel", [ollama({ tool_calls: [{ function: { name: "pay" } }] }, "novel")]],
    [
      "google",
      "NOVEL",
      [sse({ candidates: [{ content: { parts: [{ functionCall: { name: "pay" } }] }, finishReason: "NOVEL" }] })],
    ],
  ])("on %s with %s runs no call", async (name, reason, reads) => {
    const { chat, runs } = setUp(wires[name].create(nowhere, { fetch: replying(reads) }), wires[name].model);
    const { error } = await chat.send("Pay", { maxSteps: 1 }).result;
    expect({ runs, error }).toMatchObject({ runs: [], error: { message: expect.stringContaining(reason) } });
  });

  test.each<[keyof typeof wires, string, string[], object]>([
    [
      "chat",
      "keeps text after an unknown reason",
      [delta({ content: "A" }), finish("novel")],
      { text: "A", notices: ["unknown-stop"] },
    ],
    ["chat", "knows another word for done", [chatCall, finish("eos")], { calls: [{ name: "pay" }], notices: [] }],
    [
      "anthropic",
      "explains a refusal",
      [stop({ stop_reason: "refusal", stop_details: { category: "cyber", explanation: null } })],
      { reason: "refusal", notices: ["refusal-explained"] },
    ],
  ])("on %s %s", async (name, _, reads, expected) => {
    expect(await step(wires[name].create(nowhere, { fetch: replying(reads) }))).toMatchObject(expected);
  });

  test("with pause_turn is sent back as it is, and goes on", async () => {
    const search = { type: "server_tool_use", id: "srvtoolu_1", name: "web_search", input: { query: "Oslo" } };
    const said = { type: "text", text: "Searching. " };
    const { url, bodies } = await serving(
      [block(0, said), block(1, search), stop({ stop_reason: "pause_turn" })],
      [block(0, { type: "text", text: "Mild." }), stop({ stop_reason: "end_turn" })],
    );
    expect(await step(wires.anthropic.create(url))).toMatchObject({
      reason: "done",
      text: "Searching. Mild.",
      usage: { inputTokens: 10, outputTokens: 4 },
    });
    expect(bodies[1].messages.at(-1)).toEqual({ role: "assistant", content: [said, search] });
  });
});

describe("an output whose root is no object", () => {
  const tree: z.ZodType = z.lazy(() => z.array(z.union([z.string(), tree])));
  const roots: [z.ZodType, unknown][] = [
    [z.array(z.object({ a: z.string() })), [{ a: "} }" }]],
    [z.enum(["red", "blue"]), "red"],
    [z.number().nullable(), null],
    [z.union([z.object({ a: z.number() }), z.object({ b: z.object({}) })]), { b: {} }],
    [tree, ["a", ["b"]]],
  ];

  test.each(Object.keys(wires) as (keyof typeof wires)[])(
    "is asked of %s inside one, and streams bare",
    async (name) => {
      const script = roots.map(([, value]) => ({ text: [...` {\n "finalAnswer" : ${JSON.stringify(value)}\n}\n`] }));
      const { provider, server } = await scripted(name, script);
      const { app, reference } = setUp(provider, wires[name].model);
      for (const [output, value] of roots) {
        const result = await app.conversation({ model: reference }).send("Go", { output, tools: [] }).result;
        expect(result).toMatchObject({ output: value, text: JSON.stringify(value) });
      }
      const bodies = server.requests.map(({ raw }) => JSON.stringify(raw.body));
      expect(bodies).toEqual(roots.map(() => expect.stringContaining("finalAnswer")));
      expect(bodies.at(-1)).not.toMatch(/"#\\?"/);
    },
  );

  test.each(['["a"]', '```json\n{"finalAnswer":["a"]}\n```'])("may also come as %j", async (text) => {
    const { output } = await setUp(fakeModel([text])).chat.send("Go", { output: z.array(z.string()) }).result;
    expect(output).toEqual(["a"]);
  });
});
