/** What a provider is given when it takes a conversation over. */
import type { EventBody, PlanEntry, Section } from "@turnwise/transcript";
import type { ToolSchema } from "@turnwise/transcript/plugin";
import { tokensIn } from "../estimate.ts";

/** The rest of a window is for the answer, and for the error in our estimate. */
export const PROMPT_SHARE = 0.8;
/** Instructions leave at least this much of a window to the history. */
const LEAST_HISTORY_SHARE = 0.15;

interface Prompt {
  window?: number;
  instructions?: string;
  tools: readonly ToolSchema[];
}

/** How many tokens of history fit in a window beside the instructions and tools. */
export function historyBudget(historyTokens: number, { window, instructions = "", tools }: Prompt): number {
  // Below a quarter of the window, there is no need to weigh the tools' schemas on every step.
  if (window === undefined || historyTokens + instructions.length / 3 <= window / 4) return Infinity;
  return window * PROMPT_SHARE - tokensIn(instructions + JSON.stringify(tools));
}

/** Cuts the project's section, if the window has no room for it. Its end stays, as the nearest folder's rules are there. */
export function fitInstructions(sections: readonly Section[], prompt: Prompt): string | undefined {
  const { window, instructions } = prompt;
  const text = sections.find(({ name }) => name === "project")?.text;
  if (!window || !text) return instructions;
  // Tools that fill the window by themselves are no reason to cut a short text.
  const tokens = tokensIn(text);
  const room = Math.max(tokens + historyBudget(0, prompt) - window * LEAST_HISTORY_SHARE, window / 4);
  if (room >= tokens) return instructions;
  const half = Math.floor((text.length * room) / tokens / 2);
  const cut = `${text.slice(0, half)}\n[Cut to fit the prompt.]\n${text.slice(-half)}`;
  return instructions?.replace(text, () => cut.toWellFormed());
}

/** Reminds a new provider of the plan, if some of it is left to do. */
export function planReminder(plan: readonly PlanEntry[]): EventBody<"context.added"> | undefined {
  if (plan.every(({ status }) => status === "completed")) return undefined;
  const text = `The plan so far:\n${plan.map((entry) => `- [${entry.status}] ${entry.text}`).join("\n")}`;
  return { type: "context.added", sections: [{ name: "plan", placement: "turn", text }] };
}
