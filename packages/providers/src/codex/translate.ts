/** What Codex's notifications mean. No I/O: frames go in, and events come out. */
import type { PlanEntry, Usage } from "@turnwise/transcript";
import type { AgentEvent } from "@turnwise/transcript/provider";
import { nest } from "../agent/index.ts";
import { callOf, outcomeOf } from "./activities.ts";
import { failureOf } from "./failures.ts";
import type { Frame, Item, Params, Tokens } from "./protocol.ts";
import { Scripts } from "./scripts.ts";

type Step = Extract<AgentEvent, { type: "step.completed" }>;

/** The session's own thread, or a sub-agent's. */
export interface Thread {
  id: string;
  parent?: Thread;
  /** The activities that its events are nested in. A sub-agent gets a new one for each of its turns. */
  parents: string[];
  /** What a sub-agent was asked, or else its name. */
  task?: string;
  /** Its running turn. */
  turnId?: string;
  /** It was spawned, and its first turn is yet to start. */
  expected?: boolean;
  /** The ids of messages that are streaming. */
  streaming: Set<string>;
  /** Actions that have not ended. */
  actions: Map<string, Item>;
  scripts: Scripts;
  lastText?: string;
  /** Set from a final answer until the next input, with the ids of the commentary that came in between. */
  afterthoughts?: Set<string>;
  total?: Tokens;
  reportsResponses?: boolean;
  /** What the running turn has used, as Codex has reported it and as we have counted it. Its file may tell us first. */
  reported?: Tokens;
  counted?: Tokens;
  /** A model call was counted from the file, and Codex has yet to report it. */
  isAhead?: boolean;
}

export class Translator {
  readonly root: Thread;
  readonly threads = new Map<string, Thread>();
  /** Codex's own choice, while the prompt names no model. */
  defaultModel: string | undefined;

  readonly #redact: (text: string) => string;

  /** `redact` cleans Codex's warnings and errors, which may quote a key. */
  constructor(threadId: string, redact: (text: string) => string) {
    this.#redact = redact;
    this.root = this.#add({ id: threadId });
  }

  /** Whether Codex or any of its sub-agents is at work. */
  get busy(): boolean {
    return [...this.threads.values()].some(({ turnId, expected }) => turnId !== undefined || expected);
  }

  translate({ method, params }: Frame): AgentEvent[] {
    const thread = this.threads.get(params.threadId);
    if (!thread) return [];
    if (method === "turn/started") return startTurn(thread, params);
    const events = this.#within(thread, method, params).map((event) => nest(thread.parents, event));
    return method === "turn/completed" ? [...events, ...endTurn(thread, params, this.#redact)] : events;
  }

  /** Counts a model call that is in the thread's file, unless Codex has reported it. */
  recorded(thread: Thread, turnTotal: Tokens): AgentEvent[] {
    const step = countUpTo(thread, turnTotal);
    if (!step.usage) return [];
    thread.isAhead = true;
    return [nest(thread.parents, this.#named(step))];
  }

  #named(step: AgentEvent): AgentEvent {
    return step.type === "step.completed" && this.defaultModel ? { ...step, model: this.defaultModel } : step;
  }

  #within(thread: Thread, method: string, params: Params): AgentEvent[] {
    const { item, itemId = "", delta = "" } = params;
    switch (method) {
      case "item/agentMessage/delta":
      case "item/plan/delta":
        return stream(thread, thread.afterthoughts?.has(itemId) ? "reasoning.delta" : "content.delta", itemId, delta);
      case "item/reasoning/summaryTextDelta":
      case "item/reasoning/textDelta":
        return stream(thread, "reasoning.delta", itemId, delta);
      case "item/reasoning/summaryPartAdded":
        return thread.streaming.has(itemId) ? stream(thread, "reasoning.delta", itemId, "\n\n") : [];
      case "item/commandExecution/outputDelta":
        return [{ type: "activity.delta", activityId: itemId, field: "output", text: delta }];
      case "item/started":
      case "item/completed":
        if (!item) return [];
        this.#link(thread, item);
        notePhase(thread, item);
        if (method === "item/started" && item.id.startsWith("exec-")) thread.scripts.noteCall();
        if (item.status === "declined") thread.scripts.noteDenial();
        return method === "item/started" ? startItem(thread, item) : completeItem(thread, item);
      case "rawResponseItem/completed":
        // History that is added comes this way too.
        return item && params.turnId === thread.turnId ? thread.scripts.translate(item) : [];
      case "turn/plan/updated":
        thread.scripts.noteCall();
        return [{ type: "plan.updated", entries: (params.plan ?? []).map(planEntry) }];
      case "rawResponse/completed":
        return countResponse(thread, params).map((step) => this.#named(step));
      case "thread/tokenUsage/updated":
        return countTokens(thread, params).map((step) => this.#named(step));
      case "error":
        return params.willRetry && params.error ? retry(thread, this.#redact(failureOf(params.error).message)) : [];
      case "warning":
        return [
          { type: "notice", code: "agent-message", level: "warning", message: this.#redact(params.message ?? "") },
        ];
      case "turn/completed":
        // The commands of a turn that was cut short are ended with it.
        if (params.turn?.status !== "completed") return [];
        // What still runs has become a background terminal, and ends after its turn.
        return [...thread.actions.values()].map(({ id, type }) => ({
          type: "activity.upsert",
          activity:
            type === "imageView"
              ? { id, status: "failed", output: "The image could not be opened." }
              : { id, status: "background" },
        }));
      default:
        return [];
    }
  }

  /** Learns the ids of sub-agents from the calls that start or address them. */
  #link(parent: Thread, item: Item): void {
    const spawned = item.tool === "spawnAgent" || item.kind === "started";
    for (const id of item.receiverThreadIds ?? (item.agentThreadId ? [item.agentThreadId] : [])) {
      const child = this.threads.get(id) ?? this.#add({ id, parent, expected: spawned });
      child.task = item.prompt ?? child.task ?? item.agentPath;
    }
  }

  #add(known: Pick<Thread, "id" | "parent" | "expected">): Thread {
    const thread = { ...known, parents: [], streaming: new Set<string>(), actions: new Map(), scripts: new Scripts() };
    this.threads.set(thread.id, thread);
    return thread;
  }
}

function startTurn(thread: Thread, { turn }: Params): AgentEvent[] {
  Object.assign(thread, { turnId: turn?.id, expected: false, lastText: undefined, afterthoughts: undefined });
  Object.assign(thread, { reported: undefined, counted: undefined, isAhead: false });
  if (!thread.parent || !turn) return [];
  thread.parents = [...thread.parent.parents, turn.id];
  const input = { message: thread.task };
  const activity = {
    id: turn.id,
    kind: "agent",
    name: "spawn_agent",
    status: "running",
    input,
    title: thread.task,
  } as const;
  return [nest(thread.parent.parents, { type: "activity.upsert", activity })];
}

function endTurn(thread: Thread, { turn }: Params, redact: (text: string) => string): AgentEvent[] {
  thread.turnId = undefined;
  thread.streaming.clear();
  thread.actions.clear();
  if (!thread.parent || !turn) return [];
  const status = turn.status === "completed" ? "completed" : turn.status === "failed" ? "failed" : "cancelled";
  const activity = {
    id: turn.id,
    status,
    output: turn.error ? redact(turn.error.message) : (thread.lastText ?? ""),
  } as const;
  return [nest(thread.parents.slice(0, -1), { type: "activity.upsert", activity })];
}

function stream(thread: Thread, type: "content.delta" | "reasoning.delta", itemId: string, text: string): AgentEvent[] {
  if (text === "") return [];
  thread.streaming.add(itemId);
  return [{ type, itemId, text }];
}

/** The last message counts as the answer, so commentary that follows the answer is shown as reasoning. */
function notePhase(thread: Thread, { type, id, phase, delivery }: Item): void {
  // Codex calls it a final answer, but the work goes on.
  if (delivery === "async") return;
  if (type === "userMessage") thread.afterthoughts = undefined;
  else if (phase === "final_answer") thread.afterthoughts ??= new Set();
  else if (phase === "commentary") thread.afterthoughts?.add(id);
}

function startItem(thread: Thread, item: Item): AgentEvent[] {
  const call = callOf(item);
  if (!call) return [];
  thread.actions.set(item.id, item);
  const { intent, ...known } = call;
  const activity = { id: item.id, ...known, status: "pending", title: intent.title, diffs: intent.diffs } as const;
  return [{ type: "activity.upsert", activity }];
}

function completeItem(thread: Thread, item: Item): AgentEvent[] {
  if (item.type === "contextCompaction") {
    return [{ type: "notice", code: "agent-compacted", level: "info", message: "Codex compacted its context." }];
  }
  if (thread.afterthoughts?.has(item.id)) return completeText(thread, "reasoning", item.id, item.text ?? "");
  if (item.type === "agentMessage" || item.type === "plan") {
    thread.lastText = item.text;
    return completeText(thread, "content", item.id, item.text ?? "");
  }
  if (item.type === "reasoning") {
    return completeText(
      thread,
      "reasoning",
      item.id,
      (item.summary?.length ? item.summary : (item.content ?? [])).join("\n\n"),
    );
  }
  const call = callOf(item);
  if (!call) return [];
  // A search's query is known only now. The end of a background command adds to what an earlier turn reported.
  const { intent, ...known } = call;
  const described = thread.actions.delete(item.id) && { ...known, title: intent.title };
  return [{ type: "activity.upsert", activity: { id: item.id, ...described, ...outcomeOf(item) } }];
}

/** A message that was not streamed still gets a delta, for those who print only deltas. */
function completeText(thread: Thread, kind: "content" | "reasoning", itemId: string, text: string): AgentEvent[] {
  const completed: AgentEvent = { type: "item.completed", itemId, kind, ...(text && { text }) };
  if (thread.streaming.delete(itemId)) return [completed];
  return text ? [{ type: `${kind}.delta`, itemId, text }, completed] : [];
}

/** A retry streams the answer again as a new item, and never closes the old one. */
function retry(thread: Thread, message: string): AgentEvent[] {
  const discarded = [...thread.streaming].map((itemId): AgentEvent => ({ type: "item.discarded", itemId }));
  thread.streaming.clear();
  return [...discarded, { type: "notice", code: "retry", level: "warning", message }];
}

/** It comes as the model's response ends, but only in a thread that this process started. */
function countResponse(thread: Thread, { usage, turnId }: Params): AgentEvent[] {
  if (turnId !== thread.turnId) return [];
  thread.reportsResponses = true;
  return [stepOf((key) => usage?.[key] ?? 0)];
}

/** Codex repeats `last` on resume and when a response has no usage, so a step is the change in `total`. */
function countTokens(thread: Thread, { tokenUsage, turnId }: Params): AgentEvent[] {
  if (!tokenUsage || thread.reportsResponses) return [];
  const { total, last } = tokenUsage;
  const before = thread.total;
  thread.total = total;
  if (turnId !== thread.turnId) return [];
  const change = (key: keyof Tokens): number => (before ? (total[key] ?? 0) - (before[key] ?? 0) : (last[key] ?? 0));
  thread.reported = tokensOf((key) => (thread.reported?.[key] ?? 0) + change(key));
  const step = countUpTo(thread, thread.reported);
  if (!thread.isAhead) return [{ ...step, afterCalls: true }];
  thread.isAhead = false;
  return step.usage ? [{ ...step, aside: true }] : [];
}

/** The part of a turn's total that has not been counted yet. */
function countUpTo(thread: Thread, total: Tokens): Step {
  const before = (key: keyof Tokens): number => thread.counted?.[key] ?? 0;
  const counted = tokensOf((key) => Math.max(before(key), total[key] ?? 0));
  const step = stepOf((key) => counted[key] - before(key));
  thread.counted = counted;
  return step;
}

function tokensOf(count: (key: keyof Tokens) => number): Required<Tokens> {
  return {
    inputTokens: count("inputTokens"),
    outputTokens: count("outputTokens"),
    cachedInputTokens: count("cachedInputTokens"),
    cacheWriteInputTokens: count("cacheWriteInputTokens"),
    reasoningOutputTokens: count("reasoningOutputTokens"),
  };
}

function stepOf(count: (key: keyof Tokens) => number): Step {
  if (count("inputTokens") + count("outputTokens") <= 0) return { type: "step.completed" };
  const usage: Usage = {
    inputTokens: count("inputTokens"),
    outputTokens: count("outputTokens"),
    cacheReadTokens: count("cachedInputTokens"),
    reasoningTokens: count("reasoningOutputTokens"),
    ...(count("cacheWriteInputTokens") > 0 && { cacheWriteTokens: count("cacheWriteInputTokens") }),
  };
  return { type: "step.completed", usage };
}

function planEntry({ step, status }: { step: string; status: string }): PlanEntry {
  return { text: step, status: status === "inProgress" ? "running" : status === "completed" ? "completed" : "pending" };
}
