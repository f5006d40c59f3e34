/** Ids and model references. The page imports this file too. */

export const MODEL_APIS = ["anthropic", "openai", "google", "ollama", "lmstudio"];
export const TOUR_ID = "tour";

export function providerOf(reference: string): string {
  return reference.replace(/\/.*/s, "");
}
