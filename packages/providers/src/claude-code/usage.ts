import type { Usage } from "@turnwise/transcript";
import type { ApiUsage, Block, ModelUsage } from "./protocol.ts";

const BYTES_PER_TOKEN = 4;

/** Anthropic counts cached tokens on top of the input, and we count them inside it. */
export function stepUsage(usage: ApiUsage): Usage {
  const cacheReadTokens = usage.cache_read_input_tokens ?? 0;
  const cacheWriteTokens = usage.cache_creation_input_tokens ?? 0;
  const inputTokens = (usage.input_tokens ?? 0) + cacheReadTokens + cacheWriteTokens;
  return { inputTokens, outputTokens: usage.output_tokens ?? 0, cacheReadTokens, cacheWriteTokens };
}

/** About how many tokens a model wrote for these blocks. */
export function estimatedOutput(blocks: Block[]): number {
  const written = blocks.map(({ text, thinking, input }) => text ?? thinking ?? JSON.stringify(input) ?? "").join("");
  return Math.floor(Buffer.byteLength(written) / BYTES_PER_TOKEN);
}

/**
 * Claude Code's own count since its last result, with sub-agents, side requests and the cost. `total_cost_usd` and
 * `modelUsage` are of no use here, as they cover the session's whole life.
 */
export function totalsOf(sinceLastResult: Record<string, ModelUsage>): { model: string; usage: Usage }[] {
  return Object.entries(sinceLastResult).map(([model, used]) => {
    const tokens = stepUsage({
      input_tokens: used.inputTokens,
      output_tokens: used.outputTokens,
      cache_read_input_tokens: used.cacheReadInputTokens,
      cache_creation_input_tokens: used.cacheCreationInputTokens,
    });
    return { model, usage: { ...tokens, reasoningTokens: used.thinkingTokens || undefined, costUsd: used.costUSD } };
  });
}
