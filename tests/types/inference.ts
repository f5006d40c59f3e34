// Compiled by the docs test, and never run.
import type { ApprovalRequest, Conversation, PolicyRule, Schema, TurnwiseEvent, Usage } from "@turnwise/core";
import { defineTool, type Tool, toolResult } from "@turnwise/tools";
import { type Activity, isCallOf, type OpenRequest } from "@turnwise/transcript";
import { expectTypeOf } from "vitest";
import { z } from "zod";

declare const chat: Conversation;
declare const event: TurnwiseEvent;

const typed = defineTool({
  name: "typed",
  description: "",
  input: z.object({ amount: z.number(), note: z.string().default("") }),
  execute: (input) => expectTypeOf(input).toEqualTypeOf<{ amount: number; note: string }>(),
});
const fromJsonSchema = defineTool({
  name: "plain",
  description: "",
  input: { type: "object" },
  execute: (input) => expectTypeOf(input).toEqualTypeOf<Record<string, unknown>>(),
});
export const tools: Tool[] = [typed, fromJsonSchema];

// @ts-expect-error The input has no such field.
defineTool({ name: "wrong", description: "", input: z.object({ a: z.number() }), execute: ({ b }) => b });

const result = await chat.send("", { output: z.object({ day: z.string().transform((day) => new Date(day)) }) }).result;
if (result.status === "completed") expectTypeOf(result.output).toEqualTypeOf<{ day: Date } | undefined>();
if (result.reason === "done") expectTypeOf(result.output).toEqualTypeOf<{ day: Date }>();
if (result.reason === "length") expectTypeOf(result.output).toEqualTypeOf<undefined>();
const again = await chat.send("", { output: z.object({ n: z.number() }), model: undefined }).continue().result;
if (again.reason === "done") expectTypeOf(again.output).toEqualTypeOf<{ n: number }>();
export type Exported = [ApprovalRequest, PolicyRule, Schema, Usage];
if (result.status === "failed") expectTypeOf(result.error.message).toEqualTypeOf<string>();
if (result.status === "cancelled") expectTypeOf(result.error).toEqualTypeOf<undefined>();
expectTypeOf((await chat.send("").result).output).toEqualTypeOf<unknown>();

if (event.type === "content.delta") expectTypeOf(event.text).toEqualTypeOf<string>();
if (event.type === "activity.upsert") expectTypeOf(event.activity.exitCode).toEqualTypeOf<number | undefined>();
if (event.type === "request.opened" && event.request.kind === "approval")
  expectTypeOf(event.request.tool).toEqualTypeOf<string>();
// @ts-expect-error Only some events have text.
event.text;

declare const activity: Activity;
declare const request: OpenRequest;
const dated = defineTool({
  name: "dated",
  description: "",
  input: z.object({ days: z.number().default(1) }),
  execute: async ({ days }) => toolResult({ output: { days, at: new Date() } }),
});
const inPage = defineTool({
  name: "page",
  description: "",
  client: true,
  input: z.object({ days: z.number().default(1) }),
  output: z.string(),
});
if (isCallOf(dated, activity)) {
  expectTypeOf(activity.input.days).toEqualTypeOf<number | undefined>();
  if (activity.status === "completed") expectTypeOf(activity.output).toEqualTypeOf<{ days: number; at: string }>();
} else expectTypeOf(activity).toEqualTypeOf<Activity>();
if (isCallOf<typeof inPage>("page", activity) && activity.status === "completed")
  expectTypeOf(activity.output).toEqualTypeOf<string>();
if (isCallOf(inPage, request) && request.kind === "result") expectTypeOf(request.input.days).toEqualTypeOf<number>();
if (isCallOf(typed, request)) expectTypeOf(request.input.amount).toEqualTypeOf<number>();
for await (const partial of chat
  .send("", { output: z.object({ list: z.array(z.object({ n: z.number() })) }) })
  .partials())
  expectTypeOf(partial).toEqualTypeOf<{ list?: { n?: number }[] }>();
