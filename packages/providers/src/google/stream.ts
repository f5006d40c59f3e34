import type { FinishReason, JsonObject, Usage } from "@turnwise/transcript";
import type { StepResult } from "@turnwise/transcript/provider";
import type { Emit } from "../http/answer.ts";
import { Refusal, streamCut } from "../http/errors.ts";
import type { Translator } from "../http/frames.ts";
import { defined, isObject, listOf, numberOf, objectOf, textOf } from "../http/json.ts";
import { madeFile } from "../http/vendor-calls.ts";

/** Stored with a step: the thought signature of its text, and of each call ("" for one that had none). */
export interface Signatures {
  version: 1;
  text?: string;
  calls: string[];
  /** The calls and results of built-in tools, which Gemini wants back as they came. */
  builtIn?: JsonObject[];
}

const refusals = /SAFETY|RECITATION|LANGUAGE|BLOCKLIST|PROHIBITED|SPII|ESCALATION|MODEL_ARMOR/;

/** Translates one reply of `streamGenerateContent`. */
export class GeminiStream implements Translator {
  readonly #emit: Emit;
  readonly #calls: { name: string; input: unknown }[] = [];
  readonly #signatures: Signatures = { version: 1, calls: [] };
  #usage: JsonObject | undefined;
  #reason: FinishReason | undefined;

  constructor(emit: Emit) {
    this.#emit = emit;
  }

  frame(frame: JsonObject): undefined {
    if (isObject(frame.usageMetadata)) this.#usage = frame.usageMetadata;
    if (objectOf(frame.promptFeedback).blockReason) this.#reason = "refusal";
    const { content, finishReason, finishMessage } = objectOf(listOf(frame.candidates)[0]);
    for (const part of listOf(objectOf(content).parts)) this.#part(objectOf(part));
    if (!finishReason || finishReason === "FINISH_REASON_UNSPECIFIED") return;
    if (finishReason === "STOP") this.#reason = "done";
    else if (finishReason === "MAX_TOKENS" || finishReason === "CONTINUATION") this.#reason = "length";
    else if (refusals.test(textOf(finishReason))) this.#reason = "refusal";
    // Such as a malformed call, which comes with status 200 and no content. Another try often works.
    else throw new Refusal(`The model stopped with the reason ${textOf(finishReason)}. ${textOf(finishMessage)}`);
  }

  get usage(): Usage | undefined {
    return this.#usage && usageOf(this.#usage);
  }

  end(): StepResult {
    if (!this.#reason) throw streamCut();
    const isSigned = this.#signatures.text || this.#signatures.builtIn || this.#signatures.calls.some(Boolean);
    return defined({
      reason: this.#reason,
      calls: this.#calls,
      usage: this.usage,
      vendor: isSigned ? this.#signatures : undefined,
    });
  }

  #part(part: JsonObject): void {
    const { text, thought, thoughtSignature, functionCall, inlineData, fileData } = part;
    if (part.toolCall || part.toolResponse || part.executableCode || part.codeExecutionResult) {
      this.#signatures.builtIn = [...(this.#signatures.builtIn ?? []), part];
      return;
    }
    const media = inlineData ?? fileData;
    if (isObject(media) && !thought) {
      madeFile(this.#emit, textOf(media.mimeType), textOf(media.data));
      return;
    }
    if (isObject(functionCall)) {
      const call = { name: textOf(functionCall.name), input: functionCall.args ?? {} };
      const index = this.#calls.push(call) - 1;
      this.#signatures.calls.push(textOf(thoughtSignature));
      this.#emit({ type: "call.delta", index, name: call.name, text: JSON.stringify(call.input) });
      return;
    }
    // A text's signature may come last, on a part of its own with no text.
    if (thoughtSignature) this.#signatures.text = textOf(thoughtSignature);
    if (text) this.#emit({ type: thought ? "reasoning.delta" : "content.delta", text: textOf(text) });
  }
}

/** Google counts thoughts beside the answer; we count them in it. It leaves out a figure that is 0. */
function usageOf(usage: JsonObject): Usage | undefined {
  const prompt = numberOf(usage.promptTokenCount);
  if (prompt === undefined) return undefined;
  const reasoningTokens = numberOf(usage.thoughtsTokenCount);
  return defined({
    inputTokens: prompt + (numberOf(usage.toolUsePromptTokenCount) ?? 0),
    outputTokens: (numberOf(usage.candidatesTokenCount) ?? 0) + (reasoningTokens ?? 0),
    cacheReadTokens: numberOf(usage.cachedContentTokenCount),
    reasoningTokens,
  });
}
