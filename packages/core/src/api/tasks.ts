import {
  type Activity,
  type ConversationState,
  type EventType,
  emptyState,
  isDeferred,
  reduce,
  type Trail,
  type TurnwiseEvent,
} from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { Task, Work } from "@turnwise/transcript/reports";
import type { Page, Store } from "@turnwise/transcript/store";
import { checkCount } from "../input.ts";
import { findQueued, isWaiting, unfinishedSends } from "../log/lookup.ts";
import { allPages, filteredPage, pagesOf } from "../pages.ts";
import { ignoring } from "../stores/errors.ts";
import type { Runtime } from "./runtime.ts";

const READ_PAGE = 500;

export type { Task };

/** `app.tasks`: running and finished requests, read from the logs. */
export class Tasks {
  readonly #runtime: Runtime;

  /** @internal */
  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** Latest first, 50 by default. */
  async list(
    query: { owner?: string; conversationId?: string; limit?: number; cursor?: string } = {},
  ): Promise<Page<Task>> {
    this.#runtime.assertOpen();
    checkOptionNames(
      "tasks.list()",
      query,
      { owner: true, conversationId: true, limit: true, cursor: true },
      "invalid-input",
    );
    checkCount("limit", query.limit, 1);
    const { owner, conversationId } = query;
    const { store } = this.#runtime;
    return filteredPage(
      query,
      (range) => store.scan({ types: ["turn.queued"], owner, conversationId, ...range }),
      (event) => this.#read(event).catch(ignoring("store-damaged")),
    );
  }

  /** The turns that wait for a time, by `at` or `waitForQuota`, soonest first. */
  async waiting(query: { owner?: string; conversationId?: string } = {}): Promise<Task[]> {
    this.#runtime.assertOpen();
    checkOptionNames("tasks.waiting()", query, { owner: true, conversationId: true }, "invalid-input");
    const { owner, conversationId } = query;
    const { store } = this.#runtime;
    const conversations =
      conversationId === undefined
        ? await allPages((cursor) => store.list({ pending: true, owner, limit: 500, cursor }))
        : [await store.get(conversationId)];
    const tasks: Task[] = [];
    for (const conversation of conversations) {
      if (!conversation || (owner !== undefined && conversation.owner !== owner)) continue;
      for (const send of await unfinishedSends(store, conversation.id)) {
        if (!isWaiting(send, conversation)) continue;
        // The inbox has a turn a moment before the log does, or longer if no worker runs.
        const unlogged = { ...send.event, conversationId: conversation.id, turnId: send.id, seq: 1, at: Date.now() };
        const queued = await findQueued(store, conversation.id, send.id);
        const task = queued ? await this.#read(queued) : taskOf(conversation.id, reduce(emptyState(), unlogged));
        if (task?.waitsUntil !== undefined) tasks.push(task);
      }
    }
    return tasks.sort((a, b) => Number(a.waitsUntil) - Number(b.waitsUntil));
  }

  async get(id: string, options: { owner?: string } = {}): Promise<Task | undefined> {
    checkOptionNames("tasks.get()", options, { owner: true }, "invalid-input");
    const { owner } = options;
    this.#runtime.assertOpen();
    for await (const page of pagesOf((cursor) =>
      this.#runtime.store.scan({ types: ["turn.queued"], turnId: id, owner, cursor }),
    )) {
      const original = page.find(({ copied }) => !copied);
      if (original) return this.#read(original);
    }
    return undefined;
  }

  async #read(queued: TurnwiseEvent): Promise<Task | undefined> {
    const { conversationId, turnId, seq, copied } = queued;
    if (copied) return undefined;
    const { store } = this.#runtime;
    let state = reduce(emptyState(), queued);
    // The log has only other turns' work between a timed turn's place and its time.
    const isTimed = state.turns[0]?.waitsUntil !== undefined;
    let after = isTimed ? await skipWait(store, queued, seq) : seq;
    while (after !== undefined && state.turns[0]?.endedAt === undefined) {
      const page = await store.read(conversationId, { after, limit: READ_PAGE });
      state = reduce(
        state,
        page.filter((event) => event.turnId === turnId),
      );
      after = page[READ_PAGE - 1]?.seq;
      if (after !== undefined && state.turns[0]?.status === "queued") after = await skipWait(store, queued, after);
    }
    return taskOf(conversationId, state);
  }
}

/** Where to read on from for a turn that is still queued at `after`, or `undefined` if nothing has come of it since. */
async function skipWait(
  store: Store,
  { conversationId, turnId }: TurnwiseEvent,
  after: number,
): Promise<number | undefined> {
  const types: EventType[] = [
    "turn.started",
    "turn.resumed",
    "turn.waiting",
    "turn.completed",
    "turn.failed",
    "turn.cancelled",
    "step.completed",
  ];
  const events = await allPages((cursor) => store.scan({ types, conversationId, turnId, cursor, limit: 1000 }));
  const next = events.findLast(({ seq }) => seq > after);
  return next && next.seq - 1;
}

function taskOf(conversationId: string, state: ConversationState): Task | undefined {
  const [turn] = state.turns;
  if (!turn || turn.options.call || turn.origin === "compact") return undefined;
  const { id, queuedAt, waitsUntil, startedAt, endedAt, error } = turn;
  const text = turn.input.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
  const status = !state.requests.every(isDeferred) ? "waiting" : turn.status;
  return {
    ...workOf(id, text, turn),
    conversationId,
    status,
    queuedAt,
    startedAt,
    endedAt,
    error,
    ...(turn.origin && { origin: turn.origin }),
    ...(waitsUntil && { waitsUntil }),
  };
}

function workOf(id: string, text: string, { model, plan = [], usage, entries }: Trail): Work {
  const children = entries.flatMap((entry) => {
    if (entry.type !== "activity" || entry.activity.kind !== "agent") return [];
    const { name, title, status, input, output, verdict } = entry.activity;
    const { task, role } = (input ?? {}) as { task?: unknown; role?: unknown };
    const work = workOf(
      entry.id,
      typeof task === "string" ? task : (title ?? ""),
      entry.trail ?? { entries: [], usage: {} },
    );
    const calls = callsIn(entry.trail);
    const waits = status === "running" && calls.some((call) => call.status === "waiting");
    const denied = calls.filter((call) => call.status === "denied").map((call) => call.title ?? call.name);
    const failure = status === "denied" ? verdict?.reason : status === "failed" ? output : undefined;
    const problem = typeof failure === "string" ? failure : denied.length > 0 && `Denied: ${denied.join(", ")}`;
    return {
      ...work,
      name: typeof role === "string" ? role : name,
      status: waits ? ("waiting" as const) : status,
      ...(problem && { problem }),
    };
  });
  return { id, text, model, plan, usage, children };
}

function callsIn(trail: Trail | undefined): Activity[] {
  return (trail?.entries ?? []).flatMap((entry) =>
    entry.type === "activity" ? [entry.activity, ...callsIn(entry.trail)] : [],
  );
}
