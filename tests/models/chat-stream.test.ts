import { describe, expect, test } from "vitest";
import { delta, done, finish, nowhere, replying, sse, step, tools, wires } from "./support.ts";

const read = (reads: string[]) => step(wires.chat.create(nowhere, { fetch: replying(reads) }), { tools });
const say = (content: unknown) => delta({ content });
const piece = (index?: number, id?: string, name?: string, json?: unknown) =>
  delta({ tool_calls: [{ index, id, function: { name, arguments: json } }] });

const weather = "get_weather";
const [oslo, lima] = ['{"city":"Oslo"}', '{"city":"Lima"}'];
const [osloStart, osloEnd] = [oslo.slice(0, 6), oslo.slice(6)];
const one = [{ name: weather, arguments: oslo }];
const two = [...one, { name: weather, arguments: lima }];
const time = { name: "get_time", arguments: "{}" };

describe("tool calls", () => {
  test.each<[string, string[], object[]]>([
    ["share index 0", [piece(0, "a", weather, oslo), piece(0, "b", weather, lima)], two],
    [
      "share index 0 and come in pieces",
      [piece(0, "a", weather, oslo), piece(0, "b", weather, ""), piece(0, "", "", lima)],
      two,
    ],
    [
      "have no index",
      [
        piece(undefined, "a", weather, osloStart),
        piece(undefined, "", "", osloEnd),
        piece(undefined, "b", "get_time", "{}"),
      ],
      [...one, time],
    ],
    ["have neither index nor id", [piece(undefined, "", weather, oslo), piece(undefined, "", weather, lima)], two],
    ["share an id", [piece(0, "a", weather, oslo), piece(1, "a", weather, lima)], two],
    ["share an id and an index", [piece(0, "a", weather, oslo), piece(0, "a", weather, lima)], two],
    ["are alike but for their ids", [piece(0, "a", "get_time", ""), piece(0, "b", "get_time", "")], [time, time]],
    ["interleave", [piece(0, "a", weather, osloStart), piece(1, "b", weather, lima), piece(0, "", "", osloEnd)], two],
    [
      "interleave by id alone",
      [
        piece(undefined, "a", weather, osloStart),
        piece(undefined, "b", weather, lima),
        piece(undefined, "a", "", osloEnd),
      ],
      two,
    ],
    ["count from 1", [piece(1, "a", weather, oslo), piece(2, "b", weather, lima)], two],
    [
      "get their name late, then a blank one",
      [piece(0, "a", undefined, osloStart), piece(0, undefined, weather, ""), piece(0, undefined, "", osloEnd)],
      one,
    ],
    ["repeat their name and id", [piece(0, "a", weather, osloStart), piece(0, "a", weather, osloEnd)], one],
    ["get a new id with each piece", [piece(0, "a", weather, osloStart), piece(0, "b", weather, osloEnd)], one],
    [
      "get a new index with each piece",
      [piece(0, "a", weather, osloStart), piece(1, undefined, undefined, osloEnd)],
      one,
    ],
    ["open with empty braces", [piece(0, "a", weather, "{}"), piece(0, "", "", oslo)], one],
    [
      "are sent again at the end",
      [piece(0, "a", weather, osloStart), piece(0, "", "", osloEnd), piece(0, "a", weather, oslo)],
      one,
    ],
    ["have an object for arguments", [piece(0, "a", weather, { city: "Oslo" })], one],
    ["have empty arguments", [piece(0, "a", "get_time", "")], [time]],
    ["have null arguments", [piece(0, "a", "get_time", null)], [time]],
    ["are followed by an empty piece", [piece(0, "a", weather, oslo), piece(1, "", "", "")], one],
    ["use the old function_call", [delta({ function_call: one[0] })], one],
    ["were announced but never made", [say("No need.")], []],
  ])("that %s", async (_, pieces, calls) => {
    for (const reason of ["tool_calls", "stop"]) {
      expect(await read([...pieces, finish(reason), done])).toMatchObject({ reason: "done", calls });
    }
  });

  test("stream their arguments only once they have a name", async () => {
    const result = await read([piece(0, "a", undefined, osloStart), piece(0, "", weather, osloEnd), finish()]);
    expect(result.streamedArguments).toBe(oslo);
  });

  test("cut off by the token limit are not patched up", async () => {
    const result = await read([piece(0, "a", weather, osloStart), finish("length"), done]);
    expect(result).toMatchObject({ reason: "length", calls: [{ arguments: osloStart }] });
  });
});

const whole = { choices: [{ index: 0, message: { content: "Mild." }, finish_reason: "stop" }] };
const usage = { prompt_tokens: 12, completion_tokens: 3, total_tokens: 15 };
const pretty = (value: object) => JSON.stringify(value, null, 2);

test.each<[string, string[], object]>([
  [
    "chunks with nothing to show",
    [
      sse({ choices: [] }),
      say("A"),
      sse({ choices: [{ index: 0 }] }),
      say(null),
      finish(),
      sse({ choices: [], usage }),
      done,
    ],
    { text: "A", usage: { inputTokens: 12, outputTokens: 3 } },
  ],
  ["no [DONE]", [say("A"), finish()], { text: "A" }],
  ["no end to the last line", [say("A"), finish().trim()], { text: "A" }],
  [
    "a null or empty error",
    [sse({ ...whole, error: null }), sse({ choices: [], error: { code: 0, message: "" } })],
    { text: "Mild." },
  ],
  ["a second choice", [say("A"), sse({ choices: [{ index: 1, delta: { content: "B" } }] }), finish()], { text: "A" }],
  [
    "comments, CRLF and empty data",
    [": wait\r\n\r\n", say("ø").replace(": ", ":").replace("\n\n", "\r"), "\n\r\ndata:\r\n\r\n", finish()],
    { text: "ø" },
  ],
  ["CR alone", [(say("A") + finish()).replaceAll("\n", "\r")], { text: "A" }],
  ["no blank lines", [(say("A") + say("B") + finish() + done).replaceAll("\n\n", "\n")], { text: "AB" }],
  ["a byte order mark", [`\ufeff${say("A")}`, finish()], { text: "A" }],
  ["an event on several lines", [`${pretty(whole).replace(/^/gm, "data: ")}\n\n`], { text: "Mild." }],
  ["a word as a keep-alive", ["event: ping\ndata: ping\n\n", say("A"), finish()], { text: "A" }],
  ["line separators in the text", [say("A\u2028B\u2029"), finish()], { text: "A\u2028B\u2029" }],
  ["one JSON completion", [pretty({ ...whole, usage })], { text: "Mild.", usage: { inputTokens: 12 } }],
  ["one JSON completion after blank lines", ["\n\n", JSON.stringify(whole)], { text: "Mild." }],
  ["JSON lines", [(say("A") + finish()).replaceAll("data: ", "")], { text: "A" }],
  [
    "mirrored reasoning",
    [delta({ reasoning: "R", reasoning_content: "R" }), say("A"), finish()],
    { reasoning: "R", text: "A" },
  ],
  [
    "reasoning in a field and in tags",
    [delta({ reasoning: "R" }), say("<think>R</think>A"), finish()],
    { reasoning: "R", text: "A" },
  ],
  [
    "split think tags",
    [...["\n<th", "ink>R < S</thi", "nk>\n\n3 <", " 5"].map(say), finish()],
    { reasoning: "R < S", text: "3 < 5" },
  ],
  [
    "a think block that never closes",
    [say("<think>R</th"), finish("length")],
    { reasoning: "R</th", text: "", reason: "length" },
  ],
  [
    "a think tag within the answer",
    [say("Write <think>R</think>"), finish()],
    { reasoning: "", text: "Write <think>R</think>" },
  ],
  ["an answer that only looks like a tag", [say("<th"), finish()], { text: "<th" }],
  [
    "Mistral's blocks",
    [
      say([
        { type: "thinking", thinking: [{ type: "text", text: "R" }] },
        { type: "text", text: "A" },
      ]),
      finish(),
    ],
    { reasoning: "R", text: "A" },
  ],
  ["a refusal", [delta({ refusal: "No." }), finish()], { text: "No.", reason: "refusal" }],
  ["a content filter", [finish("content_filter")], { reason: "refusal" }],
])("reads %s", async (_, reads, expected) => {
  expect(await read(reads)).toMatchObject(expected);
});

test.each<[string, object, object | undefined]>([
  ["is absent when not sent", {}, undefined],
  ["is absent when all zero", { usage: { prompt_tokens: 0, completion_tokens: 0 } }, undefined],
  ["is found under x_groq", { x_groq: { usage } }, { inputTokens: 12, outputTokens: 3 }],
  [
    "has DeepSeek's cache hits",
    { usage: { ...usage, prompt_cache_hit_tokens: 8 } },
    { inputTokens: 12, outputTokens: 3, cacheReadTokens: 8 },
  ],
  [
    "has what OpenRouter billed",
    { usage: { ...usage, cost: 0.5 } },
    { inputTokens: 12, outputTokens: 3, costUsd: 0.5 },
  ],
  [
    "includes reasoning that only the total counts",
    { usage: { ...usage, total_tokens: 25, completion_tokens_details: { reasoning_tokens: 10 } } },
    { inputTokens: 12, outputTokens: 13, reasoningTokens: 10 },
  ],
])("usage %s", async (_, fields, expected) => {
  expect((await read([sse({ ...whole, ...fields })])).usage).toEqual(expected);
});

test.each<[string, string[], string, string]>([
  [
    "an error after text",
    [say("A"), sse({ choices: [], error: { code: 402, message: "Credit is used up" } }), done],
    "quota-exceeded",
    "Credit is used up",
  ],
  ["an error as a string", [sse({ error: "Out of memory" })], "server-error", "Out of memory"],
  ["an error event", ['event: error\ndata: {"message":"Overloaded"}\n\n'], "overloaded", "Overloaded"],
  ["an error event in words", ["event: error\ndata: It broke\n\n"], "server-error", "It broke"],
  [
    "an error field",
    ['error: {"code":400,"message":"the request exceeds the available context size"}\n\n'],
    "context-overflow",
    "context size",
  ],
  ["an error object", [sse({ object: "error", message: "Bad input", code: 400 })], "bad-request", "Bad input"],
  [
    "an error in the choice",
    [sse({ choices: [{ error: { code: 429, message: "Slow down" } }] })],
    "rate-limited",
    "Slow down",
  ],
  ["an error as the whole reply", [pretty({ error: { message: "No such route" } })], "server-error", "No such route"],
  ["an error as the finish reason", [say("A"), finish("error"), done], "server-error", '"error"'],
  ["no finish reason", [say("A"), done], "stream-cut", "no finish reason"],
  ["an end inside a call", [piece(0, "a", weather, osloStart)], "stream-cut", "no finish reason"],
  ["an end inside an event", [say("A"), finish().slice(0, 30)], "stream-cut", "ended"],
  ["a broken event", [say("A"), 'data: {"choices":[{"del\n\n', finish()], "bad-response", "not JSON"],
  ["a call with no name", [piece(0, "a", "", oslo), finish()], "bad-response", "no name"],
  ["an empty reply", [], "stream-cut", "empty"],
  ["a web page", ["\n<!doctype html><title>Sign in</title>"], "bad-response", "HTML"],
  ["other JSON", ['{"status":"ok"}'], "bad-response", "not a chat completion"],
  ["plain text", ["Ollama is running"], "bad-response", "not a chat completion"],
])("fails on %s", async (_, reads, code, words) => {
  await expect(read(reads)).rejects.toMatchObject({ code, message: expect.stringContaining(words) });
});

test("refuses an endless event", async () => {
  const reads = ["data: ", ...Array<string>(65).fill("x".repeat(2 ** 20))];
  await expect(read(reads)).rejects.toMatchObject({ code: "bad-response", message: expect.stringContaining("64 MiB") });
});
