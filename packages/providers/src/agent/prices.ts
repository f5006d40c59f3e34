import type { AgentProvider } from "@turnwise/transcript/provider";
import { checkPrices } from "../http/price.ts";
import { type Listing, listedBy, Prices } from "../http/prices.ts";
import type { AgentOptions } from "./options.ts";

const VENDORS = [
  listedBy("anthropic", /^claude-/),
  listedBy("openai", /^(gpt-|chatgpt|o\d|codex)/),
  listedBy("google", /^gemini-/),
];
const listing: Listing = (model) => VENDORS.map((vendor) => vendor(model)).find(Boolean);

/** The names that agents give to model servers on the user's own machine. */
const LOCAL = /^(ollama|lm-?studio|llama\.?cpp)\/(?!.*[-:]cloud$)/;

/**
 * Prices an agent's model calls: by the host's `prices`, or else the agent's own figure, or else the table. An agent
 * that `hasNoFigure` of its own is known to be unpriced before it is started.
 */
export function agentPricing(
  { prices: given }: AgentOptions,
  { hasNoFigure = false } = {},
): Required<Pick<AgentProvider, "costOf" | "pricing">> {
  checkPrices(given);
  const prices = new Prices({ prices: given }, listing);
  /** The name that the host has priced, or else the first. Either may be without its vendor's prefix. */
  const nameAmong = (models: string[]): string => {
    const names = models.flatMap((model) => [model, model.slice(model.lastIndexOf("/") + 1)]);
    return names.find((name) => given && Object.hasOwn(given, name)) ?? names[1] ?? "";
  };
  return {
    async costOf(usage, models) {
      if (usage.inputTokens === undefined) return given === false ? undefined : usage.costUsd;
      return (await prices.add(nameAmong(models), { usage })).usage.costUsd;
    },
    async pricing(model) {
      if (model && LOCAL.test(model)) return "free";
      if (given === false) return "unpriced";
      return model && hasNoFigure ? prices.pricing(nameAmong([model])) : undefined;
    },
  };
}
