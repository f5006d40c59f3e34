import { type ApprovalDraft, checkRemember, type Resolution, type ResultDraft } from "@turnwise/tools/gate";
import { type Answer, type EventBody, messageOf, type OpenRequest, type QuestionRequest } from "@turnwise/transcript";
import type { TurnInfo } from "@turnwise/transcript/plugin";
import { suspended } from "../errors.ts";
import { newRequestId } from "../ids.ts";
import { checkAnswer } from "../input.ts";
import { isSameCall } from "../log/cut.ts";
import type { OpenTurn, RequestRecord } from "../log/ledger.ts";
import { screenAnswer } from "./hooks.ts";
import type { Services } from "./services.ts";
import { type Sleeper, SleepingCalls } from "./sleeping-calls.ts";

const HOOK_TIMEOUT_MS = 600_000;

/** The requests that a call in this process has left to the inbox. They outlast the turn's being set aside. */
const leftToInbox = new WeakSet<RequestRecord>();

/** The parts of a turn that `Requests` uses. */
interface AskingTurn {
  services: Services;
  record: OpenTurn;
  info: TurnInfo;
  signal: AbortSignal;
  resumable: boolean;
  write(body: EventBody): void;
  commit(): Promise<void>;
  stop(reason: unknown): void;
}

interface Asking {
  draft: (ApprovalDraft & { deferred?: true }) | ResultDraft | Pick<QuestionRequest, "kind" | "questions">;
  activityId?: string;
  agent?: string;
  grants?: string[];
  hostCall?: RequestRecord["hostCall"];
  /** Aborting this withdraws the request. */
  signal: AbortSignal;
  /** Whether the call that asks can start over in another process. */
  repeatable: boolean;
  /** Overrides the orchestrator's `approvalTimeoutMs`. */
  timeoutMs?: number;
  /** Called only for a request that is new to the log. */
  onOpen?(): void;
}

/** A turn's approvals and questions. Each is in the log before anyone is asked, and is resolved there exactly once. */
export class Requests {
  readonly #turn: AskingTurn;
  readonly #waiters = new Map<string, () => void>();
  /** Requests that have been matched with the call that made them. */
  readonly #claimed = new Set<string>();
  /** Approvals for calls that a restart cut off. Each can be used once, for an identical call. */
  #carried: RequestRecord[] = [];
  #callsInFlight = 0;
  /** The calls that are only waiting for an answer from the inbox. Maps an activity's id to its requests' ids. */
  readonly #blocked = new Map<string | undefined, Set<string>>();
  #sleeping: SleepingCalls | undefined;

  constructor(turn: AskingTurn) {
    this.#turn = turn;
  }

  /** Rejects if the turn stops first. */
  async ask(asking: Asking): Promise<Resolution> {
    const turn = this.#turn;
    turn.signal.throwIfAborted();
    const own = this.unclaimed(asking.activityId, asking.draft.kind);
    return (!own && this.#takeCarried(asking.draft)) || this.#await(own?.request.id ?? this.#open(asking), asking);
  }

  /** Waits for the answer to a request whose call died with its process. */
  rejoin(requestId: string): Promise<Resolution> {
    const { signal } = this.#turn;
    signal.throwIfAborted();
    return this.#await(requestId, { signal, repeatable: true });
  }

  /** The approval or the client's result that a call was waiting for when it was set aside here, if it still is. */
  awaitedBy(activityId: string): OpenRequest | undefined {
    const record = this.#madeBy(activityId).at(-1);
    if (!record || record.resolution || !leftToInbox.has(record)) return undefined;
    const { kind, expiresAt = Infinity } = record.request;
    return kind !== "question" && expiresAt > Date.now() ? record.request : undefined;
  }

  /** Runs each call once its request is resolved. Start the step's other calls first, or the turn is set aside. */
  async runWhenResolved(sleepers: readonly Sleeper[]): Promise<void> {
    const { signal, record } = this.#turn;
    signal.throwIfAborted();
    this.#sleeping = new SleepingCalls(sleepers, signal, (requestId) =>
      this.#resolve(record.requests.get(requestId) as RequestRecord, { by: "timeout" }),
    );
    this.#parkIfBlocked();
    await this.#sleeping.done;
  }

  /** Keeps approvals from before a restart, so that the same calls need not ask again when they are repeated. */
  carryOver(allowed: RequestRecord[]): void {
    this.#carried = [...allowed];
  }

  #takeCarried(draft: Asking["draft"]): Resolution | undefined {
    const index = this.#carried.findIndex(
      ({ request }) => request.kind === "approval" && draft.kind === "approval" && isSameCall(request, draft),
    );
    const [record] = index < 0 ? [] : this.#carried.splice(index, 1);
    return record?.resolution && { ...record.resolution, requestId: record.request.id };
  }

  async #await(requestId: string, asking: Pick<Asking, "signal" | "repeatable">): Promise<Resolution> {
    const turn = this.#turn;
    const record = turn.record.requests.get(requestId) as RequestRecord;
    const { id, expiresAt, activityId } = record.request;
    this.#claimed.add(id);
    if (expiresAt !== undefined && expiresAt <= Date.now()) this.#resolve(record, { by: "timeout" });
    if (asking.signal.aborted) this.#resolve(record, { by: "withdrawn" });
    // Return the diffs and actions that the approver saw. A call that has started over may now produce other ones.
    const shown = record.request.kind === "approval" && {
      diffs: record.request.diffs,
      actions: record.request.actions,
    };
    if (record.resolution) return { ...record.resolution, ...shown };

    const settled = new Promise<void>((resolve) => this.#waiters.set(id, resolve));
    const withdraw = (): void => (turn.signal.aborted ? this.settled(id) : this.#resolve(record, { by: "withdrawn" }));
    // All requests share one listener on the turn, since adding a listener takes a pass over those already there.
    turn.signal.addEventListener("abort", this.#wakeAll);
    if (asking.signal !== turn.signal) asking.signal.addEventListener("abort", withdraw);
    const timer =
      expiresAt &&
      setTimeout(() => this.#resolve(record, { by: "timeout" }), Math.min(expiresAt - Date.now(), 2 ** 31 - 1));

    const hook = this.#answerer(record.request.kind) === "hook" ? new AbortController() : undefined;
    if (hook) void this.#consultHook(record, hook.signal);
    else if (asking.repeatable) {
      this.#blocked.set(activityId, (this.#blocked.get(activityId) ?? new Set<string>()).add(id));
      leftToInbox.add(record);
    }
    this.#parkIfBlocked();

    await settled;
    clearTimeout(timer);
    asking.signal.removeEventListener("abort", withdraw);
    hook?.abort();
    turn.signal.throwIfAborted();
    return { ...(record.resolution ?? { by: "withdrawn" }), ...shown };
  }

  /** Opens an approval that outlasts the turn. Returns false if there is nobody to ask. */
  defer(asking: Pick<Asking, "activityId" | "agent" | "grants"> & { draft: ApprovalDraft }): boolean {
    if (this.#turn.services.options.approve === undefined) return false;
    this.#open({ ...asking, draft: { ...asking.draft, deferred: true } });
    return true;
  }

  /** Counts a model's call as in flight until `work` settles. */
  async during(activityId: string, work: () => Promise<void>): Promise<void> {
    this.#callsInFlight++;
    try {
      await work();
    } finally {
      this.#callsInFlight--;
      if (!this.#turn.signal.aborted) this.withdraw(activityId);
      this.#parkIfBlocked();
    }
  }

  /** Finds the request that a restarted call made before, with its answer if it has one. */
  unclaimed(activityId: string | undefined, kind: OpenRequest["kind"]): RequestRecord | undefined {
    return this.#madeBy(activityId).find(({ request }) => request.kind === kind && !this.#claimed.has(request.id));
  }

  /** Wakes whoever waits for a request whose resolution is in the log. */
  settled(requestId: string): void {
    this.#waiters.get(requestId)?.();
    this.#waiters.delete(requestId);
    this.#sleeping?.wake(requestId);
    const activityId = this.#turn.record.requests.get(requestId)?.request.activityId;
    const awaited = this.#blocked.get(activityId);
    if (awaited?.delete(requestId) && awaited.size === 0) this.#blocked.delete(activityId);
  }

  readonly #wakeAll = (): void => {
    for (const id of this.#waiters.keys()) this.settled(id);
  };

  #madeBy(activityId: string | undefined): RequestRecord[] {
    return this.#turn.record.requestsByActivity.get(activityId ?? "") ?? [];
  }

  /** Withdraws one activity's open requests, or all of them. */
  withdraw(activityId?: string): void {
    const made = activityId === undefined ? [...this.#turn.record.requests.values()] : this.#madeBy(activityId);
    for (const record of made) if (!record.resolution) this.#resolve(record, { by: "withdrawn" });
  }

  withdrawOne(requestId: string): void {
    this.#resolve(this.#turn.record.requests.get(requestId) as RequestRecord, { by: "withdrawn" });
  }

  /** Suspends a model's turn once all its calls are waiting for the inbox, so that it holds no lease while it waits. */
  #parkIfBlocked(): void {
    const blocked = this.#blocked.size;
    const waiting = blocked + (this.#sleeping?.count ?? 0);
    if (this.#turn.resumable && waiting > 0 && blocked === this.#callsInFlight) this.#turn.stop(suspended());
  }

  #open(asking: Omit<Asking, "signal" | "repeatable">): string {
    const { draft, activityId, agent, grants, hostCall, onOpen } = asking;
    const { info, services } = this.#turn;
    const timeoutMs =
      asking.timeoutMs ??
      services.options.approvalTimeoutMs ??
      (this.#answerer(draft.kind) === "inbox" ? Infinity : HOOK_TIMEOUT_MS);
    const { conversationId, turnId } = info;
    const request: OpenRequest = {
      ...draft,
      id: newRequestId(conversationId),
      conversationId,
      turnId,
      activityId,
      agent,
    };
    if (this.#answerer(draft.kind) === "hook") request.byHook = true;
    if (timeoutMs < Infinity) request.expiresAt = Date.now() + timeoutMs;
    onOpen?.();
    this.#turn.write({ type: "request.opened", request, grants, ...(hostCall && { hostCall }) });
    return request.id;
  }

  #answerer(kind: OpenRequest["kind"]): "inbox" | "hook" {
    const { approve, ask } = this.#turn.services.options;
    if (kind === "result") return "inbox";
    return (kind === "approval" ? approve : (ask ?? approve)) === "inbox" ? "inbox" : "hook";
  }

  async #consultHook(record: RequestRecord, signal: AbortSignal): Promise<void> {
    const { request } = record;
    const option = request.kind === "approval" ? "approve" : "ask";
    try {
      await this.#turn.commit();
      if (signal.aborted) return;
      const given = checkAnswer(await this.#callHook(request, signal));
      await checkRemember(request, given, this.#turn.info.cwd);
      const answer = await screenAnswer(this.#turn.services, given, request, this.#turn.info);
      if (!signal.aborted) this.#resolve(record, { by: "hook", answer });
    } catch (error) {
      if (signal.aborted) return;
      const what = request.kind === "approval" ? `${request.tool} was denied` : "A question went unanswered";
      const remedy = `Give the orchestrator an \`${option}\` hook that returns an answer, or set \`${option}: "inbox"\`.`;
      this.#turn.info.notice({
        code: "no-approver",
        level: "warning",
        message: `${what}: ${messageOf(error)} ${remedy}`,
      });
      this.#resolve(record, { by: "no-approver" });
    }
  }

  async #callHook(request: OpenRequest, signal: AbortSignal): Promise<Answer> {
    const { approve, ask } = this.#turn.services.options;
    const call = { signal, context: this.#turn.info.context };
    if (request.kind === "approval" && typeof approve === "function") return approve(structuredClone(request), call);
    if (request.kind !== "question" || typeof ask !== "function") throw new Error("there is nobody to ask.");
    const answers = await ask(structuredClone(request), call);
    return answers ? { decision: "allow", answers } : { decision: "deny" };
  }

  #resolve(record: RequestRecord, resolution: Resolution): void {
    if (!record.resolution) this.#turn.write({ type: "request.resolved", requestId: record.request.id, ...resolution });
    this.settled(record.request.id);
  }
}
