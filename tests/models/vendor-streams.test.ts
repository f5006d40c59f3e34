import { expect, test } from "vitest";
import { nowhere, replying, sse, step, wires } from "./support.ts";

type Name = keyof typeof wires;
const read = (name: Name, reads: string[]) => step(wires[name].create(nowhere, { fetch: replying(reads) }));
const block = (index: number, content_block: object) => sse({ type: "content_block_start", index, content_block });
const stop = (stop_reason: string, usage = {}) => sse({ type: "message_delta", delta: { stop_reason }, usage });
const item = (output_index: number, item: object) => sse({ type: "response.output_item.done", output_index, item });
const message = (text: string, phase?: string) => ({
  type: "message",
  phase,
  content: [{ type: "output_text", text }],
});
const completed = sse({ type: "response.completed", response: {} });
const candidate = (fields: object) => sse({ candidates: [fields] });

test.each<[Name, string, string[], object]>([
  [
    "anthropic",
    "one JSON message",
    [
      JSON.stringify({
        type: "message",
        content: [
          { type: "text", text: "A" },
          { type: "tool_use", name: "t", input: { a: 1 } },
        ],
        stop_reason: "tool_use",
      }),
    ],
    { text: "A", calls: [{ name: "t", input: { a: 1 } }] },
  ],
  [
    "anthropic",
    "a call with no arguments",
    [block(0, { type: "tool_use", name: "t", input: {} }), stop("tool_use")],
    { calls: [{ name: "t", input: {} }] },
  ],
  [
    "anthropic",
    "a server tool, which is not ours to run",
    [block(0, { type: "server_tool_use", name: "web_search" }), stop("end_turn")],
    { calls: [] },
  ],
  [
    "anthropic",
    "redacted thinking, and thinking with no signature",
    [
      block(0, { type: "redacted_thinking", data: "X" }),
      block(1, { type: "thinking", thinking: "R" }),
      stop("max_tokens"),
    ],
    { reasoning: "R", vendor: { slots: [{ block: { data: "X" } }] } },
  ],
  [
    "anthropic",
    "cached tokens on top of the input",
    [
      sse({
        type: "message_start",
        message: {
          usage: { input_tokens: 5, cache_read_input_tokens: 100, cache_creation_input_tokens: 20, output_tokens: 1 },
        },
      }),
      stop("end_turn", { input_tokens: null, output_tokens: 9 }),
    ],
    { usage: { inputTokens: 125, outputTokens: 9, cacheReadTokens: 100, cacheWriteTokens: 20 } },
  ],
  [
    "openai",
    "one JSON response",
    [JSON.stringify({ object: "response", status: "completed", error: null, output: [message("A")] })],
    { text: "A" },
  ],
  [
    "openai",
    "a remark and an answer",
    [item(0, message("A", "commentary")), item(1, message("B", "final_answer")), completed],
    {
      text: "AB",
      vendor: {
        slots: [
          { length: 1, phase: "commentary" },
          { length: 3, phase: "final_answer" },
        ],
      },
    },
  ],
  [
    "openai",
    "reasoning that cannot be sent again",
    [
      item(0, { type: "reasoning", id: "rs_1" }),
      item(1, { type: "reasoning", id: "rs_2", encrypted_content: "X" }),
      completed,
    ],
    { vendor: { slots: [{ block: { id: "rs_2", summary: [] } }] } },
  ],
  ["google", "a blocked prompt", [sse({ promptFeedback: { blockReason: "SAFETY" } })], { reason: "refusal" }],
  [
    "google",
    "a signature after the text",
    [
      candidate({ content: { parts: [{ text: "A" }] } }),
      candidate({ content: { parts: [{ text: "", thoughtSignature: "S" }] }, finishReason: "STOP" }),
    ],
    { text: "A", vendor: { text: "S" } },
  ],
])("%s reads %s", async (name, _, reads, expected) => {
  expect(await read(name, reads)).toMatchObject(expected);
});

test.each<[Name, string, string]>([
  [
    "anthropic",
    `event: error\n${sse({ type: "error", error: { type: "overloaded_error", message: "Busy" } })}`,
    "overloaded",
  ],
  ["openai", sse({ type: "error", code: "rate_limit_exceeded", message: "Busy" }), "rate-limited"],
  [
    "openai",
    sse({ type: "response.failed", response: { error: { code: "context_length_exceeded", message: "Busy" } } }),
    "context-overflow",
  ],
  ["google", JSON.stringify({ error: { code: 503, message: "Busy" } }, null, 2), "overloaded"],
  ["google", candidate({ finishReason: "MALFORMED_FUNCTION_CALL", finishMessage: "Busy" }), "server-error"],
  ["ollama", '{"message":{"content":"A"}}\n{"error":"Busy"}\n', "server-error"],
])("%s fails on %j", async (name, text, code) => {
  await expect(read(name, [text])).rejects.toMatchObject({ code, message: expect.stringContaining("Busy") });
});

test("google reads an error that follows its events as bare JSON", async () => {
  const reads = [
    candidate({ content: { parts: [{ text: "A" }] } }),
    JSON.stringify({ error: { code: 503, message: "Busy" } }, null, 2),
  ];
  await expect(read("google", reads)).rejects.toMatchObject({ code: "overloaded" });
});
