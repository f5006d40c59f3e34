import type { ModelUsage } from "./protocol.ts";

/** The window of the model that read the most, since side requests go to a smaller one. */
export function windowIn(sinceLastResult: Record<string, ModelUsage> = {}): number | undefined {
  const read = (used: ModelUsage): number =>
    (used.inputTokens ?? 0) + (used.cacheReadInputTokens ?? 0) + (used.cacheCreationInputTokens ?? 0);
  return Object.values(sinceLastResult).sort((first, second) => read(second) - read(first))[0]?.contextWindow;
}
