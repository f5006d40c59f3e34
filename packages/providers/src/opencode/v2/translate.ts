/** What OpenCode 2's events mean for one prompt. No I/O, clock or randomness. */
import { resolve } from "node:path";
import type { Activity, FinishReason, JsonObject } from "@turnwise/transcript";
import type { AgentEvent } from "@turnwise/transcript/provider";
import { type Failure, nest } from "../../agent/index.ts";
import { contentOf } from "../../agent/opencode/history-2.ts";
import { planOf, reportedDiffs } from "../../agent/opencode/tools.ts";
import { defined, numberOf, objectOf, textOf } from "../../http/json.ts";
import { hostToolName, usageOf } from "../shapes.ts";
import { kindOf } from "./tools.ts";

interface Call {
  /** Models reuse call ids, so this has the message's too. */
  id: string;
  name: string;
  hasInput: boolean;
}

export class Translator {
  /** Whether OpenCode has begun on the prompt. An ending before that is left over from the last one. */
  started = false;
  busy = false;
  failure: Failure | undefined;
  reason: FinishReason = "done";
  /** Whether the newest model call of the prompt's own session had said something when it failed. */
  wasCut = false;
  /** Whether that call was an answer that reached the limit of output. */
  ranOut = false;
  readonly #root: string;
  readonly #cwd: string;
  /** For this session and its sub-agents' sessions: the activities that each is nested in. */
  readonly #parents = new Map<string, string[]>();
  /** By session: the model call that has not been reported yet. */
  readonly #steps = new Map<string, { model?: string; hasText: boolean; hasCalls: boolean }>();
  readonly #calls = new Map<string, Call>();

  constructor(sessionId: string, cwd: string) {
    this.#root = sessionId;
    this.#cwd = cwd;
    this.#parents.set(sessionId, []);
  }

  /** `undefined` for a session that is not part of this prompt. */
  parentsOf(sessionId: string): string[] | undefined {
    return this.#parents.get(sessionId);
  }

  /** The id of a call's activity, from when its input has been reported until it ends. */
  activityOf(sessionId: string, callId: string): string | undefined {
    const call = this.#calls.get(`${sessionId}/${callId}`);
    return call?.hasInput ? call.id : undefined;
  }

  /** Notes a model call that is about to be made. Its events may come after the next one has been asked for. */
  expectStep(sessionId: string): void {
    this.#steps.set(sessionId, { hasText: false, hasCalls: false });
  }

  isInStep(sessionId: string): boolean {
    return this.#steps.has(sessionId);
  }

  translate(type: string, data: JsonObject): AgentEvent[] {
    const sessionId = textOf(data.sessionID);
    const parents = this.#parents.get(sessionId);
    if (!parents) return [];
    const [, subject, change = ""] = /^session\.(\w+)\.(.+)$/.exec(type) ?? [];
    return this.#translate(subject, change, data, sessionId).map((event) => nest(parents, event));
  }

  #translate(subject: string | undefined, change: string, data: JsonObject, sessionId: string): AgentEvent[] {
    switch (subject) {
      case "text":
      case "reasoning":
        return this.#item(subject === "text" ? "content" : subject, change, data, sessionId);
      case "tool":
        return this.#tool(change, data, sessionId);
      case "step":
        return this.#step(change, data, sessionId);
      case "retry": {
        this.#steps.delete(sessionId);
        const message = `OpenCode is retrying (attempt ${Number(data.attempt) - 1}): ${failureOf(data.error).message}`;
        return [{ type: "notice", code: "retry", level: "warning", message }];
      }
      case "compaction":
        // A call that overflowed gets no ending of its own.
        this.#steps.delete(sessionId);
        return compactionEvents(change, data);
      case "execution":
        if (change !== "started") this.#steps.delete(sessionId);
        if (sessionId === this.#root) this.#execution(change, data);
        return [];
      default:
        return [];
    }
  }

  #execution(change: string, { error, reason }: JsonObject): void {
    if (change === "started") this.started = true;
    if (!this.started) return;
    this.busy = change === "started";
    if (change === "interrupted") this.failure = { message: `It was interrupted (${reason})`, code: "stream-cut" };
    if (change !== "failed") return;
    if (objectOf(error).type === "provider.content-filter") this.reason = "refusal";
    else this.failure = failureOf(error);
  }

  #item(kind: "content" | "reasoning", change: string, data: JsonObject, sessionId: string): AgentEvent[] {
    const itemId = `${data.assistantMessageID}/${kind}/${data.ordinal}`;
    const text = textOf(change === "delta" ? data.delta : data.text);
    if (!text) return [];
    const step = this.#steps.get(sessionId);
    if (step && kind === "content") step.hasText = true;
    return [
      change === "delta" ? { type: `${kind}.delta`, itemId, text } : { type: "item.completed", itemId, kind, text },
    ];
  }

  #step(change: string, data: JsonObject, sessionId: string): AgentEvent[] {
    if (change === "started") {
      const { providerID, id } = objectOf(data.model);
      this.#steps.set(sessionId, { model: `${providerID}/${id}`, hasText: false, hasCalls: false });
      if (sessionId === this.#root) this.wasCut = this.ranOut = false;
    }
    if (change !== "ended" && change !== "failed") return [];
    const step = this.#steps.get(sessionId);
    this.#steps.delete(sessionId);
    if (sessionId === this.#root) {
      this.reason = data.finish === "length" ? "length" : data.finish === "content-filter" ? "refusal" : "done";
      this.wasCut = change === "failed" && step?.hasText === true;
      this.ranOut = data.finish === "length" && step?.hasText === true && !step.hasCalls;
    }
    const usage = usageOf(data);
    if (change === "failed" && !usage) return [];
    return [defined({ type: "step.completed", model: step?.model, usage, afterCalls: true })];
  }

  #tool(change: string, data: JsonObject, sessionId: string): AgentEvent[] {
    const key = `${sessionId}/${data.id}`;
    if (change === "input.started") {
      const step = this.#steps.get(sessionId);
      if (step) step.hasCalls = true;
      // OpenCode takes the name that its shell had in version 1 too.
      const name = data.name === "bash" ? "shell" : textOf(data.name);
      this.#calls.set(key, { id: `${data.assistantMessageID}/${data.id}`, name, hasInput: false });
    }
    const call = this.#calls.get(key);
    if (!call) return [];
    const { id, name } = call;
    const metadata = objectOf(data.metadata);
    const child = name === "subagent" && textOf(metadata.sessionID);
    if (child) this.#parents.set(child, [...(this.#parents.get(sessionId) ?? []), id]);

    const hasEnded = change === "success" || change === "failed";
    if (hasEnded) this.#calls.delete(key);
    else if (change === "called") call.hasInput = true;
    else return [];
    // The host records its own tools, and the todo list is shown as a plan.
    if (hostToolName.test(name)) return [];
    if (name === "todowrite") return metadata.todos ? [{ type: "plan.updated", entries: planOf(metadata.todos) }] : [];
    const state = hasEnded
      ? this.#outcomeOf(name, data, metadata)
      : ({ status: "pending", input: data.input } as const);
    return [{ type: "activity.upsert", activity: { id, kind: kindOf(name), name, ...state } }];
  }

  #outcomeOf(name: string, { error, content }: JsonObject, metadata: JsonObject): Partial<Activity> {
    const { type, message } = objectOf(error);
    // What a cancelled command had printed stays its output.
    if (type === "aborted" || type === "tool.interrupted") return { status: "cancelled" };
    if (error) return { status: "failed", output: textOf(message) };
    const { text, media } = contentOf(content);
    const diffs = reportedDiffs(metadata).map((diff) => ({ ...diff, path: resolve(this.#cwd, diff.path) }));
    return defined({
      // A command counts as a success for OpenCode however it ended.
      status: name === "shell" && metadata.exit !== 0 ? "failed" : "completed",
      output: text,
      exitCode: numberOf(metadata.exit),
      diffs: diffs.length > 0 ? diffs : undefined,
      attachments: media.length > 0 ? media : undefined,
    });
  }
}

function compactionEvents(change: string, data: JsonObject): AgentEvent[] {
  if (change !== "ended" && change !== "failed") return [];
  const { providerID, id } = objectOf(data.model);
  const model = id ? `${providerID}/${id}` : undefined;
  const spent: AgentEvent = defined({ type: "step.completed", model, usage: usageOf(data), aside: true });
  if (change === "failed") return [spent];
  return [
    spent,
    { type: "notice", code: "agent-compacted", level: "info", message: "OpenCode summarized its history." },
  ];
}

const codes = new Map<unknown, Failure["code"]>([
  ["provider.auth", "not-signed-in"],
  ["provider.no-route", "unknown-model"],
  ["provider.timeout", "timeout"],
  ["provider.free-limit", "quota-exceeded"],
  ["provider.go-limit", "quota-exceeded"],
  ["provider.chatgpt-limit", "quota-exceeded"],
  ["provider.budget-limit", "quota-exceeded"],
  ["provider.model-budget-limit", "quota-exceeded"],
]);

export function failureOf(error: unknown): Failure {
  const { type, message, status } = objectOf(error);
  return defined({ message: textOf(message) || textOf(type), status: numberOf(status), code: codes.get(type) });
}
