import { messageOf } from "@turnwise/transcript";
import { listOf, numberOf, objectOf, textOf } from "../http/json.ts";

export interface Abilities {
  tools: boolean;
  thinking: boolean;
  vision: boolean;
  /** The window that we ask for, which is what the model then has. */
  contextTokens: number;
  /** Whether that is our default, which may give way when memory is short. */
  isDefaultWindow: boolean;
}

/** Ollama's own default can be 4,096, too small for tools; a model's maximum can take more memory than its weights. */
const defaultContextTokens = 32_768;
const minContextTokens = 4_096;
const noMemory =
  /out.?of.?(device.)?memory|(not enough|insufficient|requires more system) memory|(malloc|allocation) failed|(failed|unable) to allocate/i;

/** Reads a reply of `/api/show`. Servers too old to list capabilities get to refuse for themselves. */
export function abilitiesIn(model: string, reply: unknown, wanted: number | undefined): Abilities {
  const { capabilities = ["tools", "vision"], model_info, parameters, remote_host } = objectOf(reply);
  const has = (name: string): boolean => listOf(capabilities).includes(name);
  const info = objectOf(model_info);
  const trained = numberOf(info[`${textOf(info["general.architecture"])}.context_length`]) || undefined;
  const inModelfile = Number(/^num_ctx\s+(\d+)/m.exec(textOf(parameters))?.[1]) || undefined;
  // A cloud model takes none of this machine's memory.
  const isCloud = Boolean(remote_host) || /:(.*-)?cloud$/i.test(model);
  const given = wanted ?? inModelfile ?? (isCloud ? trained : undefined);
  const chosen = given ?? defaultContextTokens;
  return {
    tools: has("tools"),
    thinking: has("thinking"),
    vision: has("vision"),
    contextTokens: Math.min(chosen, trained ?? chosen),
    isDefaultWindow: given === undefined,
  };
}

/**
 * The abilities with half the window, if the model failed to load for lack of memory. Ollama tries a smaller window
 * itself, but not for a request that names one.
 */
export function afterLackOfMemory(abilities: Abilities, error: unknown): Abilities | undefined {
  const { isDefaultWindow, contextTokens } = abilities;
  if (!isDefaultWindow || contextTokens <= minContextTokens || !noMemory.test(messageOf(error))) return undefined;
  return { ...abilities, contextTokens: Math.max(minContextTokens, Math.floor(contextTokens / 2)) };
}
