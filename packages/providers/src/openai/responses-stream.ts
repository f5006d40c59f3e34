import type { FinishReason, JsonObject, Usage } from "@turnwise/transcript";
import type { StepResult } from "@turnwise/transcript/provider";
import type { Emit } from "../http/answer.ts";
import { Refusal, streamCut } from "../http/errors.ts";
import type { Translator } from "../http/frames.ts";
import { defined, isObject, listOf, numberOf, objectOf, textOf } from "../http/json.ts";
import { type Slot, signedTurn } from "../http/signed-turn.ts";

/** Translates one reply of the Responses API. Deltas are for show; what is kept comes from each finished item. */
export class ResponsesStream implements Translator {
  readonly #emit: Emit;
  readonly #slots: Slot[] = [];
  readonly #calls: { name: string; arguments: string }[] = [];
  /** Each call's place in `#calls`, by its place in the output. */
  readonly #places = new Map<unknown, number>();
  readonly #finished = new Set<unknown>();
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
    const { status, incomplete_details: details, usage } = this.#response;
    let reason: FinishReason = this.#refused ? "refusal" : "done";
    if (status === "incomplete") reason = objectOf(details).reason === "content_filter" ? "refusal" : "length";
    return defined({
      reason,
      calls: this.#calls.map((call) => ({ ...call, arguments: call.arguments || "{}" })),
      usage: isObject(usage) ? usageOf(usage) : undefined,
      vendor: signedTurn(this.#slots),
    });
  }

  #finish(response: JsonObject, status: string): true {
    if (status !== "completed" && status !== "incomplete")
      throw new Refusal(response.error ?? `The response is ${status}.`);
    for (const [index, item] of listOf(response.output).entries()) this.#item(index, objectOf(item));
    this.#response = { ...response, status };
    return true;
  }

  #text(piece: string): void {
    if (piece === "") return;
    // A reply may hold several messages, such as a remark and then the answer.
    const text = this.#hasText && this.#textLength === 0 ? `\n\n${piece}` : piece;
    this.#hasText = true;
    this.#textLength += text.length;
    this.#emit({ type: "content.delta", text });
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
    if (this.#finished.has(outputIndex)) return;
    this.#finished.add(outputIndex);
    if (item.type === "function_call") {
      this.#calls[this.#call(outputIndex, item)] = { name: textOf(item.name), arguments: textOf(item.arguments) };
      this.#slots.push({ type: "call" });
    } else if (item.type === "message") {
      const content = listOf(item.content).map(objectOf);
      this.#refused ||= content.some(({ type }) => type === "refusal");
      if (this.#textLength === 0) this.#text(content.map((part) => textOf(part.text ?? part.refusal)).join(""));
      this.#slots.push(defined({ type: "text", length: this.#textLength, phase: textOf(item.phase) || undefined }));
      this.#textLength = 0;
    } else if (item.type === "reasoning") {
      const { id, encrypted_content, status } = item;
      const summary = listOf(item.summary);
      if (this.#reasoningLength === 0) this.#reason(summary.map((part) => textOf(objectOf(part).text)).join("\n\n"));
      this.#reasoningLength = 0;
      // With nothing stored, an item that lacks its encrypted content is an id that OpenAI does not know.
      if (!encrypted_content || status === "incomplete") return;
      this.#slots.push({ type: "reasoning", block: { type: "reasoning", id, summary, encrypted_content } });
    }
  }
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
