/** Checks for events that come from outside, such as an import. They are on a subpath so that nothing else loads zod. */
import { z } from "zod";
import type { EventBody, EventType, TurnwiseEvent } from "./events.ts";

const { string, number, boolean, object, array, literal, unknown } = z;
const count = z.int().nonnegative();
const json = z.record(string(), unknown());
const optional = <Shape extends z.ZodRawShape>(shape: Shape) => object(shape).partial().shape;

const media = object({
  type: literal(["image", "file"]),
  mediaType: string(),
  ...optional({ name: string(), data: string(), blob: string(), quoted: literal(true) }),
});
const parts = array(z.discriminatedUnion("type", [object({ type: literal("text"), text: string() }), media]));
const usage = object({
  inputTokens: number(),
  outputTokens: number(),
  cacheReadTokens: number(),
  cacheWriteTokens: number(),
  reasoningTokens: number(),
  costUsd: number(),
}).partial();
const error = object({ code: string(), message: string(), remedy: string() });
const decision = literal(["allow", "deny"]);
const diffs = array(object({ path: string(), patch: string() }));
const finish = ["done", "length", "refusal"] as const;

const settings = object({
  effort: string(),
  mode: string(),
  temperature: number(),
  maxOutputTokens: number(),
  toolChoice: z.union([literal(["auto", "none", "required"]), object({ name: string() })]),
}).partial();

const options = object({
  model: array(string()),
  instructions: string(),
  tools: array(string()),
  maxSteps: count,
  readOnly: boolean(),
  settings,
  output: json,
  actor: string(),
  key: string(),
  needs: array(literal(["context", "tools", "output"])),
  call: object({ name: string(), input: unknown() }),
}).partial();

const activity = object({
  id: string(),
  kind: string(),
  name: string(),
  status: literal([
    "pending",
    "waiting",
    "running",
    "background",
    "completed",
    "failed",
    "denied",
    "cancelled",
    "interrupted",
  ]),
  ...optional({
    input: unknown(),
    output: unknown(),
    title: string(),
    exitCode: number(),
    diffs,
    attachments: array(media),
    verdict: object({ decision, by: string(), ...optional({ rule: string(), actor: string(), reason: string() }) }),
    durationMs: number(),
  }),
});

const asked = {
  id: string(),
  conversationId: string(),
  turnId: string(),
  ...optional({ activityId: string(), agent: string(), expiresAt: number(), byHook: literal(true) }),
};
const action = object({
  effect: literal(["read", "write", "command", "network", "tool"]),
  target: string().optional(),
  cwd: string().optional(),
  private: literal(true).optional(),
});
const question = object({
  text: string(),
  ...optional({ options: array(object({ label: string(), description: string().optional() })), multiple: boolean() }),
});
const request = z.discriminatedUnion("kind", [
  object({
    ...asked,
    kind: literal("approval"),
    tool: string(),
    input: unknown(),
    actions: array(action),
    editable: boolean(),
    ...optional({ title: string(), diffs, rule: string(), suggestions: array(string()) }),
  }),
  object({ ...asked, kind: literal("question"), questions: array(question) }),
]);
const answer = object({
  decision,
  ...optional({
    reason: string(),
    input: unknown(),
    remember: z.union([boolean(), object({ match: string() })]),
    answers: array(array(string())),
    actor: string(),
  }),
});

const section = object({
  name: string(),
  text: string(),
  placement: literal(["instructions", "turn"]),
  sources: array(object({ id: string(), title: string(), location: string().optional() })).optional(),
});

const delta = object({ itemId: string(), step: count, text: string() });

/** The annotation makes the compiler check each schema against its event's type. */
const payloads: { [Type in EventType]: z.ZodType<Omit<EventBody<Type>, "type">> } = {
  "turn.queued": object({ input: parts, options, origin: literal(["continue", "agent"]).optional() }),
  "turn.started": object({
    model: array(string()),
    ...optional({ using: string(), route: object({ by: string(), reason: string() }) }),
  }),
  "input.added": object({ input: parts, origin: literal("repair").optional() }),
  "context.added": object({ sections: array(section), replacesInstructions: boolean().optional() }),
  "session.bound": object({
    provider: string(),
    sessionId: string(),
    status: literal(["prompting", "idle", "stale"]),
    seen: count,
    tools: string(),
    state: unknown().optional(),
  }),
  "content.delta": delta,
  "reasoning.delta": delta,
  "item.completed": delta.extend({ kind: literal(["content", "reasoning"]), startSeq: count }),
  "item.discarded": object({ itemId: string() }),
  "activity.upsert": object({ activity, step: count }),
  "activity.delta": object({ activityId: string(), field: literal(["input", "output"]), text: string() }),
  "activity.event": object({ activityId: string(), event: z.lazy(() => bodySchema) }),
  "request.opened": object({ request, grants: array(string()).optional() }),
  "request.resolved": object({ requestId: string(), answer: answer.optional(), by: string() }),
  "grant.revoked": object({ grantId: string() }),
  "plan.updated": object({
    entries: array(object({ text: string(), status: literal(["pending", "running", "completed", "failed"]) })),
  }),
  "artifact.created": object({
    artifact: object({ path: string(), ...optional({ mediaType: string(), bytes: count }) }),
    activityId: string().optional(),
  }),
  notice: object({ code: string(), message: string(), level: literal(["info", "warning"]).optional() }),
  "step.completed": object({
    step: count,
    model: string(),
    ...optional({
      reason: literal([...finish, "calls"]),
      aside: boolean(),
      usage,
      vendor: object({ provider: string(), model: string().optional(), data: unknown() }),
    }),
  }),
  "provider.switched": object({
    from: string(),
    to: string(),
    error: error.optional(),
    carried: count,
    summarized: count,
    dropped: count,
  }),
  "context.compacted": object({
    summarized: count,
    dropped: count,
    cleared: count,
    ...optional({ through: count, summary: string(), clearedThrough: count }),
  }),
  "turn.completed": object({ reason: literal([...finish, "step-limit"]), usage, output: unknown().optional() }),
  "turn.failed": object({ error, usage }),
  "turn.cancelled": object({ usage }),
};

function checkPayload(value: { type: string }, context: z.RefinementCtx): void {
  if (!Object.hasOwn(payloads, value.type)) return;
  for (const { path, message } of payloads[value.type as EventType].safeParse(value).error?.issues ?? []) {
    context.addIssue({ code: "custom", path, message });
  }
}

const body = z.looseObject({ type: string() });
const bodySchema = body.superRefine(checkPayload) as unknown as z.ZodType<EventBody>;

/** One event. Fields and types that it does not know pass unchanged, since a later version may have written them. */
export const eventSchema = body
  .extend({
    conversationId: string(),
    turnId: string().optional(),
    seq: z
      .int()
      .positive()
      .max(2 ** 48),
    at: count,
    copied: literal(true).optional(),
  })
  .superRefine(checkPayload) as unknown as z.ZodType<TurnwiseEvent>;

/** The first line of an export. */
export const archiveHeaderSchema: z.ZodType = object({
  version: literal(1),
  conversation: object({ title: string(), cwd: string(), owner: string(), metadata: json }).partial(),
});

/** A line of an export that is neither its header nor an event. */
export const archiveLineSchema: z.ZodType = z.union(
  [object({ blob: string(), data: string() }), object({ end: literal(true), lines: count })],
  "it is no event, attachment or last line",
);

/** The first thing that is wrong with a value, in words. */
export function problemIn(schema: z.ZodType, value: unknown): string | undefined {
  const issue = schema.safeParse(value).error?.issues[0];
  return issue && [issue.path.join("."), issue.message].filter(Boolean).join(": ");
}
