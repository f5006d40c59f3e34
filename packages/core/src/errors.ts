import { type CompletionReason, type ErrorInfo, errorInfo, TurnwiseError } from "@turnwise/transcript";

export function invalidInput(problem: string, remedy: string): TurnwiseError {
  return new TurnwiseError({ code: "invalid-input", problem, remedy });
}

export function invalidConfig(problem: string, remedy: string): TurnwiseError {
  return new TurnwiseError({ code: "invalid-config", problem, remedy });
}

export function notFound(what: string, id: string): TurnwiseError {
  return new TurnwiseError({
    code: "not-found",
    problem: `There is no ${what} ${JSON.stringify(id)}.`,
    remedy: "Check the id; it may have been deleted.",
  });
}

export function closed(): TurnwiseError {
  return new TurnwiseError({
    code: "closed",
    problem: "The orchestrator was closed.",
    remedy: "Make a new one on the same store: a turn that was waiting there can still be answered or recovered.",
  });
}

export function cancelled(): TurnwiseError {
  return new TurnwiseError({
    code: "cancelled",
    problem: "The turn was cancelled.",
    remedy: "Send again, or call continue().",
  });
}

export function timedOut(): TurnwiseError {
  return new TurnwiseError({
    code: "cancelled",
    problem: "The turn timed out, and was cancelled.",
    remedy: "Give its `signal` a longer timeout, or call continue().",
  });
}

/** The error for a caller's signal that aborted with this reason. `AbortSignal.timeout()` gives a `TimeoutError`. */
export function cancelledBy(reason: unknown): TurnwiseError {
  return (reason as Error | undefined)?.name === "TimeoutError" ? timedOut() : cancelled();
}

/** What a cancelled turn's ending says of its cause. */
export function causeOfCancel(error: ErrorInfo | undefined): { timedOut?: true } {
  return error?.message === errorInfo(timedOut()).message ? { timedOut: true } : {};
}

const CAUSES = {
  length: "at the output limit",
  "step-limit": "at the step limit",
  refusal: "by a refusal or a content filter",
};

/** The report of a worker that was stopped. */
export function unfinished(worker: string, reason: keyof typeof CAUSES, text: string): string {
  return `[Unfinished: ${worker} was stopped ${CAUSES[reason]}.]\n${text}`;
}

export function incomplete(reason: Exclude<CompletionReason, "done">): TurnwiseError {
  return new TurnwiseError({
    code: "incomplete",
    problem: `The answer was stopped ${CAUSES[reason]}.`,
    remedy: `${reason === "refusal" ? "Reword the message" : "Call continue()"}, or read \`result.text\` for what there is.`,
  });
}

export function interrupted(): TurnwiseError {
  return new TurnwiseError({
    code: "interrupted",
    problem: "The process that ran this turn stopped.",
    remedy: "To go on, call recover({ continue: true }) at start-up, or continue() once the turn has failed.",
  });
}

/** Stops a turn without ending it, so that any process can take it up from the log. Hosts never see it. */
export function suspended(): TurnwiseError {
  return new TurnwiseError({ code: "suspended", problem: "The turn was set aside.", remedy: "It goes on by itself." });
}

export function conflict(problem: string, remedy: string): TurnwiseError {
  return new TurnwiseError({ code: "conflict", problem, remedy });
}

export function unsupported(problem: string, remedy: string): TurnwiseError {
  return new TurnwiseError({ code: "unsupported", problem, remedy });
}
