import type { EventBody, FinishReason } from "@turnwise/transcript";

/** How far a run has got. It is folded from the run's events, as they are written and again on a resume. */
export interface Progress {
  /** The model reference that is working on the run. */
  readonly using: string;
  /** The previous turn's model reference. It is cleared once the change of provider is logged. */
  readonly previous?: string;
  /** The references that have failed. */
  readonly failed: readonly string[];
  /** Models' calls so far. */
  readonly steps: number;
  /** The model calls that agents have reported. */
  readonly agentSteps: number;
  /** Set once a model has answered without calls, until something is added for it to answer. */
  readonly finished?: FinishReason;
  /** What the latest input is. */
  readonly asked: "message" | "continue" | "repair";
  /** Whether the one repair of an answer's shape has been used. */
  readonly repaired: boolean;
  /** How many times a failed check's output has been sent back to the provider. */
  readonly failedChecks: number;
}

export function progressAtStart(start: Pick<Progress, "using"> & Partial<Progress>): Progress {
  return { failed: [], steps: 0, agentSteps: 0, asked: "message", repaired: false, failedChecks: 0, ...start };
}

export function progressAfter(progress: Progress, event: EventBody): Progress {
  switch (event.type) {
    case "input.added": {
      if (event.origin === "restart") return goingOn(progress);
      const isRepair = event.origin === "repair";
      const failedChecks = progress.failedChecks + Number(event.origin === "check");
      const asked = isRepair ? "repair" : "message";
      return { ...progress, finished: undefined, asked, repaired: progress.repaired || isRepair, failedChecks };
    }
    case "step.completed":
      if (event.aside) return progress;
      if (!event.reason) return { ...progress, agentSteps: progress.agentSteps + 1 };
      return { ...progress, steps: progress.steps + 1, finished: event.reason === "calls" ? undefined : event.reason };
    case "turn.resumed":
      return { ...goingOn(progress), using: event.using, failed: [] };
    case "session.bound":
      // A team's models may have finished their answers, but a provider that takes over still has to give its own.
      return { ...progress, finished: undefined };
    case "provider.switched":
      if (!event.error) return { ...progress, previous: undefined };
      if (event.from !== progress.using) return progress;
      return { ...progress, previous: undefined, using: event.to, failed: [...progress.failed, event.from] };
    default:
      return progress;
  }
}

/** After a restart or a wait, the request is the same, so a team does not run its finished tasks again. */
function goingOn(progress: Progress): Progress {
  return { ...progress, finished: undefined, asked: progress.asked === "repair" ? "repair" : "continue" };
}
