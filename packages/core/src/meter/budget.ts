import { type Budget, TurnwiseError } from "@turnwise/transcript";
import { checkOptionNames, type Optional } from "@turnwise/transcript/options";
import { invalidInput } from "../errors.ts";
import { FIGURES } from "./spend.ts";

/** The budget as the log keeps it. A figure that is `Infinity` is no limit. */
export function checkedBudget(budget: Optional<Budget> | undefined): Budget | undefined {
  if (budget === undefined) return undefined;
  if (typeof budget !== "object" || budget === null || Array.isArray(budget))
    throw invalidInput("`budget` is not an object.", "Write, for example, budget: { costUsd: 5 }.");
  checkOptionNames("`budget`", budget, { costUsd: true, tokens: true, ms: true }, "invalid-input");
  const kept: Budget = {};
  for (const figure of FIGURES) {
    const limit = budget[figure];
    if (limit === undefined || limit === Infinity) continue;
    if (typeof limit !== "number" || !(limit >= 0))
      throw invalidInput(`\`budget.${figure}\` is not a number, 0 or more.`, "Pass one, or leave it out.");
    kept[figure] = limit;
  }
  return kept;
}

export function overBudget(whose: "turn" | "conversation", figure: keyof Budget, used: number, limit: number): Error {
  const text = (amount: number): string => {
    if (figure === "costUsd") return `$${Number(amount.toFixed(6))}`;
    return figure === "ms" ? `${Math.round(amount) / 1000} seconds` : `${amount} tokens`;
  };
  return new TurnwiseError({
    code: "over-budget",
    problem: `The ${whose} has used ${text(used)} of its budget of ${text(limit)}.`,
    remedy:
      whose === "turn"
        ? "To go on, call continue() with a new `budget`."
        : "To go on, give conversation() a higher `budget`.",
  });
}

export function costUnknown(model: string): Error {
  return new TurnwiseError({
    code: "cost-unknown",
    problem: `The price of ${model} is not known, so a limit in dollars cannot be kept.`,
    remedy: "Give its provider `prices` (0 for a free model), or limit tokens instead.",
  });
}
