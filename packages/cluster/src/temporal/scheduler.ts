import { createHash } from "node:crypto";
import type { Client, ConnectionOptions } from "@temporalio/client";
import type { Scheduler } from "@turnwise/core";
import { messageOf, TurnwiseError } from "@turnwise/transcript";
import { checkOptionNames, type OptionNames } from "@turnwise/transcript/options";
import type { PostgresStore } from "../postgres/store.ts";
import { Offers } from "./offers.ts";
import type { WorkflowInput } from "./protocol.ts";

/** Give every gateway and worker of a cluster the same values. */
export interface TemporalOptions {
  /** `host:port` of Temporal's frontend. */
  address: string;
  /** Default `default`. */
  namespace?: string | undefined;
  /** Default `turnwise`. Two applications in one namespace need one each. */
  taskQueue?: string | undefined;
  tls?: ConnectionOptions["tls"] | undefined;
  apiKey?: string | undefined;
  /** How long a worker may be silent before another takes its conversations. Default 15 s. */
  leaseMs?: number | undefined;
}

export const TEMPORAL_OPTIONS: OptionNames<TemporalOptions> = {
  address: true,
  namespace: true,
  taskQueue: true,
  tls: true,
  apiKey: true,
  leaseMs: true,
};

export const DEFAULT_TASK_QUEUE = "turnwise";
export const DEFAULT_LEASE_MS = 15_000;
/** Well under the 15 s after which a worker would run the turn, so that one whose sender failed is cancelled first. */
const WAKE_TIMEOUT_MS = 10_000;

/**
 * The orchestrator's `scheduler`: turns sent from this process run on a `temporalWorker`. A turn is offered to a worker
 * through Postgres, and goes to Temporal if none takes it.
 */
export function temporalScheduler(options: TemporalOptions): Required<Scheduler> {
  checkOptionNames("temporalScheduler()", options, TEMPORAL_OPTIONS);
  const { address, namespace, tls, apiKey, taskQueue = DEFAULT_TASK_QUEUE, leaseMs = DEFAULT_LEASE_MS } = options;
  // Left out, Temporal's client would quietly try a default address.
  if (!address || !(leaseMs >= 1000)) {
    throw new TurnwiseError({
      code: "invalid-config",
      problem: address ? "`leaseMs` must be at least 1000." : "Temporal's `address` is missing.",
      remedy: 'Pass options such as { address: "temporal.internal:7233", leaseMs: 15000 }.',
    });
  }
  let connecting: Promise<Client> | undefined;
  const calls = new Set<Promise<unknown>>();
  let offers: Offers | undefined;

  async function connect(): Promise<Client> {
    const { Client, Connection, defaultGrpcRetryOptions, makeGrpcRetryInterceptor } = await import(
      "@temporalio/client"
    ).catch(notInstalled);
    // gRPC would wait up to two minutes between tries after an outage.
    const channelArgs = { "grpc.max_reconnect_backoff_ms": 1000 };
    // The client notices a deadline only at its next try, which by default may be 5 s later.
    const interceptors = [
      makeGrpcRetryInterceptor(defaultGrpcRetryOptions({ maxAttempts: 20, maxIntervalMs: () => 1000 })),
    ];
    return new Client({ namespace, connection: Connection.lazy({ address, tls, apiKey, channelArgs, interceptors }) });
  }

  async function startWorkflow(conversationId: string): Promise<void> {
    connecting ??= connect();
    const client = await connecting;
    const args: [WorkflowInput] = [{ conversationId, leaseMs }];
    const start = { workflowId: workflowIdOf(taskQueue, conversationId), taskQueue, args, signal: "wake" };
    const call = client.withDeadline(Date.now() + WAKE_TIMEOUT_MS, () =>
      client.workflow.signalWithStart("turnwiseConversation", start),
    );
    calls.add(call);
    try {
      await call;
    } catch (error) {
      throw unavailable(address, error);
    } finally {
      calls.delete(call);
    }
  }

  return {
    wake(conversationId, store) {
      const dispatch = (store as Partial<PostgresStore> | undefined)?.dispatch;
      if (!dispatch) return startWorkflow(conversationId);
      offers ??= new Offers(dispatch, topicOf(options));
      return offers.make(conversationId, () => startWorkflow(conversationId));
    },
    async close() {
      offers?.close();
      const client = await connecting?.catch(() => undefined);
      // A late offer may have left a call running, and gRPC throws if that is tried again on a closed connection.
      await Promise.allSettled(calls);
      await client?.connection.close();
    },
  };
}

/** What the offers of one task queue are sent under. */
export function topicOf({ namespace = "default", taskQueue = DEFAULT_TASK_QUEUE }: TemporalOptions): string {
  return `${namespace}/${taskQueue}`;
}

/** Readable where Temporal can take the conversation's id as it is. */
function workflowIdOf(taskQueue: string, conversationId: string): string {
  if (/^[ -~]{1,200}$/.test(conversationId)) return `${taskQueue}/${conversationId}`;
  return `${taskQueue}#${createHash("sha256").update(JSON.stringify(conversationId)).digest("hex")}`;
}

export function unavailable(address: string, cause: unknown): TurnwiseError {
  return new TurnwiseError({
    code: "scheduler-unavailable",
    problem: `Temporal at ${address} failed: ${messageOf((cause as Error).cause ?? cause)}.`,
    remedy: "Check that it is running, and its address, namespace and credentials.",
    cause,
  });
}

export function notInstalled(cause: unknown): never {
  throw new TurnwiseError({
    code: "invalid-config",
    problem: `Temporal's packages could not be loaded: ${messageOf(cause)}.`,
    remedy: "Run `npm install @temporalio/client @temporalio/worker @temporalio/workflow @temporalio/activity`.",
    cause,
  });
}
