import { errorInfo, TurnwiseError } from "@turnwise/transcript";
import type { ModelInfo, ProviderStatus } from "@turnwise/transcript/provider";

/** How long a live server may take to list its models or describe one. */
export const lookupTimeoutMs = 10_000;

export const noModels = {
  ollama: "Ollama is running but has no models. Get one with `ollama pull <model>`.",
  lmstudio: "LM Studio has no models. Download one in the app, or with `lms get`.",
};

/** Asks for the list of models, which proves both the address and the key and costs nothing. */
export async function statusOf(models: () => Promise<ModelInfo[]>, whenEmpty?: string): Promise<ProviderStatus> {
  try {
    const isEmpty = (await models()).length === 0;
    return isEmpty && whenEmpty ? { available: false, detail: whenEmpty } : { available: true };
  } catch (error) {
    const { code, message } = errorInfo(error);
    return { available: false, detail: message, ...(code === "not-signed-in" && { signedIn: false }) };
  }
}

export function isEmbedder(name: string): boolean {
  return /embed|minilm|rerank|(^|[/-])(bge|e5|gte)-/i.test(name);
}

/** For a reference that names no model: the server's default, or else its only one. */
export function soleModel(provider: string, models: ModelInfo[]): string {
  const chosen = models.find(({ isDefault }) => isDefault) ?? (models.length === 1 ? models[0] : undefined);
  if (chosen) return chosen.id;
  const names = models.slice(0, 8).map(({ id }) => id);
  throw new TurnwiseError({
    code: "unknown-model",
    problem: `No model was named, and "${provider}" has ${models.length}${names.length > 0 ? `: ${names.join(", ")}` : ""}.`,
    remedy: `Name one, as in "${provider}/${names[0] ?? "<model>"}".`,
  });
}

export function withDefault(models: ModelInfo[], name: string | undefined): ModelInfo[] {
  return models.map((model) => (model.id === name ? { ...model, isDefault: true } : model));
}
