import { listOf, numberOf, objectOf, textOf } from "../http/json.ts";

export interface Abilities {
  tools: boolean;
  thinking: boolean;
  vision: boolean;
  /** The window that we ask for, which is what the model then has. */
  contextTokens: number;
}

/** Ollama's own default can be 4,096, too small for tools; a model's maximum can take more memory than its weights. */
const defaultContextTokens = 32_768;

/** Reads a reply of `/api/show`. Servers too old to list capabilities get to refuse for themselves. */
export function abilitiesIn(reply: unknown, wanted: number | undefined): Abilities {
  const { capabilities = ["tools", "vision"], model_info, parameters, remote_host } = objectOf(reply);
  const has = (name: string): boolean => listOf(capabilities).includes(name);
  const info = objectOf(model_info);
  const trained = numberOf(info[`${textOf(info["general.architecture"])}.context_length`]) || undefined;
  const inModelfile = Number(/^num_ctx\s+(\d+)/m.exec(textOf(parameters))?.[1]) || undefined;
  // A cloud model takes none of this machine's memory.
  const chosen = wanted ?? inModelfile ?? (remote_host ? trained : undefined) ?? defaultContextTokens;
  return {
    tools: has("tools"),
    thinking: has("thinking"),
    vision: has("vision"),
    contextTokens: Math.min(chosen, trained ?? chosen),
  };
}
