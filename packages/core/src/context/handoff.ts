/** What a provider is given when it takes a conversation over. */
import type { EventBody, PlanEntry } from "@turnwise/transcript";
import type { ToolSchema } from "@turnwise/transcript/plugin";
import type { History } from "../log/history.ts";
import { tokensIn } from "../log/tokens.ts";

/** The rest of a window is for the answer, and for the error in our estimate. */
const PROMPT_SHARE = 0.8;

/** How many tokens of history fit in a window beside the instructions and tools. */
export function historyBudget(
  history: History,
  { window, instructions = "", tools }: { window?: number; instructions?: string; tools: readonly ToolSchema[] },
): number {
  // Below a quarter of the window, there is no need to weigh the tools' schemas on every step.
  if (window === undefined || history.read().tokens <= window / 4) return Infinity;
  return window * PROMPT_SHARE - tokensIn(instructions + JSON.stringify(tools));
}

/** Reminds a new provider of the plan, if some of it is left to do. */
export function planReminder(plan: readonly PlanEntry[]): EventBody<"context.added"> | undefined {
  if (plan.every(({ status }) => status === "completed")) return undefined;
  const text = `The plan so far:\n${plan.map((entry) => `- [${entry.status}] ${entry.text}`).join("\n")}`;
  return { type: "context.added", sections: [{ name: "plan", placement: "turn", text }] };
}
