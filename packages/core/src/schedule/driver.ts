import { isTurnwiseError, type Notice } from "@turnwise/transcript";
import type { Lease } from "@turnwise/transcript/store";
import { cancelled, suspended } from "../errors.ts";
import { hasAnswerToActOn } from "../log/cut.ts";
import { Journal } from "../log/journal.ts";
import { awaitsExpansion, type Ledger, type OpenTurn, openRequests, stateOf } from "../log/ledger.ts";
import { type ConversationHead, continueCommand } from "../log/lookup.ts";
import { ActiveTurn } from "../turn/active-turn.ts";
import type { BetweenTurns } from "../turn/agent/link.ts";
import { type Given, missingFrom } from "../turn/given.ts";
import type { TurnPort } from "../turn/port.ts";
import { runTurn } from "../turn/run-turn.ts";
import type { Services } from "../turn/services.ts";
import type { Announcer } from "./announcer.ts";
import { Commands } from "./commands.ts";
import type { Senders } from "./senders.ts";
import { reasonFor, type Stops } from "./stops.ts";

export interface AdvanceOptions {
  /** Stops at once. The turn is left for another process, with its running calls interrupted. */
  signal?: AbortSignal | undefined;
  /** Stops before the next step, so that nothing is interrupted. */
  drain?: AbortSignal | undefined;
  /** How long the conversation stays locked if this process dies unnoticed. Default 30 s. */
  leaseMs?: number | undefined;
  /** Fail a turn that needs a provider or tool that is missing here, instead of leaving it for another process. */
  takeOver?: boolean | undefined;
  /** Go on with an agent's turn that was cut off, instead of failing it as `interrupted`. */
  continue?: boolean | undefined;
  /**
   * Called before each turn starts or goes on. Return `false` to leave the turn for another process. An empty `model`
   * means the orchestrator's default model.
   */
  accept?(turn: { model: string[]; cwd?: string }): boolean | Promise<boolean>;
  /**
   * Called once this process has tried to take the conversation's lease. If it got the lease, and a dead process left a
   * turn that cannot go on, this is called only after that turn has been ended.
   */
  onTaken?(): void;
  /** Called before `onTaken`, if another process holds the conversation. */
  onHeld?(): void;
}

export interface Advanced {
  /** `waiting`: a turn needs an answer. `busy`: work is left, which another process is doing or should take. */
  status: "idle" | "waiting" | "busy";
  /** When to call `advance` again, because a request expires or a waiting turn is due. */
  wakeAt?: number;
}

/** The parts of the engine that a driver uses. */
interface Process {
  services: Services;
  senders: Senders;
  stops: Stops;
  announcer: Announcer;
  closing: AbortSignal;
  betweenTurns(conversationId: string): BetweenTurns;
}

/** How long `close()` lets a turn finish its step, if it does not stop that turn at once. */
const DRAIN_MS = 5000;
/** If no process takes a ready turn for this long, the process that sent it is assumed to be dead. */
const PATIENCE_MS = 5000;

/** Runs a conversation's queued turns, one after another. A new driver is made each time the lease is taken. */
export class Driver {
  readonly commands: Commands;
  running: ActiveTurn | undefined;
  readonly #process: Process;
  readonly #conversation: ConversationHead;
  readonly #ledger: Ledger;
  readonly #journal: Journal;
  readonly #options: AdvanceOptions;
  #failure: { error: unknown } | undefined;

  constructor(process: Process, lease: Lease, ledger: Ledger, options: AdvanceOptions) {
    const {
      services: { store },
      senders,
      announcer,
    } = process;
    const { conversation } = lease;
    const journal = new Journal(store, lease, ledger, {
      stored: (events) => announcer.stored(conversation.id, events),
      failed: (error) => this.#stopFor(error, error),
    });
    this.commands = new Commands({
      store,
      senders,
      conversation,
      ledger,
      journal,
      running: () => this.running,
      readTerminals: () => this.#readTerminals(),
    });
    this.#process = process;
    this.#conversation = conversation;
    this.#ledger = ledger;
    this.#journal = journal;
    this.#options = options;
  }

  async drive(): Promise<Advanced> {
    const stop = (): void => this.running?.stop(suspended());
    this.#options.signal?.addEventListener("abort", stop);
    const unsubscribe = this.#process.services.store.subscribe(this.#conversation.id, (change) => {
      if (change.type !== "events") void this.catchUp();
    });
    try {
      await this.commands.read();
      return await this.#runTurns();
    } finally {
      this.commands.closed = true;
      unsubscribe();
      this.#options.signal?.removeEventListener("abort", stop);
      await this.#journal.commit();
    }
  }

  /** Carries out what is in the inbox now. Never rejects. */
  catchUp(): Promise<void> {
    return this.commands.read().catch((error) => this.fail(error));
  }

  /**
   * Stops the running turn because the store failed or the lease was lost. `drive` then rejects with the error. An
   * outage leaves the turn open, so that it can go on from the log when the store is back.
   */
  fail(error: unknown): void {
    this.#stopFor(error, isTurnwiseError(error, "store-unavailable") ? suspended() : error);
  }

  shutDown(): void {
    const turn = this.running;
    if (!turn) return;
    if (turn.resumable && this.#endsWithProcess(turn.record)) turn.stop(cancelled());
    else if (!turn.resumable || this.#isCutAtOnce(turn.record)) {
      turn.stop(suspended());
      for (const caller of this.#process.senders.callersOf(this.#conversation.id))
        if (caller.turnId === turn.record.id) caller.cutOff = true;
    }
    if (turn.signal.aborted) return;
    const timer = setTimeout(() => turn.stop(suspended()), DRAIN_MS);
    turn.signal.addEventListener("abort", () => clearTimeout(timer));
  }

  #stopFor(error: unknown, reason: unknown): void {
    this.#failure ??= { error };
    this.running?.stop(reason);
  }

  async #runTurns(): Promise<Advanced> {
    const { services, announcer } = this.#process;
    for (let record = this.#ledger.next; record; record = this.#ledger.next) {
      if (!this.commands.sends.has(record.id)) {
        await this.commands.fetchSend(record.id);
        continue;
      }
      const { accept } = this.#options;
      const declined = accept && !(await accept({ model: this.#modelOf(record), cwd: this.#conversation.cwd }));
      const stopReason = this.#stopReason(record);
      if (!stopReason && (declined || this.#isDraining() || !this.#shouldRunHere(record))) return this.#leave(record);

      if (!stopReason && this.#goesOn(record) && !this.commands.continues.has(record.id)) {
        // Store the decision to continue, so that any process that takes this turn later continues it too.
        await services.store.post(this.#conversation.id, continueCommand(record.id));
        await this.commands.read();
        continue;
      }

      const commandsBefore = this.commands.handled.size;
      const turn = new ActiveTurn(services, this.#portFor(record));
      this.running = turn;
      if (stopReason) turn.stop(stopReason);
      const running = runTurn(turn);
      const { onTaken } = this.#options;
      if (onTaken && (!turn.port.wasCutOff || turn.port.goesOn)) void this.#journal.commit().then(onTaken, onTaken);
      await running;
      this.running = undefined;
      if (this.#failure) throw this.#failure.error;

      if (!this.#ledger.open.has(record.id)) {
        if (record.started && !turn.options.call && record.queued.origin !== "compact") announcer.ended(turn);
        continue;
      }
      // A command that came while the turn was being set aside may be the answer that it waits for.
      if (openRequests(record).length > 0 && this.commands.handled.size === commandsBefore) return this.#leave(record);
    }
    this.commands.closed = true;
    const wakeAt = Math.min(this.#ledger.deferrals.expiresAt, this.#ledger.lists.firstDue);
    return { status: "idle", ...(wakeAt < Infinity && { wakeAt }) };
  }

  async #readTerminals(): Promise<() => Notice[]> {
    const { services, closing } = this.#process;
    const { readBeforeSend } = await import("./terminal-turns.ts");
    return readBeforeSend(services, this.#conversation, this.#ledger.followed, this.#journal, closing);
  }

  /** The context is a copy, so that a tool or hook that edits it does not change what `continue()` gets. */
  #portFor(record: OpenTurn): TurnPort {
    const given = this.#givenTo(record);
    return {
      conversation: this.#conversation,
      ledger: this.#ledger,
      record,
      given: { ...given, context: given.context && structuredClone(given.context) },
      wasCutOff: this.#wasCutOff(record),
      goesOn: this.#goesOn(record),
      betweenTurns: this.#process.betweenTurns(this.#conversation.id),
      write: (body) => this.#journal.write(record.id, body),
      commit: () => this.#journal.commit(),
      end: (ending) => this.commands.end(record.id, ending),
      steering: () => this.commands.steeringFor(record.id),
      consume: (steering) => this.commands.consumeSteering(steering),
      catchUp: () => this.catchUp(),
      isDraining: () => this.#isDraining(),
    };
  }

  /** Stops driving the conversation while `record` is still open, and says why and when to try again. */
  #leave(record: OpenTurn): Advanced {
    this.commands.closed = true;
    const requests = openRequests(record);
    const expiry = Math.min(...requests.map(({ expiresAt }) => expiresAt ?? Infinity));
    // A request that has already expired still needs a wake. Wait a second, so that a process that cannot run the turn
    // does not retry in a tight loop.
    const wakeAt = expiry > Date.now() ? expiry : Date.now() + 1000;
    return { status: requests.length > 0 ? "waiting" : "busy", ...(wakeAt < Infinity && { wakeAt }) };
  }

  #stopReason(record: OpenTurn): Error | undefined {
    const { stops, closing } = this.#process;
    const stop = this.commands.cancels.get(record.id) ?? stops.unstored.get(record.id);
    if (stop) return reasonFor(stop);
    return closing.aborted && this.#endsWithProcess(record) ? cancelled() : undefined;
  }

  /**
   * Whether `close()` stops the turn at once. It does if the turn was sent from this process, with two exceptions: a
   * turn that waits for a time, and a model's turn that waits for an answer through the inbox.
   */
  #isCutAtOnce(record: OpenTurn): boolean {
    const waitsInInbox = openRequests(record).some(
      ({ kind }) => kind === "result" || this.#process.services.options.approve === "inbox",
    );
    return this.#isSentHere(record) && record.waitsUntil === undefined && (!waitsInInbox || this.#isAgents(record));
  }

  /**
   * Whether `close()` cancels the turn instead of leaving it for later. It cancels a model's turn that no other process
   * could continue. It also cancels a direct tool call or a hidden conversation's turn, since only the caller wanted
   * the result.
   */
  #endsWithProcess(record: OpenTurn): boolean {
    const { call, needs = [] } = record.queued.options;
    const isLocal = !this.#process.services.options.store || needs.some((need) => need !== "context");
    return (isLocal || !!call || !!this.#conversation.hidden) && this.#isCutAtOnce(record) && !this.#isAgents(record);
  }

  /** Whether the turn has started and is being run by an agent rather than by a model. */
  #isAgents(record: OpenTurn): boolean {
    const { started, queued, waitsUntil } = record;
    if (waitsUntil !== undefined || queued.origin === "compact" || awaitsExpansion(record)) return false;
    const using = started && !queued.options.call && this.#process.services.targets.find(this.#ledger.using ?? "");
    return !!using && using.provider.kind === "agent";
  }

  /**
   * Whether an agent was interrupted in this turn. Ask this only about a turn that is not running. A turn that stopped
   * during its folder's setup does not count, because the agent had not been prompted yet.
   */
  #wasCutOff(record: OpenTurn): boolean {
    return this.#isAgents(record) && this.#ledger.folder.setup === undefined;
  }

  /**
   * Whether to continue a turn that was cut off. It continues if that was asked for, or if someone has answered one of
   * its requests, so that the answer is not wasted.
   */
  #goesOn(record: OpenTurn): boolean {
    if (!this.#wasCutOff(record)) return false;
    const isAsked = this.#options.continue || this.commands.continues.has(record.id);
    return isAsked || hasAnswerToActOn(record);
  }

  /**
   * Whether this process should take the turn. If its providers or tools are missing here, taking it makes it fail. So
   * an abandoned turn like that is taken only when it keeps a caller in this process waiting.
   */
  #shouldRunHere(record: OpenTurn): boolean {
    return (
      this.#options.takeOver ||
      this.#isSentHere(record) ||
      this.#hasProvidersAndToolsFor(record) ||
      (this.#isAbandoned(record) && this.#keepsCallersWaiting(record))
    );
  }

  #isAbandoned(record: OpenTurn): boolean {
    const now = Date.now();
    if (openRequests(record).some(({ expiresAt = Infinity }) => expiresAt > now)) return false;
    const readySince = Math.max(this.#ledger.endedAt, record.events.at(-1)?.at ?? 0, record.waitsUntil ?? 0);
    return now - readySince > PATIENCE_MS;
  }

  /**
   * Whether a caller in this process is stuck on this turn. Either the caller sent an open turn from here, or it waits
   * for one and this turn's functions were lost with the process that sent it.
   */
  #keepsCallersWaiting(record: OpenTurn): boolean {
    const lostFunctions = missingFrom(record.queued.options, this.#givenTo(record)) !== undefined;
    const callers = this.#process.senders.callersOf(this.#conversation.id);
    return callers.some(({ sent, turnId }) => this.#ledger.open.has(turnId) && (sent || lostFunctions));
  }

  #hasProvidersAndToolsFor(record: OpenTurn): boolean {
    const { targets, registry, plugins } = this.#process.services;
    const { options } = record.queued;
    const hasProviders = targets.providers.length > 0 && this.#modelOf(record).every((model) => targets.find(model));
    if (!options.call && !hasProviders) return false;
    // A turn that will only be ended needs no tools.
    if (this.#wasCutOff(record) && !this.#goesOn(record)) return true;
    const given = this.#givenTo(record);
    const missing = missingFrom(options, given);
    // A missing context is missing for every process, since it comes from the store. So take the turn here.
    if (missing) return missing === "context";
    // Collect the tools that the turn's unfinished calls need. An activity with no input, such as a setup command, is
    // not a tool call. An agent's calls are left out, because they may be calls of its own tools.
    const called = (this.#isAgents(record) ? [] : stateOf(record).entries).flatMap((entry) =>
      entry.type === "activity" &&
      (entry.activity.status === "waiting" || entry.activity.kind === "client") &&
      entry.activity.input !== undefined
        ? entry.activity.name
        : [],
    );
    const known = [...registry.all, ...(given.tools ?? [])];
    return (
      plugins.some(({ tools }) => tools) ||
      registry.select([...(options.tools ?? []), ...called, ...(record.decided ? [record.decided.tool] : [])], known)
        .missing.length === 0
    );
  }

  #givenTo({ id }: OpenTurn): Given {
    return { ...this.#process.senders.givenTo(this.#conversation, id), context: this.commands.sends.get(id)?.context };
  }

  #isDraining(): boolean {
    const { drain, signal } = this.#options;
    return this.commands.erasures.length > 0 || [this.#process.closing, drain, signal].some((stop) => stop?.aborted);
  }

  #isSentHere({ id }: OpenTurn): boolean {
    return this.#process.senders.isSentHere(this.#conversation.id, id);
  }

  #modelOf({ started, queued }: OpenTurn): string[] {
    return started?.model ?? queued.options.model ?? this.#ledger.model ?? [];
  }
}
