import type { LanguageModelV4Usage, SharedV4Warning, LanguageModelV4StreamPart as StreamPart } from "@ai-sdk/provider";
import { addUsage, type FinishReason, type JsonObject, type Usage } from "@turnwise/transcript";
import type { ModelRequest, StepResult } from "@turnwise/transcript/provider";
import type { Emit } from "../http/answer.ts";
import { Refusal, streamCut } from "../http/errors.ts";
import { defined, merge, objectOf, parseJson, textOf } from "../http/json.ts";
import { ignored } from "../http/notices.ts";
import { afterUnknownStop, assertFitsSchema } from "../http/stop-reason.ts";
import { callBegan, callEnded, cited, madeFile } from "../http/vendor-calls.ts";
import { assistantParts, type KeptPart } from "./prompt.ts";

type PartOf<Type extends StreamPart["type"]> = Extract<StreamPart, { type: Type }>;

const reasons: Record<string, FinishReason> = {
  stop: "done",
  "tool-calls": "done",
  length: "length",
  "content-filter": "refusal",
};

/** Translates the stream of an AI SDK model. */
export class PartStream {
  readonly #request: ModelRequest;
  readonly #emit: Emit;
  readonly #isResponses: boolean;
  readonly #kept: KeptPart[] = [];
  /** The latest text or reasoning under each id. Some providers use an id again. */
  readonly #blocks = new Map<string, KeptPart>();
  /** In the order that they began. A call has `arguments` once it is whole. */
  readonly #calls = new Map<string, { index: number; name: string; arguments?: string; kept: KeptPart }>();
  #finish: PartOf<"finish"> | undefined;
  #lastText: KeptPart | undefined;
  #text = "";
  /** With that of the replies before a pause. */
  usage: Usage | undefined;

  constructor(request: ModelRequest, emit: Emit, isResponses: boolean) {
    this.#isResponses = isResponses;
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
        madeFile(this.#emit, part.mediaType, base64Of(part.data));
        break;
      case "stream-start":
        for (const warning of part.warnings) this.#warn(warning);
        break;
      case "finish":
        this.#finish = part;
        this.usage = this.usage ? addUsage(this.usage, usageOf(part.usage)) : usageOf(part.usage);
        break;
      case "error":
        throw new Refusal(part.error);
    }
  }

  /** Throws if the reply that was just read did not end well. */
  check(): PartOf<"finish">["finishReason"] {
    if (!this.#finish) throw streamCut();
    const { unified, raw } = this.#finish.finishReason;
    if (!reasons[unified] && !raw) throw streamCut();
    if (unified === "error") throw new Refusal(`The model stopped with the reason ${raw}.`);
    assertFitsSchema(raw);
    return { unified, raw };
  }

  /** After Anthropic's `pause_turn`: the content so far, to be sent back. The next reply then adds to this one. */
  resume(): JsonObject[] | undefined {
    if (this.#finish?.finishReason.raw !== "pause_turn" || this.#calls.size > 0) return undefined;
    this.#finish = undefined;
    return assistantParts({ text: this.#text, calls: [] }, { parts: this.#kept });
  }

  end(): StepResult {
    const { unified, raw } = this.check();
    // The AI SDK takes a pause for the end. It also passes on the calls of a response that OpenAI calls incomplete.
    const isCut = raw === "pause_turn" || (this.#isResponses && unified === "tool-calls" && Boolean(raw));
    const reason = isCut ? "length" : reasons[unified];
    const calls = [...this.#calls.values()];
    if (reason === "done" && calls.some((call) => call.arguments === undefined)) throw streamCut();
    const matters = this.#kept.some(
      ({ type, providerOptions }) => providerOptions || (type !== "text" && type !== "call"),
    );
    const result = defined({
      reason,
      calls: calls.map(({ name, arguments: json }) => ({ name, arguments: json })),
      usage: this.usage,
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
        this.#text += "\n\n";
      }
      this.#lastText = block;
      block.length += part.delta.length;
      this.#text += part.delta;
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

/** Version 3 gives the bytes bare, and version 4 gives them or an address under a tag. */
function base64Of(file: unknown): string {
  const data = typeof file === "string" || file instanceof Uint8Array ? file : objectOf(file).data;
  return data instanceof Uint8Array ? Buffer.from(data).toString("base64") : textOf(data);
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
