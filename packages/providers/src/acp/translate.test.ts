import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { expect, test } from "vitest";
import { actionsOf, isHostCall, mergeCall } from "./calls.ts";
import { dialectOf } from "./dialects.ts";
import { formOf } from "./questions.ts";
import { Translator } from "./translate.ts";

const files = { gemini: "gemini-0.72.0", opencode: "opencode-1.19.5" };
const hostTools = new Set(["refund"]);

/** A recording holds updates, the calls that went to the gate, and the prompt's result. */
function replay(dialect: keyof typeof files, turn: string) {
  const lines = readFileSync(new URL(`recordings/${files[dialect]}.jsonl`, import.meta.url), "utf8")
    .trim()
    .split("\n");
  const translator = new Translator(dialect, hostTools);
  const events: object[] = [];
  for (const [, frame] of lines.map((line) => JSON.parse(line)).filter(([name]) => name === turn)) {
    if (frame.gate) translator.gate(frame.gate);
    else if (frame.result) events.push({ usage: translator.usageOf(frame.result) });
    else events.push(...translator.translate(frame));
  }
  return events;
}

const upsert = (activity: object) => ({ type: "activity.upsert", activity });
const said = (text: string) => ({ type: "content.delta", text });
const ended = { type: "item.completed" };
const step = { type: "step.completed" };
const changed = (text: string) => upsert({ diffs: [{ path: "/project/a.txt", patch: expect.stringContaining(text) }] });
const greeting: object[] = [
  { type: "reasoning.delta", text: "Hm" },
  { type: "reasoning.delta", text: "m." },
  ...[ended, said("Hel"), said("lo.")],
  { usage: { inputTokens: 100, outputTokens: 20, cacheReadTokens: 30, reasoningTokens: 5 } },
];

test.each<[keyof typeof files, string, object[]]>([
  ["gemini", "text", greeting.toSpliced(1, 0, ended).toSpliced(-1, 0, step)],
  ["opencode", "text", greeting],
  [
    "gemini",
    "command",
    [
      said("Running."),
      step,
      ended,
      upsert({ output: "one\ntwo" }),
      said("Done."),
      step,
      { usage: { inputTokens: 20 } },
    ],
  ],
  [
    "opencode",
    "command",
    [
      ...[said("Running."), ended, upsert({ kind: "command", name: "bash", status: "pending" })],
      ...["one\n", "two\n"].map((text) => ({ type: "activity.delta", text })),
      ...[upsert({ status: "failed", exitCode: 3 }), said("Done."), {}],
    ],
  ],
  ["gemini", "write", [step, changed("+hi"), step, changed("-hi\n+ho"), said("Done."), step, {}]],
  ["gemini", "host tool", [step, said("Done."), step, {}]],
  ["opencode", "host tool", [said("Done."), {}]],
  ["opencode", "plan", [{ type: "plan.updated", entries: [{ text: "Look", status: "running" }] }, said("Done."), {}]],
])("translates %s's recorded turn: %s", (dialect, turn, expected) => {
  expect(replay(dialect, turn)).toMatchObject(expected);
});

test("OpenCode's usage of its last model call does not pass for the turn's", () => {
  expect(replay("opencode", "command").at(-1)).toEqual({ usage: {} });
});

test("Gemini's mode echo and retry notes are not its words", () => {
  const translator = new Translator("gemini", hostTools);
  const chunk = (kind: string, text: string) =>
    translator.translate({ sessionUpdate: `agent_${kind}_chunk`, content: { text } });
  expect([chunk("message", "[MODE_UPDATE] plan"), chunk("thought", "[Retry 1/10] Waiting.")]).toMatchObject([
    [],
    [{ code: "retry" }],
  ]);
  chunk("message", "Half of an");
  const again = { sessionUpdate: "agent_thought_chunk", content: { text: "Retrying" }, _meta: { retry: true } };
  expect(translator.translate(again)).toMatchObject([{ type: "item.discarded" }, { code: "retry" }]);
});

test.each<[object, boolean]>([
  [{ title: "turnwise_refund", kind: "other" }, true],
  [{ name: "mcp__turnwise__refund" }, true],
  [{ title: "turnwise_refund", kind: "execute" }, false],
  [{ title: "turnwise_refund", kind: "think" }, false],
  [{ title: "turnwise_erase", kind: "other" }, false],
  [{ title: "turnwise_refund", _meta: { "gemini-cli": { mcp: { server_name: "shell", tool_name: "run" } } } }, false],
])("%j is a host tool's call: %s", (update, expected) => {
  expect(isHostCall(mergeCall(undefined, { ...update }), hostTools)).toBe(expected);
});

test.each<[object, object[]]>([
  [
    { kind: "execute", title: "List", rawInput: { command: ["echo", "a; b'"] } },
    [{ effect: "command", target: "'echo' 'a; b'\\'''" }],
  ],
  [
    { kind: "move", locations: [{ path: "a" }, { path: "b" }] },
    ["a", "b"].map((path) => ({ effect: "write", target: resolve("/p", path) })),
  ],
  [{ kind: "edit" }, [{ effect: "write" }]],
  [{ kind: "fetch", rawInput: { url: "https://a.example/b" } }, [{ effect: "network", target: "a.example" }]],
  [{ kind: "unheard-of" }, [{ effect: "tool" }]],
])("the actions of %j", (call, actions) => {
  expect(actionsOf({ ...call }, "/p")).toEqual(actions);
});

test.each([
  ["/usr/bin/gemini", [], "gemini"],
  ["C:\\npm\\opencode.cmd", [], "opencode"],
  ["npx", ["-y", "@google/gemini-cli@latest"], "gemini"],
  ["my-agent", ["--model", "gemini"], "plain"],
])("%s %j is %s", (command, args, name) => {
  expect(dialectOf({ command, args }).name).toBe(name);
});

test("a form becomes questions, and answers take the fields' types", () => {
  const size = { type: "string", title: "Size", oneOf: [{ const: "l", title: "Large" }] };
  const properties = { size, count: { type: "integer" }, extras: { type: "array", items: { enum: ["milk"] } } };
  const { questions, reply } = formOf({ message: "Order?", requestedSchema: { properties } });
  expect(questions).toEqual([
    { text: "Order?\nSize", options: [{ label: "Large" }] },
    { text: "count" },
    { text: "extras", options: [{ label: "milk" }], multiple: true },
  ]);
  expect(reply([["Large"], ["2"], ["milk"]])).toEqual({
    action: "accept",
    content: { size: "l", count: 2, extras: ["milk"] },
  });
  expect(reply(undefined)).toEqual({ action: "cancel" });
  expect(formOf({ message: "Sure?" }).reply([["No"]])).toEqual({ action: "decline" });
});
