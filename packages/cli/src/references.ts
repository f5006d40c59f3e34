/** Ids and model references. The page imports this file too. */
import type { Provider } from "@turnwise/transcript/provider";

export const MODEL_APIS = ["anthropic", "openai", "google", "ollama", "lmstudio"];
export const TOUR_ID = "tour";

export function providerOf(reference: string): string {
  return reference.replace(/\/.*/s, "");
}

/** Whether only agents would work on a turn. A team is an agent too, but its members may be models. */
export function areAllAgents(references: readonly string[], providers: readonly Provider[]): boolean {
  const isAgent = (reference: string): boolean =>
    providers.some((each) => each.id === providerOf(reference) && each.kind === "agent" && !each.roles);
  return references.length > 0 && references.every(isAgent);
}
