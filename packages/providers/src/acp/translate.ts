/** What an ACP agent's updates mean for one prompt. No I/O, clock or randomness. */
import { isDeepStrictEqual } from "node:util";
import type { Activity, JsonObject, Usage } from "@turnwise/transcript";
import type { AgentEvent } from "@turnwise/transcript/provider";
import { planOf } from "../agent/opencode/tools.ts";
import { defined, numberOf, objectOf, textOf } from "../http/json.ts";
import { attachmentsOf, diffsIn, imageOf, inputOf, isHostCall, kindOf, mergeCall, outputOf } from "./calls.ts";
import type { DialectName } from "./dialect.ts";

export class Translator {
  /** The session's cost so far, if the agent has said. */
  totalCostUsd: number | undefined;
  /** Set it on cancel: agents report a command that they killed as completed. */
  cancelled = false;
  /** Whether text has come since the last report of usage, which Gemini sends when a model call finishes. */
  unreported = false;
  readonly #dialect: DialectName;
  readonly #hostTools: ReadonlySet<string>;
  readonly #calls = new Map<string, JsonObject>();
  readonly #streamed = new Map<string, string>();
  /** Calls that were put to the gate, which from then on says whether they run. */
  readonly #gated = new Set<string>();
  #item: { itemId: string; kind: "content" | "reasoning"; messageId: unknown; text: string } | undefined;
  #items = 0;
  /** How much the model has said since the last report of usage. */
  #characters = 0;

  constructor(dialect: DialectName, hostTools: ReadonlySet<string>) {
    this.#dialect = dialect;
    this.#hostTools = hostTools;
  }

  translate(update: JsonObject): AgentEvent[] {
    switch (update.sessionUpdate) {
      case "agent_message_chunk":
        if (this.#dialect !== "qwen" || !objectOf(update._meta).usage) return this.#chunk("content", update);
        return [...this.endItem(), { type: "step.completed", usage: this.usageOf(objectOf(update._meta)) }];
      case "agent_thought_chunk":
        return this.#chunk("reasoning", update);
      case "tool_call":
      case "tool_call_update":
        return [...(this.knows(textOf(update.toolCallId)) ? [] : this.endItem()), ...this.#call(update)];
      case "plan":
        return [{ type: "plan.updated", entries: planOf(update.entries) }];
      case "usage_update": {
        this.unreported = false;
        const { amount, currency } = objectOf(update.cost);
        if (currency === "USD") this.totalCostUsd = numberOf(amount);
        return this.#dialect === "gemini" ? [this.#geminiStep(numberOf(update.used) ?? 0)] : [];
      }
      case "notice": {
        const message = [update.title, update.description].filter(Boolean).join(": ");
        return [
          { type: "notice", code: "agent-message", level: update.severity === "info" ? "info" : "warning", message },
        ];
      }
      default:
        return [];
    }
  }

  knows(callId: string): boolean {
    return this.#calls.has(callId);
  }

  /** The ids of the calls that are not over and have this input, or any. A hook names no id. */
  openCalls(input?: unknown): string[] {
    return [...this.#calls].flatMap(([id, { status, rawInput }]) => {
      const isOpen = status !== "completed" && status !== "failed";
      return isOpen && (input === undefined || isDeepStrictEqual(rawInput, input)) ? [id] : [];
    });
  }

  /** All that is known of a call, with this update. */
  callOf(update: JsonObject): JsonObject {
    return mergeCall(this.#calls.get(textOf(update.toolCallId)), update);
  }

  wasGated(callId: string): boolean {
    return this.#gated.has(callId);
  }

  /** Notes that a call goes to the gate, and gives all that is known of it. Its updates may come before or after. */
  gate(update: JsonObject): JsonObject {
    this.#gated.add(textOf(update.toolCallId));
    return this.#merge(update);
  }

  /** The text of the message that has not ended yet. */
  get openText(): string {
    return this.#item?.kind === "content" ? this.#item.text : "";
  }

  /** Takes that message back, and begins one with this text. */
  replaceText(text: string): AgentEvent[] {
    const cut = this.#item;
    this.#item = undefined;
    const events = this.#chunk("content", { content: { type: "text", text } });
    return cut ? [{ type: "item.discarded", itemId: cut.itemId }, ...events] : events;
  }

  /** ACP does not mark the end of a message: whatever comes next ends it. */
  endItem(): AgentEvent[] {
    const item = this.#item;
    this.#item = undefined;
    return item ? [{ type: "item.completed", itemId: item.itemId, kind: item.kind }] : [];
  }

  /** The tokens in a prompt's result. */
  usageOf(result: JsonObject): Usage {
    // OpenCode reports its last model call only, which is the whole turn's figure only if there was no other.
    if (this.#dialect === "opencode" && this.#calls.size > 0) return {};
    const usage = objectOf(result.usage);
    const [input, output, total] = [usage.inputTokens, usage.outputTokens, usage.totalTokens].map(numberOf);
    const [read, write, thought] = [usage.cachedReadTokens, usage.cachedWriteTokens, usage.thoughtTokens].map(numberOf);
    // Agents differ on whether the cache and the thoughts are inside the two main figures. The total tells.
    const [cached, thinking] = [(read ?? 0) + (write ?? 0), thought ?? 0];
    const outside = (total ?? 0) - (input ?? 0) - (output ?? 0);
    const both = outside === cached + thinking;
    // Gemini leaves its thoughts out of the total too.
    const addsThoughts = this.#dialect === "gemini" || both || outside === thinking;
    const addsCache = both || (!addsThoughts && outside === cached);
    return defined({
      inputTokens: (input ?? 0) + (addsCache ? cached : 0) || undefined,
      outputTokens: (output ?? 0) + (addsThoughts ? thinking : 0) || undefined,
      cacheReadTokens: read || undefined,
      cacheWriteTokens: write || undefined,
      reasoningTokens: thought || undefined,
    });
  }

  /** Gemini gives only the sum of a call's input and output. The prompt's result corrects this guess at the split. */
  #geminiStep(used: number): AgentEvent {
    const outputTokens = Math.min(used, Math.ceil(this.#characters / 4));
    this.#characters = 0;
    return { type: "step.completed", ...(used > 0 && { usage: { inputTokens: used - outputTokens, outputTokens } }) };
  }

  #chunk(kind: "content" | "reasoning", { content, messageId, _meta }: JsonObject): AgentEvent[] {
    let text = textIn(objectOf(content));
    if (text === undefined) return [...this.endItem(), this.#media(objectOf(content))];
    if (text === "") return [];
    if (this.#dialect === "gemini") {
      // The heading of a thought that has none.
      if (kind === "reasoning") text = text.replace(/^\*{4}\n/, "");
      if (kind === "content" && /^\[MODE_UPDATE\] \w+$/.test(text)) return [];
    }
    const isRetry = objectOf(_meta).retry || (this.#dialect === "gemini" && /^\[Retry \d+\/\d+\]/.test(text));
    if (kind === "reasoning" && isRetry) {
      const cut = this.#item;
      this.#item = undefined;
      const notice: AgentEvent = { type: "notice", code: "retry", level: "warning", message: text.trim() };
      return cut ? [{ type: "item.discarded", itemId: cut.itemId }, notice] : [notice];
    }
    this.unreported = true;
    this.#characters += text.length;
    // Gemini sends whole thoughts, trimmed, which would run together.
    const whole = this.#dialect === "gemini" && kind === "reasoning";
    const ended = !whole && this.#item?.kind === kind && this.#item.messageId === messageId ? [] : this.endItem();
    this.#item ??= { itemId: `item-${++this.#items}`, kind, messageId, text: "" };
    this.#item.text += text;
    return [...ended, { type: `${kind}.delta`, itemId: this.#item.itemId, text }];
  }

  /** A message is only text, so a picture in one is shown as an activity's attachment. */
  #media(block: JsonObject): AgentEvent {
    const attachments = imageOf(block);
    if (attachments.length > 0) {
      const id = `image-${++this.#items}`;
      return {
        type: "activity.upsert",
        activity: { id, kind: "tool", name: "show_image", input: {}, status: "completed", attachments },
      };
    }
    const message = `The agent's answer held ${textOf(block.type)} content, which was left out.`;
    return { type: "notice", code: "media-dropped", level: "warning", message };
  }

  #merge(update: JsonObject): JsonObject {
    const call = this.callOf(update);
    this.#calls.set(textOf(update.toolCallId), call);
    return call;
  }

  #call(update: JsonObject): AgentEvent[] {
    const call = this.#merge(update);
    const id = textOf(call.toolCallId);
    const { status = "pending", name } = call;
    // The host records its own tools. Until a call starts or asks, it may be one of them, and its input is unfinished.
    if (status === "pending" || isHostCall(call, this.#hostTools)) return [];
    if (name === "todowrite") {
      return status === "completed" ? [{ type: "plan.updated", entries: planOf(objectOf(call.rawInput).todos) }] : [];
    }
    const known = this.#gated.has(id) || this.#streamed.has(id);
    // OpenCode says `in_progress` before it asks.
    const begun = this.#dialect === "opencode" ? "pending" : "running";
    const identity = {
      kind: kindOf(call),
      name: textOf(name),
      input: inputOf(call),
      title: textOf(call.title),
      status: begun,
    } as const;
    const events: AgentEvent[] = known ? [] : [{ type: "activity.upsert", activity: { id, ...identity } }];
    const [before, output] = [this.#streamed.get(id) ?? "", outputOf(call)];
    // Each update holds all the output so far.
    const grows = status === "in_progress" && call.kind === "execute" && update.sessionUpdate === "tool_call_update";
    const text = grows && output.startsWith(before) ? output.slice(before.length) : "";
    this.#streamed.set(id, before + text);
    if (text) events.push({ type: "activity.delta", activityId: id, field: "output", text });
    if (status === "in_progress") return events;
    // Gemini pads each line of a command's output to the width of its terminal.
    const padded = this.#dialect === "gemini" && call.kind === "execute";
    const outcome = outcomeOf(
      call,
      padded
        ? output
            .split("\n")
            .map((line) => line.trimEnd())
            .join("\n")
            .trimEnd()
        : output,
    );
    if (this.cancelled && call.kind === "execute" && outcome.exitCode === undefined) outcome.status = "cancelled";
    return [...events, { type: "activity.upsert", activity: { id, ...outcome } }];
  }
}

/** A block as Markdown, or `undefined` if it cannot be text. */
function textIn({ type = "text", text, name, title, uri, resource }: JsonObject): string | undefined {
  if (type === "text") return textOf(text);
  if (type !== "resource_link") return textOf(objectOf(resource).text) || undefined;
  const label = textOf(title ?? name ?? uri).replace(/[\\[\]]/g, "\\$&");
  return `[${label}](${textOf(uri).replace(/[\s()<>]/g, (sign) => (sign === "(" ? "%28" : sign === ")" ? "%29" : encodeURI(sign)))})`;
}

function outcomeOf(call: JsonObject, output: string): Partial<Activity> {
  const raw = objectOf(call.rawOutput);
  const exitCode = numberOf(objectOf(raw.metadata).exit ?? raw.exit_code ?? raw.exitCode);
  return defined({
    status: call.status === "completed" && !exitCode && call.title !== "Invalid Tool" ? "completed" : "failed",
    output,
    exitCode,
    diffs: diffsIn(call),
    attachments: attachmentsOf(call),
  });
}
