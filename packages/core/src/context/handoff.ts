import type { Tool } from "@turnwise/tools";
import { tokensIn } from "../log/tokens.ts";
import type { Run } from "../turn/run.ts";
import { compact } from "./compaction.ts";

/** The rest of a window is for the answer, and for the error in our estimate. */
const PROMPT_SHARE = 0.8;

/** Makes the history fit the provider that is about to get it, and records a change of provider. */
export async function prepareHistory(
  run: Run,
  { window, tools, newSession }: { window: number | undefined; tools: readonly Tool[]; newSession?: boolean },
): Promise<void> {
  const { history, scope, switching } = run;
  // Below a quarter of the window, there is no need to weigh the tools' schemas on every step.
  const mayOverflow = window !== undefined && history.read().tokens > window / 4;
  const budget = mayOverflow
    ? window * PROMPT_SHARE - tokensIn((run.instructions ?? "") + JSON.stringify(tools))
    : Infinity;
  const before = history.read().messages.length;
  const { summarized = 0, dropped = 0 } = (history.read().tokens > budget && (await compact(run, budget))) || {};
  if (switching) {
    run.switching = undefined;
    const carried = before - summarized - dropped;
    scope.write({
      type: "provider.switched",
      ...switching,
      to: run.targets[0].reference,
      carried,
      summarized,
      dropped,
    });
  }
  if (switching || (newSession && run.depth === 0)) carryPlan(run);
}

function carryPlan(run: Run): void {
  const { plan } = run.turn.driver.ledger;
  if (run.worker || plan.every(({ status }) => status === "completed")) return;
  const text = `The plan so far:\n${plan.map((entry) => `- [${entry.status}] ${entry.text}`).join("\n")}`;
  run.scope.write({ type: "context.added", sections: [{ name: "plan", placement: "turn", text }] });
}
