import { TurnwiseError } from "@turnwise/transcript";
import type { StepResult } from "@turnwise/transcript/provider";
import type { Emit } from "./answer.ts";

/** How often one step goes on after Anthropic's `pause_turn`. After that it ends with `length`. */
export const maxResumes = 10;

/**
 * Ends a step whose stop reason we do not know. It may mean that the reply was cut off or withdrawn, so a reply with
 * calls fails, and none of them runs. One with only text stands, with a notice: servers have many words for "done".
 */
export function afterUnknownStop(stopReason: string, result: StepResult, emit: Emit): StepResult {
  const message = `The model stopped for a reason that Turnwise does not know, "${stopReason.slice(0, 80)}"`;
  if (result.calls?.length) throw discardedReply(`${message}, so its calls did not run.`);
  emit({ type: "notice", code: "unknown-stop", level: "warning", message: `${message}. Its answer may not be whole.` });
  return result;
}

/** Anthropic's `schema_enforcement_failed`, which withdraws the whole reply. */
export function assertFitsSchema(stopReason: string | undefined): void {
  if (stopReason !== "schema_enforcement_failed") return;
  throw discardedReply(`The model's reply did not fit its schema (${stopReason}), so it was discarded.`);
}

function discardedReply(problem: string): TurnwiseError {
  return new TurnwiseError({ code: "server-error", problem, remedy: "Try again, or name a fallback model." });
}
