import { addUsage, type FinishReason, type JsonObject, type Usage } from "@turnwise/transcript";
import { GrowingText, type StepResult } from "@turnwise/transcript/provider";
import type { Emit } from "../http/answer.ts";
import { streamCut } from "../http/errors.ts";
import type { Translator } from "../http/frames.ts";
import { hasText } from "../http/history.ts";
import { defined, listOf, numberOf, objectOf, parseJson, textOf } from "../http/json.ts";
import { type Slot, signedTurn } from "../http/signed-turn.ts";
import { afterUnknownStop, assertFitsSchema } from "../http/stop-reason.ts";

type Block =
  | { type: "text"; text: GrowingText }
  | { type: "thinking"; thinking: string; signature: string }
  | { type: "redacted_thinking"; data: string }
  | { type: "tool_use"; index: number; name: string; input: unknown; arguments: string }
  /** A call of one of Anthropic's own tools, or its result. */
  | { type: "server"; block: JsonObject; arguments: string };

const reasons: Record<string, FinishReason> = {
  end_turn: "done",
  tool_use: "done",
  stop_sequence: "done",
  max_tokens: "length",
  model_context_window_exceeded: "length",
  // A pause that was not resumed: the answer is not whole, and `continue()` goes on with it.
  pause_turn: "length",
  refusal: "refusal",
};

/** Translates one reply of the Messages API. Server tools' blocks are only kept, to be sent back. */
export class MessagesStream implements Translator {
  readonly #emit: Emit;
  readonly #blocks = new Map<unknown, Block>();
  #usage: JsonObject = {};
  /** What the replies before a pause held and used. */
  readonly #earlier: { blocks: Block[]; usage?: Usage; hourCacheTokens: number } = { blocks: [], hourCacheTokens: 0 };
  #callCount = 0;
  #stopReason = "";
  #stopDetails: JsonObject = {};

  constructor(emit: Emit) {
    this.#emit = emit;
  }

  frame(frame: JsonObject): boolean {
    switch (frame.type) {
      case "content_block_delta":
        this.#delta(this.#blocks.get(frame.index), objectOf(frame.delta));
        return false;
      case "content_block_start":
        this.#start(frame.index, objectOf(frame.content_block));
        return false;
      case "message_start":
        this.#count(objectOf(frame.message).usage);
        return false;
      case "message_delta":
        this.#count(frame.usage);
        this.#stop(objectOf(frame.delta));
        return false;
      case "message":
        for (const [index, block] of listOf(frame.content).entries()) this.#start(index, objectOf(block));
        this.#count(frame.usage);
        this.#stop(frame);
        return true;
      default:
        return frame.type === "message_stop";
    }
  }

  end(): StepResult {
    if (this.#stopReason === "") throw streamCut();
    assertFitsSchema(this.#stopReason);
    const reason = reasons[this.#stopReason];
    if (reason === "refusal") this.#explainRefusal();
    const blocks = [...this.#earlier.blocks, ...this.#blocks.values()];
    const result = defined({
      reason,
      calls: blocks
        .filter((block) => block.type === "tool_use")
        .map(({ name, input, arguments: json }) => (json ? { name, arguments: json } : { name, input })),
      usage: this.usage,
      vendor: signedTurn(blocks.flatMap(slotsOf)),
    });
    return reason ? result : afterUnknownStop(this.#stopReason, result, this.#emit);
  }

  /** How many of the tokens written to the cache stay for an hour. */
  get hourCacheTokens(): number {
    return (
      this.#earlier.hourCacheTokens + (numberOf(objectOf(this.#usage.cache_creation).ephemeral_1h_input_tokens) ?? 0)
    );
  }

  /**
   * After `pause_turn`: the content so far, to be sent back as the last message. The next reply then adds to this one.
   * Otherwise nothing.
   */
  resume(): JsonObject[] | undefined {
    if (this.#stopReason !== "pause_turn" || this.#callCount > 0) return undefined;
    Object.assign(this.#earlier, { usage: this.usage, hourCacheTokens: this.hourCacheTokens });
    this.#earlier.blocks.push(...this.#blocks.values());
    this.#blocks.clear();
    this.#usage = {};
    this.#stopReason = "";
    return this.#earlier.blocks.flatMap((block) => {
      if (block.type === "text")
        return hasText(block.text.toString()) ? [{ ...block, text: block.text.toString() }] : [];
      return slotsOf(block).flatMap((slot) => (slot.type === "reasoning" ? [slot.block] : []));
    });
  }

  get usage(): Usage | undefined {
    const usage = usageOf(this.#usage);
    return this.#earlier.usage ? addUsage(this.#earlier.usage, usage) : usage;
  }

  #stop({ stop_reason, stop_details }: JsonObject): void {
    this.#stopReason = textOf(stop_reason) || this.#stopReason;
    if (stop_details) this.#stopDetails = objectOf(stop_details);
  }

  #explainRefusal(): void {
    const [category, explanation] = [textOf(this.#stopDetails.category), textOf(this.#stopDetails.explanation)];
    if (!category && !explanation) return;
    const message = `Anthropic refused the request${category && ` (${category})`}. ${explanation}`.trim();
    this.#emit({ type: "notice", code: "refusal-explained", level: "warning", message });
  }

  #start(index: unknown, given: JsonObject): void {
    const { type } = given;
    if (type === "tool_use") {
      const call = { index: this.#callCount++, name: textOf(given.name) };
      this.#blocks.set(index, { type, ...call, input: given.input ?? {}, arguments: "" });
      this.#emit({ type: "call.delta", ...call, text: "" });
      return;
    }
    if (/_tool_(use|result)$/.test(textOf(type)))
      this.#blocks.set(index, { type: "server", block: given, arguments: "" });
    if (type === "text") this.#blocks.set(index, { type, text: new GrowingText() });
    if (type === "thinking") this.#blocks.set(index, { type, thinking: "", signature: "" });
    if (type === "redacted_thinking") this.#blocks.set(index, { type, data: textOf(given.data) });
    this.#delta(this.#blocks.get(index), given);
  }

  #delta(block: Block | undefined, delta: JsonObject): void {
    if (block?.type === "text" && delta.text) {
      const text = textOf(delta.text);
      block.text.add(text);
      this.#emit({ type: "content.delta", text });
    } else if (block?.type === "tool_use" && delta.partial_json) {
      const text = textOf(delta.partial_json);
      block.arguments += text;
      this.#emit({ type: "call.delta", index: block.index, name: block.name, text });
    } else if (block?.type === "server") {
      block.arguments += textOf(delta.partial_json);
    } else if (block?.type === "thinking") {
      const text = textOf(delta.thinking);
      block.thinking += text;
      block.signature += textOf(delta.signature);
      if (text !== "") this.#emit({ type: "reasoning.delta", text });
    }
  }

  /** The figures are running totals, and a later frame may send null for one that has not changed. */
  #count(usage: unknown): void {
    for (const [name, figure] of Object.entries(objectOf(usage))) this.#usage[name] = figure ?? this.#usage[name];
  }
}

function slotsOf(block: Block): Slot[] {
  if (block.type === "text") return [{ type: "text", length: block.text.toString().length }];
  if (block.type === "tool_use") return [{ type: "call" }];
  if (block.type === "server") {
    const input = parseJson(block.arguments);
    return [{ type: "reasoning", block: input === undefined ? block.block : { ...block.block, input } }];
  }
  return block.type === "thinking" && block.signature === "" ? [] : [{ type: "reasoning", block }];
}

/** Anthropic counts cached tokens on top of `input_tokens`; we count them in it. */
function usageOf(usage: JsonObject): Usage | undefined {
  const fresh = numberOf(usage.input_tokens);
  if (fresh === undefined) return undefined;
  const cacheReadTokens = numberOf(usage.cache_read_input_tokens);
  const cacheWriteTokens = numberOf(usage.cache_creation_input_tokens);
  return defined({
    inputTokens: fresh + (cacheReadTokens ?? 0) + (cacheWriteTokens ?? 0),
    outputTokens: numberOf(usage.output_tokens),
    cacheReadTokens,
    cacheWriteTokens,
    reasoningTokens: numberOf(objectOf(usage.output_tokens_details).thinking_tokens),
  });
}
