// Written by `npm run sync` from the types in events.ts and values.ts. Change those, not this file.
import { z } from "zod";
import type { EventType } from "./events.ts";

const textPart = z.object({ type: z.literal("text"), text: z.string() });
const mediaPart = z.object({
  type: z.literal(["file", "image"]),
  mediaType: z.string(),
  name: z.string().optional(),
  data: z.string().optional(),
  blob: z.string().optional(),
  quoted: z.literal(true).optional(),
});
const budget = z.object({ costUsd: z.number().optional(), tokens: z.number().optional(), ms: z.number().optional() });
const settings = z.object({
  effort: z.string().optional(),
  mode: z.string().optional(),
  temperature: z.number().optional(),
  maxOutputTokens: z.number().optional(),
  toolChoice: z.union([z.literal(["auto", "none", "required"]), z.object({ name: z.string() })]).optional(),
});
const turnOptions = z.object({
  model: z.array(z.string()).optional(),
  instructions: z.string().optional(),
  tools: z.array(z.string()).optional(),
  maxSteps: z.int().nonnegative().optional(),
  budget: budget.optional(),
  account: z.object({ id: z.string(), conversationIds: z.array(z.string()).optional() }).optional(),
  stopOn: z.array(z.string()).optional(),
  readOnly: z.boolean().optional(),
  auto: z.boolean().optional(),
  settings: settings.optional(),
  providerOptions: z.object({}).optional(),
  output: z.record(z.string(), z.unknown()).optional(),
  check: z.object({ command: z.string(), rounds: z.int().nonnegative().optional() }).optional(),
  at: z.number().optional(),
  waitForQuota: z.boolean().optional(),
  expand: z.boolean().optional(),
  actor: z.string().optional(),
  key: z.string().optional(),
  needs: z.array(z.literal(["context", "output", "tools"])).optional(),
  call: z.object({ name: z.string(), input: z.unknown().optional() }).optional(),
});
const errorInfo = z.object({ code: z.string(), message: z.string(), remedy: z.string() });
const section = z.object({
  name: z.string(),
  text: z.string(),
  placement: z.literal(["instructions", "turn"]),
  sources: z
    .array(z.object({ id: z.string(), title: z.string(), location: z.string().optional(), key: z.string().optional() }))
    .optional(),
});
const contextUse = z.object({ tokens: z.number(), window: z.number().optional() });
const diff = z.object({ path: z.string(), patch: z.string() });
const verdict = z.object({
  decision: z.literal(["allow", "deny"]),
  by: z.string(),
  rule: z.string().optional(),
  actor: z.string().optional(),
  reason: z.string().optional(),
  requestId: z.string().optional(),
});
const activity = z.object({
  id: z.string(),
  kind: z.string(),
  name: z.string(),
  status: z.literal([
    "background",
    "cancelled",
    "completed",
    "deferred",
    "denied",
    "failed",
    "interrupted",
    "pending",
    "running",
    "waiting",
  ]),
  input: z.unknown().optional(),
  output: z.unknown().optional(),
  title: z.string().optional(),
  exitCode: z.number().optional(),
  diffs: z.array(diff).optional(),
  attachments: z.array(mediaPart).optional(),
  verdict: verdict.optional(),
  withheld: z.literal(true).optional(),
  byVendor: z.literal(true).optional(),
  durationMs: z.number().optional(),
});
const action = z.object({
  effect: z.literal(["command", "network", "read", "tool", "write"]),
  target: z.string().optional(),
  cwd: z.string().optional(),
  private: z.literal(true).optional(),
});
const approvalRequest = z.object({
  kind: z.literal("approval"),
  tool: z.string(),
  input: z.unknown().optional(),
  actions: z.array(action),
  title: z.string().optional(),
  diffs: z.array(diff).optional(),
  editable: z.boolean(),
  rule: z.string().optional(),
  suggestions: z.array(z.string()).optional(),
  deferred: z.literal(true).optional(),
  id: z.string(),
  conversationId: z.string(),
  turnId: z.string(),
  activityId: z.string().optional(),
  agent: z.string().optional(),
  expiresAt: z.number().optional(),
  byHook: z.literal(true).optional(),
});
const question = z.object({
  text: z.string(),
  options: z.array(z.object({ label: z.string(), description: z.string().optional() })).optional(),
  multiple: z.boolean().optional(),
  lastAnswer: z.array(z.string()).optional(),
  problem: z.string().optional(),
});
const questionRequest = z.object({
  kind: z.literal("question"),
  questions: z.array(question),
  id: z.string(),
  conversationId: z.string(),
  turnId: z.string(),
  activityId: z.string().optional(),
  agent: z.string().optional(),
  expiresAt: z.number().optional(),
  byHook: z.literal(true).optional(),
});
const resultRequest = z.object({
  kind: z.literal("result"),
  tool: z.string(),
  input: z.unknown().optional(),
  outputSchema: z.record(z.string(), z.unknown()).optional(),
  claimedBy: z.string().optional(),
  id: z.string(),
  conversationId: z.string(),
  turnId: z.string(),
  activityId: z.string().optional(),
  agent: z.string().optional(),
  expiresAt: z.number().optional(),
  byHook: z.literal(true).optional(),
});
const answer = z.object({
  decision: z.literal(["allow", "deny"]),
  reason: z.string().optional(),
  input: z.unknown().optional(),
  remember: z.union([z.boolean(), z.object({ match: z.string() })]).optional(),
  answers: z.array(z.array(z.string())).optional(),
  output: z.unknown().optional(),
  actor: z.string().optional(),
});
const planEntry = z.object({ text: z.string(), status: z.literal(["completed", "failed", "pending", "running"]) });
const artifact = z.object({
  path: z.string(),
  mediaType: z.string().optional(),
  bytes: z.int().nonnegative().optional(),
});
const notice = z.object({ code: z.string(), message: z.string(), level: z.literal(["info", "warning"]).optional() });
const usage = z.object({
  inputTokens: z.number().optional(),
  outputTokens: z.number().optional(),
  cacheReadTokens: z.number().optional(),
  cacheWriteTokens: z.number().optional(),
  reasoningTokens: z.number().optional(),
  costUsd: z.number().optional(),
});
const source = z.object({ title: z.string(), location: z.string().optional() });
const vendorData = z.object({ provider: z.string(), model: z.string().optional(), data: z.unknown().optional() });
const checkResult = z.object({ exitCode: z.number(), output: z.string() });

/** What each type of event carries. `body` is the schema of an event that is nested in another. */
export function payloadSchemas(body: z.ZodType): Record<EventType, z.ZodType> {
  return {
    "turn.queued": z.object({
      input: z.array(z.discriminatedUnion("type", [textPart, mediaPart])),
      options: turnOptions,
      origin: z.literal(["agent", "compact", "continue", "decision"]).optional(),
      decided: z.object({ requestId: z.string(), turnId: z.string(), activityId: z.string() }).optional(),
    }),
    "turn.started": z.object({
      model: z.array(z.string()),
      using: z.string().optional(),
      route: z.object({ by: z.string(), reason: z.string() }).optional(),
    }),
    "turn.waiting": z.object({ until: z.number(), error: errorInfo }),
    "turn.resumed": z.object({ using: z.string() }),
    "input.added": z.object({
      input: z.array(z.discriminatedUnion("type", [textPart, mediaPart])),
      actor: z.string().optional(),
      origin: z.literal(["check", "repair", "restart"]).optional(),
    }),
    "input.expanded": z.object({ input: z.array(z.discriminatedUnion("type", [textPart, mediaPart])).optional() }),
    "context.added": z.object({ sections: z.array(section), replacesInstructions: z.boolean().optional() }),
    "session.bound": z.object({
      provider: z.string(),
      sessionId: z.string(),
      status: z.literal(["idle", "prompting", "stale"]),
      seen: z.int().nonnegative(),
      tools: z.string(),
      state: z.unknown().optional(),
      window: z.number().optional(),
      context: contextUse.optional(),
    }),
    "session.followed": z.object({
      provider: z.string(),
      sessionId: z.string(),
      kept: z.int().nonnegative(),
      markIds: z.array(z.string()),
    }),
    "content.delta": z.object({ itemId: z.string(), step: z.int().nonnegative(), text: z.string() }),
    "reasoning.delta": z.object({ itemId: z.string(), step: z.int().nonnegative(), text: z.string() }),
    "item.completed": z.object({
      itemId: z.string(),
      step: z.int().nonnegative(),
      kind: z.literal(["content", "reasoning"]),
      text: z.string(),
      startSeq: z.int().nonnegative(),
    }),
    "item.discarded": z.object({ itemId: z.string() }),
    "activity.upsert": z.object({ activity: activity, step: z.int().nonnegative() }),
    "activity.delta": z.object({ activityId: z.string(), field: z.literal(["input", "output"]), text: z.string() }),
    "activity.event": z.object({ activityId: z.string(), event: body }),
    "request.opened": z.object({
      request: z.discriminatedUnion("kind", [approvalRequest, questionRequest, resultRequest]),
      grants: z.array(z.string()).optional(),
      hostCall: z.object({ readOnly: z.boolean() }).optional(),
    }),
    "request.resolved": z.object({ requestId: z.string(), answer: answer.optional(), by: z.string() }),
    "request.claimed": z.object({ requestId: z.string(), claimant: z.string() }),
    "grant.revoked": z.object({ grantId: z.string() }),
    "budget.set": z.object({ budget: budget }),
    "budget.charged": z.object({ spent: budget }),
    "budget.resumed": z.object({ leftMs: z.number().optional() }),
    "plan.updated": z.object({ entries: z.array(planEntry) }),
    "artifact.created": z.object({ artifact: artifact, activityId: z.string().optional() }),
    data: z.object({ name: z.string(), value: z.unknown().optional(), activityId: z.string() }),
    notice: notice,
    "step.completed": z.object({
      step: z.int().nonnegative(),
      model: z.string(),
      reason: z.literal(["calls", "done", "length", "refusal"]).optional(),
      aside: z.boolean().optional(),
      estimated: z.boolean().optional(),
      usage: usage.optional(),
      sources: z.array(source).optional(),
      vendor: vendorData.optional(),
      context: contextUse.optional(),
    }),
    "provider.switched": z.object({
      from: z.string(),
      to: z.string(),
      error: errorInfo.optional(),
      carried: z.int().nonnegative(),
      summarized: z.int().nonnegative(),
      dropped: z.int().nonnegative(),
    }),
    "context.compacted": z.object({
      model: z.string().optional(),
      window: z.number().optional(),
      through: z.int().nonnegative().optional(),
      summary: z.string().optional(),
      droppedThrough: z.int().nonnegative().optional(),
      clearedThrough: z.int().nonnegative().optional(),
      keptTokens: z.int().nonnegative().optional(),
      summarized: z.int().nonnegative(),
      dropped: z.int().nonnegative(),
      cleared: z.int().nonnegative(),
      requested: z.literal(true).optional(),
      context: contextUse.optional(),
    }),
    "context.refused": z.object({ model: z.string(), parts: z.array(z.string()) }),
    "folder.isolated": z.object({ workdir: z.string(), setup: z.string().optional() }),
    "files.seen": z.object({
      snapshotId: z.string(),
      head: z.string().optional(),
      uncovered: z.array(
        z.object({ path: z.string(), reason: z.literal(["ignored", "nested-repository", "too-large", "unreadable"]) }),
      ),
    }),
    "files.changed": z.object({
      beforeId: z.string(),
      afterId: z.string(),
      paths: z.array(z.string()),
      activityIds: z.array(z.string()),
    }),
    "files.undone": z.object({
      beforeId: z.string(),
      afterId: z.string(),
      paths: z.array(z.string()),
      undid: z.object({ turnId: z.string().optional(), activityId: z.string().optional() }).optional(),
      redo: z.literal(true).optional(),
    }),
    "files.merged": z.object({ paths: z.array(z.string()), branch: z.string().optional() }),
    "turn.completed": z.object({
      reason: z.literal(["done", "length", "refusal", "step-limit"]),
      usage: usage,
      output: z.unknown().optional(),
      check: checkResult.optional(),
    }),
    "turn.failed": z.object({ error: errorInfo, usage: usage }),
    "turn.cancelled": z.object({ usage: usage, timedOut: z.literal(true).optional() }),
  };
}
