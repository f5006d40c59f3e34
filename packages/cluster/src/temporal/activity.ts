import type { Context } from "@temporalio/activity";
import { errorInfo } from "@turnwise/transcript";
import type { Outcome, WorkflowInput } from "./protocol.ts";
import { advanceAt, type Station } from "./station.ts";

/** One activity: it advances a conversation, with heartbeats. */
export async function advance(station: Station, context: Context, input: WorkflowInput): Promise<Outcome> {
  const { conversationId, leaseMs } = input;
  const stop = new AbortController();
  context.cancellationSignal.addEventListener("abort", () => {
    const why = context.cancellationDetails;
    // Should this fail, the next `advance` meets the same outage.
    if (why?.cancelRequested)
      station.app
        .conversation({ id: conversationId })
        .cancel()
        .catch(() => {});
    // When Temporal has only lost track of this attempt, it carries on: stopping would interrupt a healthy tool.
    else if (!why?.notFound && !why?.timedOut) stop.abort();
  });

  const heartbeats = setInterval(() => context.heartbeat(), leaseMs / 5);
  try {
    return await advanceAt(station, input, { signal: stop.signal });
  } catch (error) {
    context.log.warn("Advancing a conversation failed", { error });
    // A failure is written to the history, and the original's message might quote content.
    throw new Error(`Turnwise failed with the code ${errorInfo(error).code}. The worker's log has the details.`);
  } finally {
    clearInterval(heartbeats);
  }
}
