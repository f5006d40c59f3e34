/** What Claude Code's messages mean. No I/O: frames go in, and events come out. */
import type { AgentEvent } from "@turnwise/transcript/provider";
import { nest } from "../agent/index.ts";
import type { Calls } from "./calls.ts";
import { blocksOf } from "./history.ts";
import type { ApiUsage, Block, Frame, StreamEvent } from "./protocol.ts";
import { kindOf } from "./tools.ts";
import { estimatedOutput, stepUsage, totalsOf } from "./usage.ts";

/** The message that the main agent is streaming. A sub-agent's messages arrive whole. */
interface Stream {
  messageId: string | undefined;
  model: string | undefined;
  usage: ApiUsage;
  reported?: boolean;
  /** By index: each block that is shown, as an item or an activity. */
  blocks: Map<number, { id: string; isCall: boolean; done: boolean }>;
}

export class Translator {
  readonly #calls: Calls;
  #stream: Stream | undefined;
  /** The id of each sub-agent's latest message. */
  readonly #nestedMessages = new Map<string, string | undefined>();
  #lastItem = 0;

  constructor(calls: Calls) {
    this.#calls = calls;
  }

  /** Whether the main agent's reply has begun, and its cost is not yet known. */
  get isReplying(): boolean {
    return this.#stream !== undefined && !this.#stream.reported;
  }

  translate(frame: Frame): AgentEvent[] {
    switch (frame.type === "system" ? frame.subtype : frame.type) {
      case "stream_event":
        return frame.event && !frame.parent_tool_use_id ? this.#streamed(frame.event, frame) : [];
      case "assistant":
        // A made-up message holds an error, which the result repeats.
        if (frame.message?.model === "<synthetic>") return [];
        return [
          ...this.#nestedStep(frame),
          ...blocksOf(frame.message?.content).flatMap((block) => this.#whole(block, frame)),
        ];
      case "user":
        return blocksOf(frame.message?.content).flatMap((block) => this.#calls.end(block, frame.tool_use_result));
      case "task_started":
        return this.#calls.startTask(frame);
      case "task_progress":
        this.#calls.noteWorkflowAgents(frame);
        return [];
      case "task_notification":
        return this.#calls.endTask(frame);
      case "api_retry": {
        const message = `Claude Code is retrying after ${frame.error_status ?? frame.error} (${frame.attempt} of ${frame.max_retries}).`;
        return [{ type: "notice", code: "retry", level: "warning", message }];
      }
      case "compact_boundary":
        return [
          { type: "notice", code: "agent-compacted", level: "info", message: "Claude Code compacted its context." },
        ];
      case "result":
        return this.#endResult(frame);
      default:
        return [];
    }
  }

  #streamed(event: StreamEvent, frame: Frame): AgentEvent[] {
    const { index = 0, delta, content_block: block, message } = event;
    if (event.type === "message_start") {
      const previous = this.#endStep();
      this.#stream = { messageId: message?.id, model: message?.model, usage: { ...message?.usage }, blocks: new Map() };
      return previous;
    }
    const stream = this.#stream;
    if (!stream) return [];
    switch (event.type) {
      case "content_block_start": {
        const { type, id = "", name = "" } = block ?? {};
        if (type !== "tool_use" || !this.#calls.isShown(name)) return [];
        stream.blocks.set(index, { id, isCall: true, done: false });
        return [{ type: "activity.upsert", activity: { id, kind: kindOf(name), name, status: "pending" } }];
      }
      case "content_block_delta": {
        let shown = stream.blocks.get(index);
        const { text, thinking, partial_json: json } = delta ?? {};
        if (json) return shown ? [{ type: "activity.delta", activityId: shown.id, field: "input", text: json }] : [];
        const piece = text || thinking;
        if (!piece) return [];
        shown ??= { id: this.#newItemId(), isCall: false, done: false };
        stream.blocks.set(index, shown);
        return [{ type: text ? "content.delta" : "reasoning.delta", itemId: shown.id, text: piece }];
      }
      case "message_delta":
        Object.assign(stream.usage, Object.fromEntries(Object.entries(event.usage ?? {}).filter(([, count]) => count)));
        return [];
      case "message_stop": {
        const abandoned = frame.abandoned_blocks ?? event.abandoned_blocks;
        return abandoned ? abandon(stream, abandoned.from_block_index) : this.#endStep();
      }
      default:
        return [];
    }
  }

  /** Each block comes again, whole, when it has been streamed, and only so when it has not. */
  #whole(block: Block, { message, parent_tool_use_id: parent }: Frame): AgentEvent[] {
    const parents = this.#calls.within(parent);
    if (block.type === "tool_use") return this.#calls.begin(block, parents);
    const text = block.text ?? block.thinking;
    if (!text) return [];
    const kind = block.type === "text" ? "content" : "reasoning";
    const blocks =
      !parent && this.#stream && message?.id === this.#stream.messageId ? this.#stream.blocks.values() : [];
    const streamed = [...blocks].findLast(({ isCall, done }) => !isCall && !done);
    if (streamed) streamed.done = true;
    const itemId = streamed?.id ?? this.#newItemId();
    const events: AgentEvent[] = streamed ? [] : [{ type: `${kind}.delta`, itemId, text }];
    events.push({ type: "item.completed", itemId, kind, text });
    return events.map((event) => nest(parents, event));
  }

  /** A stream that breaks off has no end, and is reported when the next begins. */
  #endStep(): AgentEvent[] {
    const stream = this.#stream;
    if (!stream || stream.reported) return [];
    stream.reported = true;
    return [{ type: "step.completed", usage: stepUsage(stream.usage), model: stream.model }];
  }

  /**
   * A sub-agent's message comes once for each block, with its output not yet counted. That is estimated from the blocks,
   * so that a budget holds, and the result corrects it.
   */
  #nestedStep({ message, parent_tool_use_id: parent }: Frame): AgentEvent[] {
    if (!parent || !message?.usage) return [];
    const aside = this.#nestedMessages.get(parent) === message.id;
    this.#nestedMessages.set(parent, message.id);
    const usage = stepUsage(aside ? {} : message.usage);
    usage.outputTokens = Math.max(usage.outputTokens ?? 0, estimatedOutput(blocksOf(message.content)));
    const step = { type: "step.completed", usage, model: message.model, ...(aside && { aside }) } as const;
    return [nest(this.#calls.within(parent), step)];
  }

  #endResult({ model_usage_since_last_result: models = {} }: Frame): AgentEvent[] {
    const events = this.#endStep();
    const totals = totalsOf(models);
    this.#stream = undefined;
    this.#nestedMessages.clear();
    return totals.length > 0 ? [...events, { type: "usage.reported", totals }] : events;
  }

  #newItemId(): string {
    return `item-${++this.#lastItem}`;
  }
}

/** The stream broke, and a retry sends these blocks again. */
function abandon({ blocks }: Stream, fromIndex: number): AgentEvent[] {
  const lost = [...blocks].filter(([index]) => index >= fromIndex);
  for (const [index] of lost) blocks.delete(index);
  return lost.map(([, { id, isCall }]) =>
    isCall
      ? { type: "activity.upsert", activity: { id, status: "cancelled" } }
      : { type: "item.discarded", itemId: id },
  );
}
