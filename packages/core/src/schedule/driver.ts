import { type EventBody, type TurnOptions, TurnwiseError, type TurnwiseEvent } from "@turnwise/transcript";
import type { Command, ConversationInfo, Lease } from "@turnwise/transcript/store";
import type { Runtime } from "../api/runtime.ts";
import { findQueued } from "../api/submit.ts";
import { cancelled, notFound, suspended } from "../errors.ts";
import { Journal } from "../log/journal.ts";
import { type Ledger, type OpenTurn, openRequests, stateOf } from "../log/ledger.ts";
import { ActiveTurn } from "../turn/active-turn.ts";
import { publish } from "../turn/hooks.ts";
import { runTurn } from "../turn/run-turn.ts";

export interface AdvanceOptions {
  /** Stops at once. A model turn is left for another process, with its running calls interrupted. */
  signal?: AbortSignal;
  /** Stops before the next step, so that nothing is interrupted. */
  drain?: AbortSignal;
  /** How long the conversation stays locked if this process dies unnoticed. Default 30 s. */
  leaseMs?: number;
  /** Fail a turn that needs a provider or tool that is missing here, instead of leaving it for another process. */
  takeOver?: boolean;
  /** Asked before each turn starts or goes on. `false` leaves it for another process. An empty `model` is the default. */
  accept?(turn: { model: string[]; cwd?: string }): boolean | Promise<boolean>;
  /** Called once it is known whether this process has the conversation. */
  onTaken?(): void;
}

export interface Advanced {
  /** `waiting` for an answer, or `busy`: there is work left, and another process has it or should take it. */
  status: "idle" | "waiting" | "busy";
  /** When a waiting request runs out, and `advance` is due again. */
  wakeAt?: number;
}

export type CommandOf<Type> = Extract<Command, { type: Type }>;

/** How long `close()` lets a turn that it will not cancel reach the end of its step. */
const DRAIN_MS = 5000;
/** How long a turn that cannot run here may hold up one sent from here, before its own process is taken to be gone. */
const PATIENCE_MS = 5000;

/** A turn that goes on from another keeps its limits, such as its list of tools. */
function inherited({ model: _model, key: _key, call: _call, ...limits }: TurnOptions): TurnOptions {
  return limits;
}

/** One hold of a conversation's lease: it carries out the inbox and runs the queued turns, one after another. */
export class Driver {
  readonly runtime: Runtime;
  readonly conversation: ConversationInfo;
  readonly ledger: Ledger;
  readonly journal: Journal;
  readonly handled = new Set<string>();
  /** Steering messages that their turn has not yet taken. */
  steering: CommandOf<"steer">[] = [];
  current: ActiveTurn | undefined;
  readonly #options: AdvanceOptions;
  readonly #sends = new Map<string, CommandOf<"send">>();
  readonly #cancels = new Set<string>();
  #reading: Promise<void> = Promise.resolve();
  #readQueued = false;
  #failure: { error: unknown } | undefined;
  #done = false;

  constructor(runtime: Runtime, lease: Lease, ledger: Ledger, options: AdvanceOptions) {
    this.runtime = runtime;
    this.conversation = lease.conversation;
    this.ledger = ledger;
    this.#options = options;
    this.journal = new Journal(runtime.store, lease, ledger, {
      stored: (events: TurnwiseEvent[]) => publish(runtime, events),
      failed: (error) => this.fail(error),
    });
  }

  get draining(): boolean {
    return this.runtime.closing || this.#options.drain?.aborted === true || this.#options.signal?.aborted === true;
  }

  async drive(): Promise<Advanced> {
    const stop = (): void => this.current?.stop(suspended());
    this.#options.signal?.addEventListener("abort", stop);
    const unsubscribe = this.runtime.store.subscribe(this.conversation.id, (change) => {
      if (change.type !== "events") void this.catchUp();
    });
    try {
      await this.#readInbox();
      return await this.#runTurns();
    } finally {
      this.#done = true;
      unsubscribe();
      this.#options.signal?.removeEventListener("abort", stop);
      await this.journal.commit();
    }
  }

  /** Carries out what is in the inbox now. Never rejects. */
  catchUp(): Promise<void> {
    return this.#readInbox().catch((error) => this.fail(error));
  }

  /** Whether the command is in the inbox on purpose, until its turn has used it. */
  keeps(command: Command): boolean {
    if (command.type === "cancel") return this.#cancels.has(command.turnId);
    return this.#sends.has(command.id) || this.steering.some(({ id }) => id === command.id);
  }

  /** The store has failed or the lease is lost: nothing more may happen under it. */
  fail(error: unknown): void {
    this.#failure ??= { error };
    this.current?.stop(error);
  }

  shutDown(): void {
    const turn = this.current;
    if (!turn) return;
    if (this.#sentHere(turn.record) && (!turn.resumable || this.#endsWithProcess(turn.record))) turn.stop(cancelled());
    else if (!turn.resumable) turn.stop(suspended());
    if (turn.signal.aborted) return;
    const timer = setTimeout(() => turn.stop(suspended()), DRAIN_MS);
    turn.signal.addEventListener("abort", () => clearTimeout(timer));
  }

  async #runTurns(): Promise<Advanced> {
    for (let record = this.ledger.next; record; record = this.ledger.next) {
      const { accept } = this.#options;
      const declined = accept && !(await accept({ model: this.#modelOf(record), cwd: this.conversation.cwd }));
      const stopReason = this.#stopReason(record);
      if (!stopReason && (declined || this.draining || !this.#canRun(record))) return this.#leave(record);

      const commandsBefore = this.handled.size;
      this.current = new ActiveTurn(this, record, this.#sends.get(record.id)?.context);
      if (stopReason) this.current.stop(stopReason);
      await runTurn(this.current);
      this.current = undefined;
      if (this.#failure) throw this.#failure.error;

      // A command that came while the turn was being set aside may be the answer that it waits for.
      const waits = this.ledger.open.has(record.id) && openRequests(record).length > 0;
      if (waits && this.handled.size === commandsBefore) return this.#leave(record);
    }
    this.#done = true;
    return { status: "idle" };
  }

  #leave(record: OpenTurn): Advanced {
    this.#done = true;
    const requests = openRequests(record);
    const expiry = Math.min(...requests.map(({ expiresAt }) => expiresAt ?? Infinity));
    // One that has already run out is still due, but a process that cannot take the turn must not spin on it.
    const wakeAt = expiry > Date.now() ? expiry : Date.now() + 1000;
    return {
      status: requests.length > 0 ? "waiting" : "busy",
      ...(wakeAt < Infinity && { wakeAt }),
    };
  }

  #stopReason(record: OpenTurn): Error | undefined {
    const failure = this.runtime.engine.abandoned.get(record.id);
    if (failure) return TurnwiseError.from(failure);
    return this.#cancels.has(record.id) || (this.runtime.closing && this.#endsWithProcess(record))
      ? cancelled()
      : undefined;
  }

  /** Closing cancels the turns that were sent from here, except one that waits in the inbox. */
  #endsWithProcess(record: OpenTurn): boolean {
    return this.#sentHere(record) && !(this.runtime.options.approve === "inbox" && openRequests(record).length > 0);
  }

  #sentHere({ id }: OpenTurn): boolean {
    return this.runtime.senderOf(this.conversation.id, id) !== undefined;
  }

  #modelOf({ started, queued }: OpenTurn): string[] {
    return started?.model ?? queued.options.model ?? this.ledger.model ?? [];
  }

  /** Taking a turn whose provider or tools are missing here fails it, so that is left to the last. */
  #canRun(record: OpenTurn): boolean {
    return this.#options.takeOver || this.#sentHere(record) || this.#hasMeansFor(record) || this.#isInTheWay(record);
  }

  #isInTheWay(record: OpenTurn): boolean {
    const now = Date.now();
    if (openRequests(record).some(({ expiresAt = Infinity }) => expiresAt > now)) return false;
    const readySince = Math.max(this.ledger.endedAt, record.events.at(-1)?.at ?? 0);
    return now - readySince > PATIENCE_MS && [...this.ledger.open.values()].some((turn) => this.#sentHere(turn));
  }

  #hasMeansFor(record: OpenTurn): boolean {
    const { targets, registry, plugins } = this.runtime;
    const { options } = record.queued;
    const references = this.#modelOf(record);
    if (!options.call && (targets.providers.length === 0 || !references.every((reference) => targets.find(reference))))
      return false;
    const called = stateOf(record).entries.flatMap((entry) =>
      entry.type === "activity" && entry.activity.status === "waiting" ? entry.activity.name : [],
    );
    const isAgent = record.started && targets.find(this.ledger.using ?? "")?.provider.kind === "agent";
    return (
      isAgent ||
      plugins.some(({ tools }) => tools) ||
      registry.select([...(options.tools ?? []), ...called]).missing.length === 0
    );
  }

  #readInbox(): Promise<void> {
    if (this.#readQueued) return this.#reading;
    this.#readQueued = true;
    this.#reading = this.#reading.then(async () => {
      this.#readQueued = false;
      const commands = await this.runtime.store.commands(this.conversation.id);
      // Only a delete takes the send of an unfinished turn out of the inbox.
      const running = this.#sends.get(this.current?.id ?? "");
      if (running && !commands.some(({ id }) => id === running.id))
        throw notFound("conversation", this.conversation.id);
      for (const command of commands) {
        if (this.handled.has(command.id)) continue;
        const late = command.type === "steer" && !this.ledger.open.has(command.turnId);
        if (late) await this.#resend(command);
        const spent = late || (command.type === "send" && (await this.#hasEnded(command)));
        if (this.#done) return;
        this.handled.add(command.id);
        if (spent) this.journal.consume(command.id);
        else this.#carryOut(command);
      }
    });
    return this.#reading;
  }

  /** A send with a key can be posted again just after its turn has ended. */
  async #hasEnded({ id, event }: CommandOf<"send">): Promise<boolean> {
    if (event.options.key === undefined || this.ledger.open.has(id)) return false;
    return (await findQueued(this.runtime, this.conversation.id, id)) !== undefined;
  }

  #carryOut(command: Command): void {
    // The first three stay in the inbox until their turn has used them, so that a crash loses none.
    if (command.type === "send") this.#queue(command);
    else if (command.type === "steer") this.#steer(command);
    else if (command.type === "cancel" && this.ledger.open.has(command.turnId)) this.#cancel(command);
    else {
      if (command.type === "answer") this.#answer(command);
      if (command.type === "record") for (const event of command.events) this.journal.write(command.turnId, event);
      this.journal.consume(command.id);
    }
  }

  #queue(command: CommandOf<"send">): void {
    const { id, event, notices = [], rejected } = command;
    this.#sends.set(id, command);
    if (this.ledger.open.has(id)) return;
    const options = event.origin ? { ...inherited(this.#lastOptions()), ...event.options } : event.options;
    this.journal.write(id, { ...event, options });
    for (const notice of notices) this.journal.write(id, { type: "notice", ...notice });
    if (rejected) this.end(id, { type: "turn.failed", error: rejected, usage: {} });
  }

  /** A message that crossed with the end of its turn becomes a turn of its own, so that it is not lost. */
  async #resend({ id, turnId, input, context }: CommandOf<"steer">): Promise<void> {
    // Should that end fail to be stored, the turn goes on and takes the message itself.
    await this.journal.commit();
    const steered = await findQueued(this.runtime, this.conversation.id, turnId);
    const event = { type: "turn.queued", input, options: { ...inherited(steered?.options ?? {}), key: id } } as const;
    await this.runtime.store.post(this.conversation.id, { type: "send", id: `${id}-late`, event, context });
  }

  #steer(command: CommandOf<"steer">): void {
    this.steering.push(command);
    if (this.current?.id === command.turnId) this.current.onSteer?.();
  }

  /** Those of the last turn that a user sent, which may still be queued. */
  #lastOptions(): TurnOptions {
    const last = [...this.ledger.open.values()].findLast(({ queued }) => queued.origin !== "agent");
    return last?.queued.options ?? this.ledger.lastOptions;
  }

  #cancel({ turnId }: CommandOf<"cancel">): void {
    this.#cancels.add(turnId);
    if (this.current?.id === turnId) this.current.stop(cancelled());
    if (this.ledger.next?.id !== turnId) this.end(turnId, { type: "turn.cancelled", usage: {} });
  }

  #answer({ requestId, answer }: CommandOf<"answer">): void {
    const turn = this.ledger.next;
    const record = turn?.requests.get(requestId);
    if (!turn || !record || record.resolution) return;
    const late = (record.request.expiresAt ?? Infinity) < Date.now();
    this.journal.write(turn.id, {
      type: "request.resolved",
      requestId,
      ...(late ? { by: "timeout" } : { by: "user", answer }),
    });
    this.current?.requests.settled(requestId);
  }

  /** Ends a turn and takes its commands out of the inbox, in one transaction. */
  end(turnId: string, ending: EventBody): void {
    for (const { id, input } of this.steering.filter((command) => command.turnId === turnId)) {
      this.journal.write(turnId, { type: "input.added", input });
      this.journal.consume(id);
    }
    this.journal.write(turnId, ending);
    this.#sends.delete(turnId);
    this.journal.consume(turnId);
    const { abandoned } = this.runtime.engine;
    if (abandoned.has(turnId))
      this.journal.commit().then(
        () => abandoned.delete(turnId),
        () => {},
      );
    if (this.#cancels.delete(turnId)) this.journal.consume(`cancel:${turnId}`);
    this.steering = this.steering.filter((command) => command.turnId !== turnId);
  }
}
