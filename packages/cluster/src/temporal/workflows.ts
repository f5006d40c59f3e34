/** Runs in Temporal's sandbox, and is replayed from history: a change to its steps needs `patched()`. */
import {
  ActivityFailure,
  condition,
  continueAsNew,
  defineSignal,
  proxyActivities,
  setHandler,
  TimeoutFailure,
  workflowInfo,
} from "@temporalio/workflow";
import type { Activities, Outcome, WorkflowInput } from "./protocol.ts";

const ROUNDS_PER_RUN = 25;
/** How long a host may leave its queue unread before the turn is routed again. */
const HOST_WAIT_MS = 10_000;

/**
 * Calls `advance` until the conversation is idle or waits for a person, and then ends: the next wake-up starts it
 * again. All that it knows is the conversation's id, since the log says what to do next.
 */
export async function turnwiseConversation(input: WorkflowInput): Promise<void> {
  let woken = false;
  setHandler(defineSignal("wake"), () => {
    woken = true;
  });

  let hostQueue: string | undefined;
  let busyRounds = 0;
  for (let round = 0; round < ROUNDS_PER_RUN && !workflowInfo().continueAsNewSuggested; round++) {
    woken = false;
    const outcome = await advance(input, hostQueue);
    hostQueue = outcome.hostQueue;
    busyRounds = outcome.status === "busy" ? busyRounds + 1 : 0;
    if (woken || (hostQueue && busyRounds < 3)) continue;
    // Another process has the lease. If it is dead, nobody will say so.
    if (outcome.status === "busy") await condition(() => woken, Math.min(50 * 2 ** busyRounds, input.leaseMs / 2));
    else if (outcome.wakeAt) await condition(() => woken, Math.max(outcome.wakeAt - Date.now(), 100));
    else return;
  }
  await continueAsNew<typeof turnwiseConversation>(input);
}

async function advance(input: WorkflowInput, hostQueue: string | undefined): Promise<Outcome> {
  const { turnwiseAdvance } = proxyActivities<Activities>({
    // A turn has no time limit. Heartbeats tell whether its worker lives.
    startToCloseTimeout: "365 days",
    heartbeatTimeout: input.leaseMs,
    cancellationType: "WAIT_CANCELLATION_COMPLETED",
    // Retrying is safe, because the log has each tool call as running before it starts.
    retry: { initialInterval: 200, maximumInterval: 10_000 },
    ...(hostQueue && { taskQueue: hostQueue, scheduleToStartTimeout: HOST_WAIT_MS }),
  });
  try {
    return await turnwiseAdvance(input);
  } catch (error) {
    if (error instanceof ActivityFailure && error.cause instanceof TimeoutFailure) return { status: "busy" };
    throw error;
  }
}
