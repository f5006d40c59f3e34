import { type Activity, type EventBody, isSettled, type TurnwiseEvent } from "@turnwise/transcript";
import type { AuditEntry, AuditQuery } from "@turnwise/transcript/reports";
import type { Page } from "@turnwise/transcript/store";
import { checkCount } from "../input.ts";
import { filteredPage, pagesOf } from "../pages.ts";
import type { Runtime } from "./runtime.ts";

export type { AuditEntry, AuditQuery };

type Sender = Pick<AuditEntry, "owner" | "actor">;

/** `app.audit`: every call, read from the logs. Deleting a conversation deletes its part. */
export class Audit {
  readonly #runtime: Runtime;

  /** @internal */
  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** Latest first. */
  async list(query: AuditQuery = {}): Promise<Page<AuditEntry>> {
    this.#runtime.assertOpen();
    checkCount("limit", query.limit, 1);
    const { conversationId, turnId, owner, since, until } = query;
    const senders = new Map<string | undefined, Promise<Sender>>();
    return filteredPage(
      query,
      (range) =>
        this.#runtime.store.scan({
          types: ["activity.upsert", "activity.event"],
          conversationId,
          turnId,
          owner,
          since,
          until,
          ...range,
        }),
      async (event) => {
        const activity = event.copied ? undefined : endedIn(event);
        if (!activity) return undefined;
        if (!senders.has(event.turnId)) senders.set(event.turnId, this.#sender(event));
        const entry = { ...entryOf(event, activity), ...(await senders.get(event.turnId)) };
        const matches = (["actor", "tool", "decision", "status"] as const).every(
          (key) => query[key] === undefined || query[key] === entry[key],
        );
        return matches ? entry : undefined;
      },
    );
  }

  /** Every matching entry as a line of JSON, latest first. It streams: pass it to `stream.pipeline` or `writeFile`. */
  async *export(query: Omit<AuditQuery, "limit" | "cursor"> = {}): AsyncGenerator<string, void> {
    for await (const page of pagesOf((cursor) => this.list({ ...query, limit: 500, cursor }))) {
      for (const entry of page) yield `${JSON.stringify(entry)}\n`;
    }
  }

  async #sender({ conversationId, turnId }: TurnwiseEvent): Promise<Sender> {
    const { store } = this.#runtime;
    const [queued] = (await store.scan({ types: ["turn.queued"], conversationId, turnId, limit: 1 })).items;
    return {
      owner: (await store.get(conversationId))?.owner,
      actor: queued?.type === "turn.queued" ? queued.options.actor : undefined,
    };
  }
}

function endedIn(event: EventBody): Activity | undefined {
  if (event.type === "activity.event") return endedIn(event.event);
  return event.type === "activity.upsert" && isSettled(event.activity) ? event.activity : undefined;
}

function entryOf({ at, conversationId, turnId, type }: TurnwiseEvent, activity: Activity): AuditEntry {
  const { id: activityId, name: tool, kind, input, title, status, exitCode, durationMs, verdict } = activity;
  const decided = {
    decision: verdict?.decision ?? ("none" as const),
    by: verdict?.by,
    rule: verdict?.rule,
    reason: verdict?.reason,
    approver: verdict?.actor,
  };
  return {
    at,
    conversationId,
    turnId,
    activityId,
    tool,
    kind,
    input,
    title,
    nested: type === "activity.event",
    ...decided,
    status,
    exitCode,
    durationMs,
  };
}
