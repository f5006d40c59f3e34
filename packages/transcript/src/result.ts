import type { ErrorInfo } from "./errors.ts";
import type { CompletionReason } from "./events.ts";
import type { TurnState } from "./state.ts";
import type { Activity, CheckResult, Source, Usage } from "./values.ts";

/** How a turn ended. `output` is present when a schema was given and `reason` is `done`. */
export type TurnResult<Output = unknown> = {
  /** The last top-level assistant message. */
  text: string;
  reasoning: string;
  activities: Activity[];
  usage: Usage;
  /** What the answer cites from a vendor's own tools, such as its web search. */
  sources?: Source[];
  /** Present if the turn had a `check`, and got as far as running it. */
  check?: CheckResult;
} & (
  | ({ status: "completed"; reason: "done"; error?: undefined } & (unknown extends Output
      ? { output?: Output }
      : { output: Output }))
  | { status: "completed"; reason: Exclude<CompletionReason, "done">; output?: undefined; error?: undefined }
  | { status: "failed"; reason: "error"; output?: undefined; error: ErrorInfo }
  | { status: "cancelled"; reason: "cancelled" | "timeout"; output?: undefined; error?: undefined }
);

/** The result of a turn that has ended. */
export function resultOf(
  turn: Pick<
    TurnState,
    "entries" | "sources" | "usage" | "status" | "reason" | "output" | "check" | "error" | "timedOut"
  >,
): TurnResult {
  let text = "";
  const thoughts: string[] = [];
  const activities: Activity[] = [];
  for (const entry of turn.entries) {
    if (entry.type === "content" && entry.text !== "") text = entry.text;
    else if (entry.type === "reasoning") thoughts.push(entry.text);
    else if (entry.type === "activity") activities.push(entry.activity);
  }
  const produced = {
    text,
    reasoning: thoughts.join("\n\n"),
    activities,
    usage: turn.usage,
    ...(turn.sources && { sources: turn.sources }),
    ...(turn.check && { check: turn.check }),
  };
  if (turn.error) return { status: "failed", reason: "error", ...produced, error: turn.error };
  if (turn.status === "cancelled")
    return { status: "cancelled", reason: turn.timedOut ? "timeout" : "cancelled", ...produced };
  const { reason = "done" } = turn;
  if (reason !== "done") return { status: "completed", reason, ...produced };
  return { status: "completed", reason, ...produced, ...("output" in turn && { output: turn.output }) };
}
