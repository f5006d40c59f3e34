import type { FinishReason, JsonObject, Usage } from "@turnwise/transcript";
import type { ToolSchema } from "@turnwise/transcript/plugin";
import type { StepResult } from "@turnwise/transcript/provider";
import { AnswerText, type Emit } from "../http/answer.ts";
import { badResponse, Refusal, streamCut } from "../http/errors.ts";
import type { Translator } from "../http/frames.ts";
import { defined, isObject, listOf, numberOf, objectOf, textOf } from "../http/json.ts";
import { afterUnknownStop } from "../http/stop-reason.ts";
import { madeFile } from "../http/vendor-calls.ts";
import { ChatCalls } from "./chat-calls.ts";

/** Stored with a step, so that what its server demands back can be sent again. */
export interface ChatData {
  version: 1;
  /** The server takes its reasoning back in the field that it came in: `true` stands for `reasoning_content`. */
  echo?: true | "reasoning";
  /** The server gave its reasoning as blocks of the content, as Mistral does. */
  blocks?: true;
  /** OpenRouter's `reasoning_details`. */
  details?: JsonObject[];
  /** Each call's `extra_content`. */
  extras?: unknown[];
}

const reasons: Record<string, FinishReason> = {
  stop: "done",
  tool_calls: "done",
  // What other servers and gateways say for those two.
  function_call: "done",
  tool_call: "done",
  tool_use: "done",
  end: "done",
  end_turn: "done",
  eos: "done",
  eos_token: "done",
  stop_sequence: "done",
  length: "length",
  max_tokens: "length",
  model_length: "length",
  model_context_window_exceeded: "length",
  content_filter: "refusal",
  refusal: "refusal",
  sensitive: "refusal",
};

/** Translates one chat completion, streamed or whole. */
export class ChatStream implements Translator {
  readonly #emit: Emit;
  readonly #text: AnswerText;
  readonly #calls: ChatCalls;
  readonly #details: JsonObject[] = [];
  #finish = "";
  #usage: JsonObject | undefined;
  #isChat = false;
  #refused = false;
  #echo: ChatData["echo"];
  #thoughtInBlocks = false;

  constructor(emit: Emit, recoverableTools: readonly ToolSchema[] = []) {
    this.#emit = emit;
    this.#text = new AnswerText(emit, recoverableTools);
    this.#calls = new ChatCalls(emit);
  }

  frame(frame: JsonObject): undefined {
    const usage = frame.usage ?? objectOf(frame.x_groq).usage;
    if (isObject(usage)) this.#usage = usage;
    if (frame.choices) this.#isChat = true;
    const choice = listOf(frame.choices)[0];
    if (!isObject(choice) || choice.index) return;
    if (choice.error) throw new Refusal(choice);
    if (isObject(choice.delta)) this.#delta(choice.delta);
    else if (isObject(choice.message) && this.#finish === "") this.#delta(choice.message);
    if (!choice.finish_reason) return;
    this.#finish = textOf(choice.finish_reason).toLowerCase();
    if (/^(error|abort|network_error|insufficient_system_resource)$/.test(this.#finish)) {
      throw new Refusal(`The model stopped with the reason "${this.#finish}".`);
    }
  }

  get usage(): Usage | undefined {
    return this.#usage && usageOf(this.#usage);
  }

  end(): StepResult {
    if (!this.#isChat) throw badResponse("The reply is not a chat completion.");
    if (this.#finish === "") throw streamCut("The reply ended with no finish reason, so it may be incomplete.");
    const reason = this.#refused ? "refusal" : reasons[this.#finish];
    const calls = this.#calls.end();
    const data = defined<Omit<ChatData, "version">>({
      echo: calls.length > 0 && (this.#echo === true || this.#details.length === 0) ? this.#echo : undefined,
      blocks: this.#thoughtInBlocks || undefined,
      details: this.#details.length > 0 ? this.#details : undefined,
      extras: this.#calls.extras(),
    });
    const vendor = Object.keys(data).length > 0 ? { version: 1, ...data } : undefined;
    const result = this.#text.end(defined({ reason, calls, usage: this.usage, vendor }));
    return reason ? result : afterUnknownStop(this.#finish, result, this.#emit);
  }

  #delta(delta: JsonObject): void {
    if (delta.reasoning_content) this.#echo = true;
    else if (delta.reasoning) this.#echo ??= "reasoning";
    this.#text.reasoning(textOf(delta.reasoning_content) || textOf(delta.reasoning) || textOf(delta.reasoning_text));
    if (typeof delta.content === "string") this.#text.content(delta.content);
    else if (delta.content) this.#blocks(delta.content);
    if (delta.refusal) {
      this.#refused = true;
      this.#text.content(textOf(delta.refusal));
    }
    if (delta.images) for (const image of listOf(delta.images)) this.#image(objectOf(image));
    if (delta.tool_calls) for (const piece of listOf(delta.tool_calls)) this.#calls.push(objectOf(piece));
    else if (delta.function_call) this.#calls.push({ function: delta.function_call });
    if (delta.reasoning_details) for (const piece of listOf(delta.reasoning_details)) this.#detail(objectOf(piece));
  }

  /** OpenRouter gives an image that its model made as a data URL. */
  #image({ image_url }: JsonObject): void {
    const url = textOf(objectOf(image_url).url);
    const [head, mediaType = "image"] = /^data:([^;,]+);base64,/.exec(url) ?? [];
    madeFile(this.#emit, mediaType, head ? url.slice(head.length) : "");
  }

  /** Mistral's reasoning models send a list of blocks for content. */
  #blocks(content: unknown): void {
    for (const block of listOf(content).map(objectOf)) {
      if (block.thinking) this.#thoughtInBlocks = true;
      for (const thought of listOf(block.thinking)) this.#text.reasoning(textOf(objectOf(thought).text));
      this.#text.content(textOf(block.text));
    }
  }

  /** A signature covers a whole block, so the pieces of one are joined again. */
  #detail(piece: JsonObject): void {
    const last = this.#details.at(-1);
    const field = piece.type === "reasoning.text" ? "text" : piece.type === "reasoning.summary" ? "summary" : undefined;
    if (!field || !last || last.type !== piece.type || last.index !== piece.index || last.signature) {
      this.#details.push(piece);
      return;
    }
    last[field] = textOf(last[field]) + textOf(piece[field]);
    if (piece.signature) last.signature = piece.signature;
  }
}

function usageOf(usage: JsonObject): Usage | undefined {
  const input = objectOf(usage.prompt_tokens_details);
  const inputTokens = numberOf(usage.prompt_tokens);
  const completion = numberOf(usage.completion_tokens);
  // No prompt is empty: zeros are a server's way of not counting.
  if (!inputTokens && !completion) return undefined;
  const reasoningTokens = numberOf(objectOf(usage.completion_tokens_details).reasoning_tokens);
  // xAI and Gemini count reasoning in the total but not in the completion.
  const beyondInput = inputTokens === undefined ? 0 : (numberOf(usage.total_tokens) ?? 0) - inputTokens;
  return defined({
    inputTokens,
    outputTokens: completion === undefined ? undefined : Math.max(completion, beyondInput),
    cacheReadTokens: numberOf(input.cached_tokens ?? usage.prompt_cache_hit_tokens ?? usage.cached_tokens),
    cacheWriteTokens: numberOf(input.cache_write_tokens),
    reasoningTokens,
    costUsd: numberOf(usage.cost),
  });
}
