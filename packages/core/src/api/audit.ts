import { type Activity, type EventBody, isSettled, type TurnwiseEvent } from "@turnwise/transcript";
import { checkOptionNames, type Optional } from "@turnwise/transcript/options";
import type { AuditEntry, AuditQuery } from "@turnwise/transcript/reports";
import type { ConversationInfo, Page, ScanQuery, Store } from "@turnwise/transcript/store";
import { digest, longId } from "../ids.ts";
import { checkCount } from "../input.ts";
import { filteredPage, pagesOf } from "../pages.ts";

export type { AuditEntry, AuditQuery };

type Host = { store: Store; assertOpen(): void };

const QUERY = {
  conversationId: true,
  turnId: true,
  owner: true,
  actor: true,
  tool: true,
  decision: true,
  status: true,
  withheld: true,
  since: true,
  until: true,
  limit: true,
  cursor: true,
} as const;

/** In the metadata of the hidden conversation that records a deletion. */
const DELETED = "turnwise.deleted";

/** `app.audit`: every call, read from the logs. Deleting a conversation leaves one entry in place of its own. */
export class Audit {
  readonly #runtime: Host;

  /** @internal */
  constructor(runtime: Host) {
    this.#runtime = runtime;
  }

  /** Latest first. */
  async list(query: Optional<AuditQuery> = {}): Promise<Page<AuditEntry>> {
    this.#runtime.assertOpen();
    checkOptionNames("audit.list", query, QUERY, "invalid-input");
    checkCount("limit", query.limit, 1);
    const { store } = this.#runtime;
    const { conversationId, turnId, owner, since, until } = query;
    const gone = conversationId !== undefined && turnId === undefined && !(await store.get(conversationId));
    const where = gone ? { turnId: digest(conversationId) } : { conversationId, turnId };
    const senderOf = senders(store);
    return filteredPage(
      query,
      (range) => store.scan({ types: ["activity.upsert", "activity.event"], ...where, owner, since, until, ...range }),
      async (event) => {
        const activity = endedIn(event);
        const entry = activity && { ...entryOf(event, activity), ...(await senderOf(event)) };
        const matches = (["conversationId", "actor", "tool", "decision", "status", "withheld"] as const).every(
          (key) => query[key] === undefined || query[key] === entry?.[key],
        );
        return matches ? entry : undefined;
      },
    );
  }

  /** Every matching entry as a line of JSON, latest first. It streams: pass it to `stream.pipeline` or `writeFile`. */
  async *export(query: Optional<Omit<AuditQuery, "limit" | "cursor">> = {}): AsyncGenerator<string, void> {
    for await (const page of pagesOf((cursor) => this.list({ ...query, limit: 500, cursor }))) {
      for (const entry of page) yield `${JSON.stringify(entry)}\n`;
    }
  }
}

/** Stores the entry that takes the place of a conversation's entries, if it has any. */
export async function recordDeletion(
  store: Store,
  { id: conversationId, owner }: ConversationInfo,
  { log, damaged, actor }: { log: TurnwiseEvent[]; damaged: boolean; actor: string | undefined },
): Promise<void> {
  const entries = log.filter(endedIn).length;
  if (entries === 0 && !damaged) return;
  const id = longId();
  const activity: Activity = {
    id,
    kind: "delete",
    name: "conversation.delete",
    status: "completed",
    input: { entries },
  };
  // The turn id is how a query for the deleted conversation finds it.
  const envelope = { conversationId: id, turnId: digest(conversationId), seq: 1, at: Date.now() };
  await store.create(
    { id, owner, hidden: true, metadata: { [DELETED]: { conversationId, actor } } },
    {
      events: [{ type: "activity.upsert", step: 0, activity, ...envelope }],
      summary: { status: "idle", requests: [] },
    },
  );
}

/** Looks up whose conversation an event is in, and who sent its turn. */
function senders(store: Store): (event: TurnwiseEvent) => Promise<Partial<AuditEntry>> {
  const known = new Map<string, { info?: ConversationInfo; actorOf: ReturnType<typeof actorsIn> }>();
  return async ({ conversationId, turnId }) => {
    const { info, actorOf } = known.get(conversationId) ?? {
      info: await store.get(conversationId),
      actorOf: actorsIn(store, conversationId),
    };
    known.set(conversationId, { info, actorOf });
    const deletion = info?.hidden && info.metadata?.[DELETED];
    if (deletion) return { owner: info.owner, turnId: undefined, ...deletion };
    return { owner: info?.owner, actor: await actorOf(turnId) };
  };
}

/** Entries come latest first, so after a turn is found, the next is first sought in a page of those before it. */
function actorsIn(store: Store, conversationId: string): (turnId: string | undefined) => Promise<string | undefined> {
  const actors = new Map<string | undefined, string | undefined>();
  let earlier: { until?: number; cursor?: string } | undefined;
  async function learn(range: Partial<ScanQuery>): Promise<Page<TurnwiseEvent>> {
    const page = await store.scan({ types: ["turn.queued"], conversationId, ...range });
    for (const queued of page.items) if (queued.type === "turn.queued") actors.set(queued.turnId, queued.options.actor);
    return page;
  }
  return async (turnId) => {
    if (earlier && !actors.has(turnId)) {
      const { cursor } = await learn({ ...earlier, limit: Math.min(4 * actors.size, 250) });
      earlier = cursor === undefined ? undefined : { ...earlier, cursor };
    }
    if (!actors.has(turnId)) {
      const [queued] = (await learn({ turnId, limit: 1 })).items;
      // Many turns may be queued in one millisecond, and starting again would not get past them.
      if (queued && queued.at !== earlier?.until) earlier = { until: queued.at };
    }
    return actors.get(turnId);
  };
}

/** The event itself, or the one of a sub-agent that it wraps. */
export function innermost(event: EventBody): EventBody {
  return event.type === "activity.event" ? innermost(event.event) : event;
}

function endedIn(event: TurnwiseEvent): Activity | undefined {
  const body = innermost(event);
  return !event.copied && body.type === "activity.upsert" && isSettled(body.activity) ? body.activity : undefined;
}

function entryOf({ at, conversationId, turnId, type }: TurnwiseEvent, activity: Activity): AuditEntry {
  const { id: activityId, name: tool, kind, input, title, status, exitCode, durationMs, verdict, withheld } = activity;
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
    ...(withheld && { withheld }),
  };
}
