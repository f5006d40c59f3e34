import type { Context } from "@temporalio/activity";
import type { Orchestrator } from "@turnwise/core";
import { errorInfo } from "@turnwise/transcript";
import type { Dispatch } from "../postgres/dispatch.ts";
import type { Outcome, WorkflowInput } from "./protocol.ts";
import { chooseHost } from "./routing.ts";

export interface Station {
  app: Orchestrator;
  dispatch: Dispatch;
  /** This worker's name as a host, if it is one. */
  hostName: string | undefined;
  queueOf(hostName: string): string;
  /** Aborts when the worker starts to shut down. */
  drain: AbortSignal;
}

/** One activity: core's own `advance`, with heartbeats. The lease and the log, not Temporal, keep it from doubling. */
export async function advance(
  station: Station,
  context: Context,
  { conversationId, leaseMs }: WorkflowInput,
): Promise<Outcome> {
  const { app, dispatch, drain } = station;
  const stop = new AbortController();
  context.cancellationSignal.addEventListener("abort", () => {
    const why = context.cancellationDetails;
    // Should this fail, the next `advance` meets the same outage.
    if (why?.cancelRequested)
      app
        .conversation({ id: conversationId })
        .cancel()
        .catch(() => {});
    // When Temporal has only lost track of this attempt, it carries on: stopping would interrupt a healthy tool.
    else if (!why?.notFound && !why?.timedOut) stop.abort();
  });

  let hostQueue: string | undefined;
  async function accept({ model, cwd }: { model: string[]; cwd?: string }): Promise<boolean> {
    const references = model.length > 0 ? model : app.providers.slice(0, 1).map(({ id }) => id);
    const agents = references
      .map((reference) => reference.split("/", 1)[0] as string)
      .filter((id) => app.providers.find((provider) => provider.id === id)?.kind !== "model");
    const host =
      agents.length > 0 ? chooseHost(await dispatch.hostsWith(agents), agents, conversationId, cwd) : undefined;
    // With no host for it, the turn runs here, and fails with the reason if it cannot.
    hostQueue = host && host.name !== station.hostName ? station.queueOf(host.name) : undefined;
    return hostQueue === undefined;
  }

  const heartbeats = setInterval(() => context.heartbeat(), leaseMs / 5);
  try {
    return {
      ...(await app.advance(conversationId, {
        signal: stop.signal,
        drain,
        leaseMs,
        takeOver: true,
        continue: true,
        accept,
      })),
      hostQueue,
    };
  } catch (error) {
    const { code } = errorInfo(error);
    if (code === "not-found") return { status: "idle" };
    if (code === "lease-lost" || code === "closed") return { status: "busy" };
    context.log.warn("Advancing a conversation failed", { error });
    // A failure is written to the history, and the original's message might quote content.
    throw new Error(`Turnwise failed with the code ${code}. The worker's log has the details.`);
  } finally {
    clearInterval(heartbeats);
  }
}
