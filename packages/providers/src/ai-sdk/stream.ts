import type { LanguageModelV4Usage, SharedV4Warning, LanguageModelV4StreamPart as StreamPart } from "@ai-sdk/provider";
import type { FinishReason, Usage } from "@turnwise/transcript";
import type { ModelRequest, StepResult } from "@turnwise/transcript/provider";
import type { Emit } from "../http/answer.ts";
import { Refusal, streamCut } from "../http/errors.ts";
import type { Sink } from "../http/exchange.ts";
import { defined, merge, objectOf, parseJson } from "../http/json.ts";
import { ignored } from "../http/notices.ts";
import { afterUnknownStop } from "../http/stop-reason.ts";
import { callBegan, callEnded, cited } from "../http/vendor-calls.ts";
import type { KeptPart } from "./prompt.ts";

type PartOf<Type extends StreamPart["type"]> = Extract<StreamPart, { type: Type }>;

const reasons: Record<string, FinishReason> = {
  stop: "done",
  "tool-calls": "done",
  length: "length",
  "content-filter": "refusal",
};

/** Translates the stream of an AI SDK model. */
export class PartStream implements Sink<StreamPart> {
  readonly #request: ModelRequest;
  readonly #emit: Emit;
  readonly #kept: KeptPart[] = [];
  /** The latest text or reasoning under each id. Some providers use an id again. */
  readonly #blocks = new Map<string, KeptPart>();
  /** In the order that they began. A call has `arguments` once it is whole. */
  readonly #calls = new Map<string, { index: number; name: string; arguments?: string; kept: KeptPart }>();
  #finish: PartOf<"finish"> | undefined;
  #lastText: KeptPart | undefined;

  constructor(request: ModelRequest, emit: Emit) {
    this.#request = request;
    this.#emit = emit;
  }

  push(part: StreamPart): void {
    switch (part.type) {
      case "text-start":
      case "text-delta":
      case "text-end":
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end":
        this.#block(part);
        break;
      case "tool-input-start":
        if (part.providerExecuted) callBegan(this.#emit, part.id, part.toolName);
        else this.#beginCall(part.id, part.toolName);
        break;
      case "tool-input-delta": {
        const call = this.#calls.get(part.id);
        if (call) this.#emit({ type: "call.delta", index: call.index, name: call.name, text: part.delta });
        break;
      }
      case "tool-call":
        this.#call(part);
        break;
      case "tool-result":
        if (!part.preliminary) this.#vendorResult(part);
        break;
      case "source":
        cited(this.#emit, part.title, part.sourceType === "url" ? part.url : part.filename);
        break;
      case "custom":
        this.#keep({ type: "other", part: { type: "custom", kind: part.kind } }, part);
        break;
      case "file":
        this.#emit({
          type: "notice",
          code: "media-unsupported",
          level: "warning",
          message: `The model made a file (${part.mediaType}), which is not kept.`,
        });
        break;
      case "stream-start":
        for (const warning of part.warnings) this.#warn(warning);
        break;
      case "finish":
        this.#finish = part;
        break;
      case "error":
        throw new Refusal(part.error);
    }
  }

  end(): StepResult {
    if (!this.#finish) throw streamCut();
    const {
      finishReason: { unified, raw },
      usage,
    } = this.#finish;
    // Anthropic's own tool ran out of time, which the AI SDK takes for the end of the answer.
    const reason = raw === "pause_turn" ? "length" : reasons[unified];
    if (!reason && !raw) throw streamCut();
    if (unified === "error") throw new Refusal(`The model stopped with the reason ${raw}.`);
    const calls = [...this.#calls.values()];
    if (reason === "done" && calls.some((call) => call.arguments === undefined)) throw streamCut();
    const matters = this.#kept.some(
      ({ type, providerOptions }) => providerOptions || (type !== "text" && type !== "call"),
    );
    const result = defined({
      reason,
      calls: calls.map(({ name, arguments: json }) => ({ name, arguments: json })),
      usage: usageOf(usage),
      vendor: matters ? JSON.parse(JSON.stringify({ version: 1, parts: this.#kept })) : undefined,
    });
    return reason ? result : afterUnknownStop(String(raw), result, this.#emit);
  }

  #block(part: PartOf<`${"text" | "reasoning"}-${"start" | "delta" | "end"}`>): void {
    const isText = part.type.startsWith("text");
    const key = `${isText} ${part.id}`;
    let block = part.type.endsWith("start") ? undefined : this.#blocks.get(key);
    if (!block) {
      block = isText ? { type: "text", length: 0 } : { type: "reasoning", text: "" };
      this.#blocks.set(key, block);
      this.#kept.push(block);
    }
    // A signature may come on any of a block's parts.
    if (part.providerMetadata) block.providerOptions = merge(block.providerOptions ?? {}, part.providerMetadata);
    if (!("delta" in part) || part.delta === "") return;
    if (block.type === "text") {
      // The last item counts as the answer, so a remark after the answer must not be one.
      if (isCommentary(block) && this.#lastText && !isCommentary(this.#lastText)) {
        this.#emit({ type: "reasoning.delta", text: part.delta });
        return;
      }
      if (this.#lastText !== block && isCommentary(this.#lastText)) {
        this.#emit({ type: "content.break" });
        // History joins the two with an empty line.
        block.length += 2;
      }
      this.#lastText = block;
      block.length += part.delta.length;
    }
    if (block.type === "reasoning") block.text += part.delta;
    this.#emit({ type: isText ? "content.delta" : "reasoning.delta", text: part.delta });
  }

  #beginCall(id: string, name: string): void {
    if (this.#calls.has(id)) return;
    const call = { index: this.#calls.size, name, kept: { type: "call" as const } };
    this.#calls.set(id, call);
    this.#kept.push(call.kept);
    this.#emit({ type: "call.delta", index: call.index, name, text: "" });
  }

  #call(part: PartOf<"tool-call">): void {
    const { toolCallId, toolName, providerExecuted, providerMetadata } = part;
    if (providerExecuted) {
      const input = parseJson(part.input) ?? {};
      callBegan(this.#emit, toolCallId, toolName, input);
      this.#keep({ type: "other", part: { type: "tool-call", toolCallId, toolName, input, providerExecuted } }, part);
      return;
    }
    this.#beginCall(toolCallId, toolName);
    const call = this.#calls.get(toolCallId);
    if (!call) return;
    call.arguments = part.input;
    call.kept.providerOptions = providerMetadata;
  }

  #vendorResult(part: PartOf<"tool-result">): void {
    const { toolCallId, toolName, result: value, isError } = part;
    callEnded(this.#emit, toolCallId, value, isError);
    const output = { type: isError ? "error-json" : "json", value };
    this.#keep({ type: "other", part: { type: "tool-result", toolCallId, toolName, output } }, part);
  }

  #keep(kept: KeptPart, { providerMetadata }: Pick<PartOf<"custom">, "providerMetadata">): void {
    this.#kept.push({ ...kept, providerOptions: providerMetadata });
  }

  #warn(warning: SharedV4Warning): void {
    if (warning.type !== "unsupported") return;
    ignored(this.#request, this.#emit, `This model does not take ${warning.feature}. ${warning.details ?? ""}`.trim());
  }
}

function isCommentary(text: KeptPart | undefined): boolean {
  return Object.values(text?.providerOptions ?? {}).some((fields) => objectOf(fields).phase === "commentary");
}

/** The AI SDK's totals include the cache and the reasoning, as ours do. */
function usageOf({ inputTokens: input, outputTokens: output }: LanguageModelV4Usage): Usage | undefined {
  if (input.total === undefined) return undefined;
  return defined({
    inputTokens: input.total,
    outputTokens: output.total,
    cacheReadTokens: input.cacheRead,
    cacheWriteTokens: input.cacheWrite,
    reasoningTokens: output.reasoning,
  });
}
