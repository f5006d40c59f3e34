import type { ModelInfo } from "@turnwise/transcript/provider";

/** Any model that can run a coding agent holds this much history, and listing models may start a process. */
const ALWAYS_FITS = 20_000;
/** For the agent's own instructions and tools, and for its answer. */
const RESERVED = 20_000;

/** An agent's `contextTokens`. It lists the models once, and only for a history that might not fit. */
export function windowFrom(
  listModels: () => Promise<ModelInfo[]>,
): (model: string | undefined, historyTokens?: number) => Promise<number | undefined> {
  let models: ModelInfo[] | undefined;
  return async (model, historyTokens = Infinity) => {
    if (historyTokens <= ALWAYS_FITS) return undefined;
    // Opening the session will say what is wrong.
    models ??= await listModels().catch(() => undefined);
    const window = models?.find(({ id, isDefault }) => (model ? id === model : isDefault))?.contextTokens;
    return window && Math.max(window - RESERVED, Math.floor(window / 2));
  };
}
