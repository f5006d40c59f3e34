import type { FinishReason, JsonObject } from "@turnwise/transcript";
import type { AgentEvent } from "@turnwise/transcript/provider";
import { z } from "zod";
import { type Failure, nest } from "../agent/index.ts";
import { type CallNames, Calls } from "./calls.ts";
import * as wire from "./wire.ts";

const update = z.object({
  type: z.string(),
  contentIndex: z.number(),
  delta: wire.text,
  id: wire.text,
  toolName: wire.text,
  partial: z.unknown().optional(),
});
const retry = z.object({ attempt: wire.count, maxAttempts: wire.count, errorMessage: wire.text });
const compaction = z.object({ result: z.object({ usage: wire.optional(wire.usage) }) });
const subagent = z.object({
  id: z.string(),
  sessionFile: wire.text,
  parentToolCallId: wire.text,
  event: wire.optional(z.looseObject({})),
});

/** The vendors' own stop reasons for a refusal, which the agents report as an error. */
const REFUSAL =
  /refus|sensitive|content_filter|guardrail|safety|recitation|^language$|blocklist|prohibited|spii|escalation|model_armor/i;

/** Oh My Pi and older versions of Pi give the vendor's reason only within the error's words, or not at all. */
const REASON_IN_WORDS = /(?:(?:finish|stop)[_ ]reason|stopped with|incomplete): (\w+)|model (refused) to/i;

function wasRefused({ stopReason, rawStopReason, stopDetails, errorMessage = "" }: wire.WireMessage): boolean {
  const reasons = [rawStopReason, stopDetails?.type, ...(REASON_IN_WORDS.exec(errorMessage)?.slice(1) ?? [])];
  return stopReason === "error" && reasons.some((reason) => REFUSAL.test(reason ?? ""));
}

/** Only these end a run: `turn_end` is one model call, and Pi repeats `agent_end` on every retry. */
export function endsRun(dialect: "pi" | "omp", frame: JsonObject): boolean {
  return dialect === "pi" ? frame.type === "agent_settled" : frame.type === "agent_end" && frame.isTerminal !== false;
}

/** Turns the frames of one prompt into events. It does no I/O. A sub-agent gets a translator of its own. */
export class Translator {
  readonly calls: Calls;
  /** The activities that this agent is nested in, outermost first. */
  readonly parents: string[];
  /** How the last model call ended. Pi reports a failure here and nowhere else. */
  outcome: { reason: FinishReason } | { failure: Failure } = { reason: "done" };
  readonly #names: CallNames;
  readonly #prefix: string;
  readonly #subagents = new Map<string, { translator: Translator; sessionFile: string | undefined }>();
  #message = 0;
  #items = new Set<string>();
  #streamedCalls = new Map<number, string>();

  constructor(names: CallNames, prefix = "", parents: string[] = []) {
    this.#names = names;
    this.#prefix = prefix;
    this.parents = parents;
    this.calls = new Calls(prefix, names);
  }

  /** The translator of the sub-agent that keeps this session file. */
  subagentAt(sessionFile: string): Translator | undefined {
    return [...this.#subagents.values()].find((each) => each.sessionFile === sessionFile)?.translator;
  }

  /** Puts an event of this agent under its parents. */
  nest(event: AgentEvent, parents = this.parents): AgentEvent {
    return nest(parents, event);
  }

  translate(frame: JsonObject): AgentEvent[] {
    switch (frame.type) {
      case "message_update":
        return this.#update(frame.assistantMessageEvent);
      case "message_end":
        return this.#end(wire.message.safeParse(frame.message).data);
      case "tool_execution_start":
      case "tool_execution_update":
      case "tool_execution_end":
        return this.calls.translate(frame);
      case "auto_retry_start":
        return [...this.#discard(), retryNotice(retry.parse(frame))];
      case "compaction_end":
      case "auto_compaction_end":
        return compacted(compaction.safeParse(frame).data);
      case "extension_error":
        return [
          { type: "notice", code: "agent-message", level: "warning", message: `An extension failed: ${frame.error}` },
        ];
      case "subagent_lifecycle":
      case "subagent_event":
        return this.#subagent(subagent.safeParse(frame.payload).data);
      default:
        return [];
    }
  }

  #update(raw: unknown): AgentEvent[] {
    const event = update.safeParse(raw).data;
    if (!event) return [];
    const { type, contentIndex, delta: text } = event;
    if (type === "toolcall_start") {
      const shown = event.id ? undefined : wire.message.safeParse(event.partial).data?.content[contentIndex];
      const [id, name] = [event.id ?? shown?.id, event.toolName ?? shown?.name];
      if (!id || !name) return [];
      this.#streamedCalls.set(contentIndex, id);
      return this.calls.announce(id, name);
    }
    if (!text) return [];
    if (type === "toolcall_delta") return this.calls.argumentsDelta(this.#streamedCalls.get(contentIndex) ?? "", text);
    if (type !== "text_delta" && type !== "thinking_delta") return [];
    // Blocks overlap, so only their index tells them apart.
    const itemId = this.#itemId(contentIndex);
    this.#items.add(itemId);
    return [{ type: type === "text_delta" ? "content.delta" : "reasoning.delta", itemId, text }];
  }

  #end(message: wire.WireMessage | undefined): AgentEvent[] {
    if (message?.role !== "assistant") return [];
    const { stopReason, errorMessage = "The model call failed", errorStatus } = message;
    const usage = wire.usageOf(message.usage);
    const step: AgentEvent = {
      type: "step.completed",
      ...(usage && { usage }),
      model: `${message.provider}/${message.model}`,
    };
    const isRefusal = wasRefused(message);
    const hasFailed = (stopReason === "error" && !isRefusal) || stopReason === "aborted";
    // What a failed call streamed stays open: a retry discards it, and otherwise core closes it.
    const events = hasFailed ? this.calls.abandon(this.#streamedCalls.values()) : this.#complete(message.content);
    this.outcome = hasFailed
      ? {
          failure: {
            message: errorMessage,
            status: errorStatus,
            ...(stopReason === "aborted" && { code: "interrupted" }),
          },
        }
      : { reason: isRefusal ? "refusal" : stopReason === "length" ? "length" : "done" };
    this.#message++;
    this.#streamedCalls = new Map();
    return hasFailed && !usage ? events : [...events, step];
  }

  #complete(blocks: wire.Block[]): AgentEvent[] {
    const events = blocks.flatMap((block, index): AgentEvent[] => {
      const text = block.type === "thinking" ? block.thinking : block.type === "text" ? block.text : undefined;
      if (!text) return [];
      const itemId = this.#itemId(index);
      this.#items.delete(itemId);
      return [{ type: "item.completed", itemId, kind: block.type === "text" ? "content" : "reasoning", text }];
    });
    return [...this.#discard(), ...events];
  }

  #discard(): AgentEvent[] {
    const events = [...this.#items].map((itemId): AgentEvent => ({ type: "item.discarded", itemId }));
    this.#items = new Set();
    return events;
  }

  #itemId(contentIndex: number): string {
    return `${this.#prefix}${this.#message}.${contentIndex}`;
  }

  #subagent(payload: z.infer<typeof subagent> | undefined): AgentEvent[] {
    if (!payload) return [];
    const { id, sessionFile, parentToolCallId = "", event } = payload;
    const known = this.#subagents.get(id)?.translator;
    if (known) return event ? known.translate(event).map((each) => known.nest(each)) : [];
    const agents = [...this.#subagents.values()].map(({ translator }) => translator).reverse();
    const parent = [...agents, this].find(({ calls }) => calls.idOf(parentToolCallId));
    const activityId = parent?.calls.idOf(parentToolCallId);
    if (parent && activityId) {
      const translator = new Translator(this.#names, `${id}/`, [...parent.parents, activityId]);
      this.#subagents.set(id, { translator, sessionFile });
    }
    return [];
  }
}

function retryNotice({ attempt, maxAttempts, errorMessage }: z.infer<typeof retry>): AgentEvent {
  const message = `Retry ${attempt} of ${maxAttempts} after: ${errorMessage ?? "an error"}`;
  return { type: "notice", code: "retry", level: "warning", message };
}

function compacted(frame: z.infer<typeof compaction> | undefined): AgentEvent[] {
  if (!frame) return [];
  const usage = wire.usageOf(frame.result.usage);
  const notice: AgentEvent = {
    type: "notice",
    code: "agent-compacted",
    level: "info",
    message: "The agent summarized its older history.",
  };
  return usage ? [notice, { type: "step.completed", usage, aside: true }] : [notice];
}
