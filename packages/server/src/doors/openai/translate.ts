import type { CompletionReason, JsonObject, Usage } from "@turnwise/transcript";
import { describeRequest, type Update } from "../updates.ts";

export interface Delta {
  content?: string;
  reasoning_content?: string;
}

/**
 * Translates updates to chat-completion deltas. That wire would have the client run a tool call, so ours show as
 * lines of reasoning. A request goes in the answer itself, since nothing moves until someone has seen it.
 */
export function openaiTranslator(): (update: Update) => Delta | undefined {
  const lastItem: Partial<Record<keyof Delta, string>> = {};

  function paragraph(field: keyof Delta, id: string, text: string): Delta {
    const gap = lastItem[field] !== undefined && lastItem[field] !== id ? "\n\n" : "";
    lastItem[field] = id;
    return { [field]: gap + text };
  }

  return (update) => {
    if (update.type === "text")
      return paragraph(update.kind === "content" ? "content" : "reasoning_content", update.id, update.text);
    if (update.type === "call") {
      const { id, name, title } = update.activity;
      return paragraph("reasoning_content", id, `Using ${codeSpan(title ? `${name}: ${title}` : name)}`);
    }
    if (update.type !== "request") return undefined;
    const { request } = update;
    const wanted = request.kind === "approval" ? "approval" : "an answer";
    return paragraph(
      "content",
      request.id,
      `> Waiting for ${wanted} in Turnwise: ${codeSpan(describeRequest(request))}`,
    );
  };
}

/** Keeps a model's words from being read as Markdown. */
function codeSpan(text: string): string {
  return `\`${[...text.slice(0, 600).replace(/\s+/g, " ").replaceAll("`", "'")].slice(0, 300).join("")}\``;
}

export function finishReason(reason: CompletionReason): string {
  return { done: "stop", length: "length", "step-limit": "length", refusal: "content_filter" }[reason] ?? "stop";
}

/** Absent when the provider reported none. */
export function openaiUsage({
  inputTokens,
  outputTokens,
  cacheReadTokens,
  reasoningTokens,
}: Usage): JsonObject | undefined {
  if (inputTokens === undefined || outputTokens === undefined) return undefined;
  return {
    prompt_tokens: inputTokens,
    completion_tokens: outputTokens,
    total_tokens: inputTokens + outputTokens,
    ...(cacheReadTokens !== undefined && { prompt_tokens_details: { cached_tokens: cacheReadTokens } }),
    ...(reasoningTokens !== undefined && { completion_tokens_details: { reasoning_tokens: reasoningTokens } }),
  };
}
