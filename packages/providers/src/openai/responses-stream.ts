import type { FinishReason, JsonObject, Usage } from "@turnwise/transcript";
import type { StepResult } from "@turnwise/transcript/provider";
import type { Emit } from "../http/answer.ts";
import { Refusal, streamCut } from "../http/errors.ts";
import type { Translator } from "../http/frames.ts";
import { defined, isObject, listOf, numberOf, objectOf, parseJson, textOf } from "../http/json.ts";
import { type Slot, signedTurn } from "../http/signed-turn.ts";

/** Translates one reply of the Responses API. Deltas are for show; what is kept comes from each finished item. */
export class ResponsesStream implements Translator {
  usage: Usage | undefined;
  readonly #emit: Emit;
  readonly #slots: Slot[] = [];
  readonly #calls: { name: string; arguments: string }[] = [];
  /** Each call's place in `#calls`, by its place in the output. */
  readonly #places = new Map<unknown, number>();
  readonly #finished = new Set<unknown>();
  /** Each reasoning item, by its place in the output. */
  readonly #thoughts = new Map<unknown, JsonObject>();
  /** The phase of the message at hand, and whether a final answer came before it. */
  #phase: unknown;
  #hasAnswered = false;
  /** Whether the last text was commentary. */
  #followsRemark = false;
  /** Characters streamed for the item at hand. */
  #textLength = 0;
  #reasoningLength = 0;
  #hasText = false;
  #reasoningBreak = "";
  #refused = false;
  #response: JsonObject | undefined;

  constructor(emit: Emit) {
    this.#emit = emit;
  }

  frame(frame: JsonObject): boolean {
    switch (frame.type) {
      case "response.output_text.delta":
      case "response.refusal.delta":
        this.#text(textOf(frame.delta));
        break;
      case "response.reasoning_summary_text.delta":
      case "response.reasoning_text.delta":
        this.#reason(textOf(frame.delta));
        break;
      case "response.reasoning_summary_part.done":
        this.#reasoningBreak = "\n\n";
        break;
      case "response.output_item.added":
        this.#phase = objectOf(frame.item).phase;
        if (objectOf(frame.item).type === "function_call") this.#call(frame.output_index, objectOf(frame.item));
        break;
      case "response.function_call_arguments.delta":
        this.#arguments(this.#places.get(frame.output_index), textOf(frame.delta));
        break;
      case "response.output_item.done":
        this.#item(frame.output_index, objectOf(frame.item));
        break;
      case "response.completed":
      case "response.incomplete":
      case "response.failed":
        return this.#finish(objectOf(frame.response), frame.type.slice("response.".length));
      case "error":
        throw new Refusal(frame);
      default:
        if (frame.object === "response") return this.#finish(frame, textOf(frame.status));
    }
    return false;
  }

  end(): StepResult {
    if (!this.#response) throw streamCut();
    const { status, incomplete_details: details } = this.#response;
    let reason: FinishReason = this.#refused ? "refusal" : "done";
    if (status === "incomplete") reason = objectOf(details).reason === "content_filter" ? "refusal" : "length";
    this.#reportDropped(listOf(this.#response.input_transformations));
    return defined({
      reason,
      calls: this.#calls.map((call) => ({ ...call, arguments: call.arguments || "{}" })),
      usage: this.usage,
      vendor: signedTurn(this.#replayable()),
    });
  }

  /**
   * With nothing stored, reasoning that lacks its encrypted content is an id that OpenAI does not know. It also refuses
   * the id of an item whose reasoning is missing.
   */
  #replayable(): Slot[] {
    const slots = this.#slots.filter((slot) => slot.type !== "reasoning" || slot.block.encrypted_content);
    if (slots.length === this.#slots.length) return slots;
    return slots.map((slot) => (slot.type === "reasoning" ? slot : defined({ ...slot, fields: undefined })));
  }

  #reportDropped(transformations: readonly unknown[]): void {
    // Reasoning from earlier turns is left out as a matter of course.
    const reasons = transformations
      .map((each) => textOf(objectOf(each).reason))
      .filter((why) => why !== "turn_boundary");
    if (reasons.length === 0) return;
    const message = `OpenAI kept some earlier reasoning from the model (${[...new Set(reasons)].join(", ")}).`;
    this.#emit({ type: "notice", code: "reasoning-dropped", level: "info", message });
  }

  #finish(response: JsonObject, status: string): true {
    if (isObject(response.usage)) this.usage = usageOf(response.usage);
    if (status !== "completed" && status !== "incomplete")
      throw new Refusal(response.error ?? `The response is ${status}.`);
    for (const [index, item] of listOf(response.output).entries()) this.#item(index, objectOf(item));
    this.#response = { ...response, status };
    return true;
  }

  #text(piece: string): void {
    if (piece === "") return;
    // The last message counts as the answer, so a remark after the answer must not be one.
    if (this.#isAfterthought()) {
      this.#reason(piece);
      return;
    }
    let text = piece;
    if (this.#hasText && this.#textLength === 0) {
      // History joins a step's messages with an empty line.
      this.#textLength = 2;
      if (this.#followsRemark) this.#emit({ type: "content.break" });
      else text = `\n\n${piece}`;
    }
    this.#hasText = true;
    this.#textLength += piece.length;
    this.#emit({ type: "content.delta", text });
  }

  #isAfterthought(): boolean {
    return this.#hasAnswered && this.#phase === "commentary";
  }

  #reason(text: string): void {
    if (text === "") return;
    this.#emit({ type: "reasoning.delta", text: this.#reasoningBreak + text });
    this.#reasoningLength += text.length;
    this.#reasoningBreak = "";
  }

  #call(outputIndex: unknown, item: JsonObject): number {
    const known = this.#places.get(outputIndex);
    if (known !== undefined) return known;
    const name = textOf(item.name);
    const index = this.#calls.push({ name, arguments: "" }) - 1;
    this.#places.set(outputIndex, index);
    this.#emit({ type: "call.delta", index, name, text: "" });
    return index;
  }

  #arguments(index: number | undefined, text: string): void {
    const call = this.#calls[index ?? -1];
    if (!call || index === undefined) return;
    call.arguments += text;
    this.#emit({ type: "call.delta", index, name: call.name, text });
  }

  #item(outputIndex: unknown, item: JsonObject): void {
    // Azure sends the encrypted content only with the whole response.
    const thought = this.#thoughts.get(outputIndex);
    if (thought && thought.id === item.id) thought.encrypted_content ||= encryptedIn(item);
    if (this.#finished.has(outputIndex)) return;
    this.#finished.add(outputIndex);
    if (item.type === "function_call") {
      this.#calls[this.#call(outputIndex, item)] = { name: textOf(item.name), arguments: textOf(item.arguments) };
      this.#slots.push(defined({ type: "call", fields: callFields(item) }));
    } else if (item.type === "message") {
      this.#message(item);
    } else if (item.type === "reasoning") {
      const summary = listOf(item.summary);
      if (this.#reasoningLength === 0) this.#reason(summary.map((part) => textOf(objectOf(part).text)).join("\n\n"));
      this.#reasoningLength = 0;
      const block = { type: "reasoning", id: item.id, summary, encrypted_content: encryptedIn(item) };
      this.#thoughts.set(outputIndex, block);
      this.#slots.push({ type: "reasoning", block });
    }
  }

  #message({ id, phase, content }: JsonObject): void {
    const parts = listOf(content).map(objectOf);
    this.#phase = phase;
    this.#refused ||= parts.some(({ type }) => type === "refusal");
    const isStreamed = this.#textLength > 0 || (this.#isAfterthought() && this.#reasoningLength > 0);
    if (!isStreamed) this.#text(parts.map((part) => textOf(part.text ?? part.refusal)).join(""));
    const length = this.#textLength;
    this.#slots.push(
      defined({ type: "text", length, phase: textOf(phase) || undefined, fields: id ? { id } : undefined }),
    );
    if (length > 0) {
      this.#followsRemark = phase === "commentary";
      this.#hasAnswered ||= phase === "final_answer";
    }
    this.#textLength = 0;
    this.#reasoningLength = 0;
  }
}

function encryptedIn({ encrypted_content, status }: JsonObject): unknown {
  return status === "incomplete" ? undefined : encrypted_content;
}

/** The arguments are kept only where writing the parsed ones again would give other text. */
function callFields({ id, call_id, arguments: given }: JsonObject): JsonObject | undefined {
  if (!call_id) return undefined;
  const isPlain = JSON.stringify(parseJson(textOf(given))) === given;
  return defined({ id, call_id, arguments: isPlain ? undefined : given });
}

function usageOf(usage: JsonObject): Usage {
  const input = objectOf(usage.input_tokens_details);
  return defined({
    inputTokens: numberOf(usage.input_tokens),
    outputTokens: numberOf(usage.output_tokens),
    cacheReadTokens: numberOf(input.cached_tokens),
    cacheWriteTokens: numberOf(input.cache_write_tokens),
    reasoningTokens: numberOf(objectOf(usage.output_tokens_details).reasoning_tokens),
  });
}
