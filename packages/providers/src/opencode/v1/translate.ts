/** What OpenCode's events mean for one prompt. No I/O, clock or randomness. */
import type { Activity, FinishReason, JsonObject } from "@turnwise/transcript";
import type { AgentEvent } from "@turnwise/transcript/provider";
import { nest } from "../../agent/agent-events.ts";
import type { Failure } from "../../agent/index.ts";
import { abortedCommand } from "../../agent/opencode/guard.ts";
import { mediaOf } from "../../agent/opencode/history.ts";
import { kindOf, planOf, reportedDiffs } from "../../agent/opencode/tools.ts";
import { defined, listOf, numberOf, objectOf, textOf } from "../../http/json.ts";
import { hostToolName, usageOf } from "../shapes.ts";

interface Call {
  /** The part's id. Models reuse call ids. */
  id: string;
  streamed: string;
}

export class Translator {
  /** Whether OpenCode has begun on the prompt. An idle before that is left over from the last one. */
  started = false;
  stopped = false;
  failure: Failure | undefined;
  reason: FinishReason = "done";
  /** Whether the last model call ended the answer. OpenCode also goes idle when it is aborted or breaks down. */
  isWhole = false;
  /** The newest user message that a model call has answered. */
  answered = "";
  readonly #root: string;
  /** The id of the prompt's own message. Ids ascend. */
  #promptId = "";
  /** For this session and its sub-agents' sessions: the activities that each is nested in. */
  readonly #parents = new Map<string, string[]>();
  /** The assistant messages of this prompt, by whether they are complete. */
  readonly #messages = new Map<string, boolean>();
  readonly #items = new Map<string, { kind: "content" | "reasoning"; sessionId: string }>();
  readonly #calls = new Map<string, Call>();
  readonly #models = new Map<string, string>();
  /** Parts and messages that need nothing more, so that repeats are skipped. */
  readonly #done = new Set<string>();

  constructor(sessionId: string) {
    this.#root = sessionId;
    this.#parents.set(sessionId, []);
  }

  /** `undefined` for a session that is not part of this prompt. */
  parentsOf(sessionId: string): string[] | undefined {
    return this.#parents.get(sessionId);
  }

  /** The id of a call's activity, once its input has been reported. */
  activityOf(sessionId: string, callId: string): string | undefined {
    return this.#calls.get(`${sessionId}/${callId}`)?.id;
  }

  translate(type: string, properties: JsonObject): AgentEvent[] {
    const sessionId = textOf(properties.sessionID);
    const parents = this.#parents.get(sessionId);
    if (!parents) return [];
    return this.#translate(type, properties, sessionId).map((event) => nest(parents, event));
  }

  #translate(type: string, properties: JsonObject, sessionId: string): AgentEvent[] {
    switch (type) {
      case "message.part.delta": {
        const [itemId, text] = [textOf(properties.partID), textOf(properties.delta)];
        const kind = this.#items.get(itemId)?.kind;
        return kind && text ? [{ type: `${kind}.delta`, itemId, text }] : [];
      }
      case "message.part.updated":
        return this.#part(objectOf(properties.part), sessionId);
      case "message.updated":
        return this.#message(objectOf(properties.info), sessionId);
      case "session.status":
        return this.#status(objectOf(properties.status), sessionId);
      case "session.error":
        if (sessionId !== this.#root) return [];
        this.failure ??= failureOf(objectOf(properties.error));
        // No idle follows a prompt that OpenCode refused outright.
        if (!this.started && this.failure) this.stopped = true;
        return [];
      case "todo.updated":
        return [{ type: "plan.updated", entries: planOf(properties.todos) }];
      default:
        return [];
    }
  }

  #status(status: JsonObject, sessionId: string): AgentEvent[] {
    if (status.type === "retry") {
      const cut = [...this.#items].filter(([, item]) => item.sessionId === sessionId).map(([itemId]) => itemId);
      for (const itemId of cut) this.#items.delete(itemId);
      const message = `OpenCode is retrying (attempt ${status.attempt}): ${textOf(status.message)}`;
      const discards = cut.map((itemId): AgentEvent => ({ type: "item.discarded", itemId }));
      return [...discards, { type: "notice", code: "retry", level: "warning", message }];
    }
    if (sessionId !== this.#root) return [];
    if (status.type === "busy") [this.started, this.stopped] = [true, false];
    // After an abort or an error, one idle comes before the last updates and another after them.
    if (status.type === "idle" && this.started) this.stopped = [...this.#messages.values()].every(Boolean);
    return [];
  }

  #message(info: JsonObject, sessionId: string): AgentEvent[] {
    const id = textOf(info.id);
    const complete = objectOf(info.time).completed !== undefined;
    const isNew = !this.#models.has(id);
    if (info.role === "user" && !this.started && id > this.#promptId) this.#promptId = id;
    // OpenCode reports a message as it is when the event is sent. On a busy machine, a new one may be complete by then.
    const isEarlier = isNew && complete && !(this.started && id > this.#promptId);
    if (info.role !== "assistant" || isEarlier) return [];
    this.#models.set(id, `${info.providerID}/${info.modelID}`);
    if (sessionId === this.#root) {
      this.#messages.set(id, complete);
      this.answered = textOf(info.parentID);
      this.isWhole = complete && !["", "tool-calls", "unknown"].includes(textOf(info.finish));
      // Another model call means that OpenCode got past the error, as it does by compacting after an overflow.
      if (isNew) this.failure = undefined;
      if (info.error) this.failure ??= failureOf(objectOf(info.error));
      if (complete)
        this.reason = info.finish === "length" ? "length" : info.finish === "content-filter" ? "refusal" : "done";
    }
    if (!isNew || info.summary !== true) return [];
    this.#done.add(id);
    return [{ type: "notice", code: "agent-compacted", level: "info", message: "OpenCode summarized its history." }];
  }

  #part(part: JsonObject, sessionId: string): AgentEvent[] {
    const [id, messageId] = [textOf(part.id), textOf(part.messageID)];
    // This leaves out the echo of the user's text, and changes to earlier turns.
    const model = this.#models.get(messageId);
    if (!model || this.#done.has(id)) return [];
    if (part.type === "step-finish") {
      this.#done.add(id);
      return [defined({ type: "step.completed", model, usage: usageOf(part), afterCalls: true })];
    }
    if (this.#done.has(messageId)) return [];
    if (part.type === "tool") return this.#tool(id, part, sessionId);
    if (part.type !== "text" && part.type !== "reasoning") return [];
    const kind = part.type === "text" ? "content" : "reasoning";
    if (objectOf(part.time).end === undefined) {
      this.#items.set(id, { kind, sessionId });
      return [];
    }
    this.#items.delete(id);
    this.#done.add(id);
    return part.text ? [{ type: "item.completed", itemId: id, kind, text: textOf(part.text) }] : [];
  }

  #tool(id: string, part: JsonObject, sessionId: string): AgentEvent[] {
    const [name, state] = [textOf(part.tool), objectOf(part.state)];
    const metadata = objectOf(state.metadata);
    // A call that is still pending has no input, and may yet turn out to be of another tool.
    if (state.status === "pending") return [];
    const key = `${sessionId}/${textOf(part.callID)}`;
    const events: AgentEvent[] = [];
    let call = this.#calls.get(key);
    if (call?.id !== id) {
      call = { id, streamed: "" };
      this.#calls.set(key, call);
      const activity = { id, kind: kindOf(name), name, status: "pending", input: state.input } as const;
      events.push({ type: "activity.upsert", activity });
    }
    const child = textOf(metadata.sessionId);
    if (name === "task" && child) this.#parents.set(child, [...(this.#parents.get(sessionId) ?? []), id]);

    if (state.status === "running") {
      // Each snapshot holds all the output so far, until it grows long and only its end is kept.
      const output = textOf(metadata.output);
      const text = output.startsWith(call.streamed) ? output.slice(call.streamed.length) : "";
      if (text) events.push({ type: "activity.delta", activityId: id, field: "output", text });
      call.streamed += text;
    } else {
      this.#done.add(id);
      this.#calls.delete(key);
      events.push({ type: "activity.upsert", activity: { id, ...outcomeOf(name, state, metadata) } });
    }
    // The host records its own tools, and the todo list is shown as a plan.
    return name === "todowrite" || hostToolName.test(name) ? [] : events;
  }
}

function outcomeOf(name: string, state: JsonObject, metadata: JsonObject): Partial<Activity> {
  if (state.status === "error") return { status: metadata.interrupted ? "cancelled" : "failed", output: state.error };
  const output = textOf(state.output);
  // A command counts as completed for OpenCode however it ended.
  const aborted = metadata.exit === null && output.includes(abortedCommand);
  const failed = name === "invalid" || (name === "bash" && metadata.exit !== 0);
  const diffs = reportedDiffs(metadata);
  const attachments = listOf(state.attachments).flatMap(mediaOf);
  return defined({
    status: aborted ? "cancelled" : failed ? "failed" : "completed",
    // The model is not given what a cancelled command printed, but the host is.
    output: aborted ? textOf(metadata.output) || output : output,
    exitCode: numberOf(metadata.exit),
    diffs: diffs.length > 0 ? diffs : undefined,
    attachments: attachments.length > 0 ? attachments : undefined,
  });
}

function failureOf({ name, data }: JsonObject): Failure | undefined {
  if (name === "MessageAbortedError" || name === "MessageOutputLengthError" || name === "ContentFilterError")
    return undefined;
  const { message, statusCode } = objectOf(data);
  const code =
    name === "ProviderAuthError" ? "not-signed-in" : name === "ContextOverflowError" ? "context-overflow" : undefined;
  return defined({ message: textOf(message) || textOf(name), status: numberOf(statusCode), code });
}
