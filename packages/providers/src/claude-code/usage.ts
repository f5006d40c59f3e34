import { addUsage, type Usage } from "@turnwise/transcript";
import type { ApiUsage, ModelUsage } from "./protocol.ts";

/** Anthropic counts cached tokens on top of the input, and we count them inside it. */
export function stepUsage(usage: ApiUsage): Usage {
  const cacheReadTokens = usage.cache_read_input_tokens ?? 0;
  const cacheWriteTokens = usage.cache_creation_input_tokens ?? 0;
  const inputTokens = (usage.input_tokens ?? 0) + cacheReadTokens + cacheWriteTokens;
  return { inputTokens, outputTokens: usage.output_tokens ?? 0, cacheReadTokens, cacheWriteTokens };
}

/**
 * What a result reports beyond the steps that were counted: the last step, sub-agents, side requests and the cost.
 * `total_cost_usd` and `modelUsage` are of no use here, as they cover the session's whole life.
 */
export function remainingUsage(sinceLastResult: Record<string, ModelUsage>, counted: Usage): Usage {
  let rest: Usage = {};
  for (const model of Object.values(sinceLastResult)) {
    const tokens = stepUsage({
      input_tokens: model.inputTokens,
      output_tokens: model.outputTokens,
      cache_read_input_tokens: model.cacheReadInputTokens,
      cache_creation_input_tokens: model.cacheCreationInputTokens,
    });
    rest = addUsage(rest, { ...tokens, reasoningTokens: model.thinkingTokens || undefined, costUsd: model.costUSD });
  }
  for (const key of Object.keys(rest) as (keyof Usage)[])
    rest[key] = Math.max(0, (rest[key] ?? 0) - (counted[key] ?? 0));
  return rest;
}
