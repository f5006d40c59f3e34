import type { Orchestrator } from "@turnwise/core";
import { errorInfo } from "@turnwise/transcript";
import type { Dispatch } from "../postgres/dispatch.ts";
import type { Outcome, WorkflowInput } from "./protocol.ts";
import { chooseHost } from "./routing.ts";
import type { Slots } from "./slots.ts";

/** What a worker runs turns with. */
export interface Station {
  app: Orchestrator;
  dispatch: Dispatch;
  slots: Slots;
  /** This worker's name as a host, if it is one. */
  hostName: string | undefined;
  queueOf(hostName: string): string;
  /** Aborts when the worker starts to shut down. */
  drain: AbortSignal;
}

/** Core's own `advance`, for the turns that belong on this worker. The lease and the log keep it from doubling. */
export async function advanceAt(
  station: Station,
  { conversationId, leaseMs }: WorkflowInput,
  options: { signal: AbortSignal; onTaken?(): void },
): Promise<Outcome> {
  const { app, dispatch, drain, slots } = station;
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

  try {
    const advanced = await slots.run(conversationId, () =>
      app.advance(conversationId, { ...options, drain, leaseMs, takeOver: true, continue: true, accept }),
    );
    return { ...advanced, hostQueue };
  } catch (error) {
    const { code } = errorInfo(error);
    if (code === "not-found") return { status: "idle" };
    if (code === "lease-lost" || code === "closed") return { status: "busy" };
    throw error;
  }
}
