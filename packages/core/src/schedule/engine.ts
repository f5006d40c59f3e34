import { setImmediate } from "node:timers/promises";
import { type EventBody, errorInfo, isTurnwiseError } from "@turnwise/transcript";
import type { TurnInfo } from "@turnwise/transcript/plugin";
import type { Command, Lease } from "@turnwise/transcript/store";
import { cancelled } from "../errors.ts";
import { longId } from "../ids.ts";
import type { CommandOf } from "../log/lookup.ts";
import type { BetweenTurns } from "../turn/agent/link.ts";
import type { Services } from "../turn/services.ts";
import type { CalledFor } from "../turn/stateless.ts";
import { Announcer } from "./announcer.ts";
import { betweenTurns } from "./between-turns.ts";
import { type Advanced, type AdvanceOptions, Driver } from "./driver.ts";
import { Leases } from "./leases.ts";
import { Senders } from "./senders.ts";
import { RETRY_OUTAGE_MS, Stops } from "./stops.ts";
import { Work } from "./work.ts";

export const DEFAULT_LEASE_MS = 30_000;
/** How often to retry a caller's turn while another process holds the conversation, in case that process dies. */
const RETRY_BUSY_MS = 500;

type CarryOutErasure = (engine: Engine, lease: Lease, command: CommandOf<"erase">) => Promise<void>;

interface Advancing {
  /** Set if `advance` was called again meanwhile. */
  again: boolean;
  done: Promise<Advanced>;
}

/** Decides when this process drives a conversation. */
export class Engine {
  readonly services: Services;
  /** Aborts when `close()` is called. */
  readonly closing: AbortSignal;
  readonly senders = new Senders();
  readonly work: Work;
  readonly announcer: Announcer;
  readonly stops: Stops;
  readonly drivers = new Map<string, Driver>();
  readonly leases: Leases;
  readonly #carryOutErasure: CarryOutErasure;
  readonly #advancing = new Map<string, Advancing>();
  readonly #timers = new Map<string, { timer: NodeJS.Timeout; options: AdvanceOptions | undefined }>();

  constructor(services: Services, closing: AbortSignal, carryOutErasure: CarryOutErasure) {
    const report = (error: unknown): void => this.announcer.report(error);
    this.services = services;
    this.closing = closing;
    this.#carryOutErasure = carryOutErasure;
    this.work = new Work(services, report);
    this.announcer = new Announcer({
      plugins: services.plugins,
      work: this.work,
      notice: (conversationId, turnId, notice) => this.record(conversationId, turnId, { type: "notice", ...notice }),
    });
    this.stops = new Stops(services.store, closing, (conversationId) =>
      this.work.inBackground(this.wake(conversationId)),
    );
    this.leases = new Leases(services.store, report);
  }

  /** Stores a command and has it carried out. Resolves `false` if it was already there. */
  async post(conversationId: string, command: Command): Promise<boolean> {
    const posted = await this.services.store.post(conversationId, command);
    await this.wake(conversationId);
    return posted;
  }

  /** Adds events to a conversation from outside its running turn. */
  record(conversationId: string, turnId: string | undefined, ...events: EventBody[]): void {
    this.work.inBackground(this.post(conversationId, { type: "record", id: longId(), turnId, events }));
  }

  /** Resolves once the cancel is stored. A turn that runs here stops even before that. */
  async cancel(conversationId: string, turnId: string, reason = cancelled()): Promise<void> {
    const running = this.drivers.get(conversationId)?.running;
    if (running?.record.id === turnId) running.stop(reason);
    await this.stops.post(conversationId, turnId, errorInfo(reason));
    await this.wake(conversationId);
  }

  /** Gets the conversation's commands carried out: by the scheduler if there is one, otherwise in this process. */
  async wake(conversationId: string, options?: AdvanceOptions): Promise<void> {
    const {
      options: { scheduler },
      store,
    } = this.services;
    if (scheduler) await scheduler.wake(conversationId, store);
    else this.work.inBackground(this.#advanceHere(conversationId, options));
  }

  /** Carries out commands and runs turns until there is nothing more to do, or nothing more that can be done here. */
  advance(conversationId: string, options: AdvanceOptions = {}): Promise<Advanced> {
    const running = this.#advancing.get(conversationId);
    if (running) {
      running.again = true;
      options.onTaken?.();
      return running.done;
    }
    const state: Advancing = {
      again: false,
      done: Promise.resolve().then(() => this.#advance(conversationId, options, state)),
    };
    this.#advancing.set(conversationId, state);
    this.work.inBackground(state.done.catch(() => {}));
    return state.done;
  }

  /** Stops the running turns for `close()`. Each is either cancelled or left open to be resumed later. */
  stop(): void {
    this.work.interrupt();
    for (const { timer } of this.#timers.values()) clearTimeout(timer);
    for (const driver of this.drivers.values()) driver.shutDown();
  }

  /** Resolves once this process is not driving the conversation. */
  async settled(conversationId: string): Promise<void> {
    await this.#advancing.get(conversationId)?.done.catch(() => {});
  }

  /** Drops what is cached of a conversation whose content was erased. */
  forget(conversationId: string): void {
    this.leases.forget(conversationId);
  }

  betweenTurns(conversationId: string): BetweenTurns {
    return betweenTurns(this, conversationId);
  }

  /** Ties a plugin's model call to the turn that it is made for. That turn may have ended, or not have started yet. */
  calledFor(info: TurnInfo): CalledFor {
    const { conversationId, turnId } = info;
    const commit = async (): Promise<void> => this.drivers.get(conversationId)?.running?.commit();
    const logUsage: CalledFor["logUsage"] = (model, usage) => {
      const running = this.drivers.get(conversationId)?.running;
      if (running?.record.id === turnId && !running.signal.aborted) running.logUsage(model, usage);
      else if (turnId !== "")
        this.record(conversationId, turnId, { type: "step.completed", step: 0, model, aside: true, usage });
    };
    const running = this.drivers.get(conversationId)?.running;
    return { info, commit, logUsage, ...(running?.record.id === turnId && { spending: running.spending }) };
  }

  async #advance(conversationId: string, options: AdvanceOptions, state: Advancing): Promise<Advanced> {
    const { leaseMs = DEFAULT_LEASE_MS } = options;
    const onLost = (error: unknown): void => this.drivers.get(conversationId)?.fail(error);
    try {
      for (;;) {
        state.again = false;
        const lease = await this.leases.acquire(conversationId, leaseMs);
        if (!lease) options.onHeld?.();
        if (!lease) return { status: "busy", ...(await this.#nextWake(conversationId)) };
        const { outcome, driver } = await this.leases.keep(lease, { leaseMs, onLost }, async (ledger) => {
          const driver = new Driver(this, lease, ledger, options);
          this.drivers.set(conversationId, driver);
          const outcome = await driver.drive().finally(() => this.drivers.delete(conversationId));
          for (const command of driver.commands.erasures) {
            await this.#carryOutErasure(this, lease, command);
            await this.services.store.append(lease, { after: ledger.seq, events: [], consumed: [command.id] });
          }
          return { driver, outcome };
        });
        if (options.signal?.aborted || options.drain?.aborted) return outcome;
        if (driver.commands.erasures.length > 0) continue;
        // Check the inbox once more. Another process may have posted a command after our last read, and left it to us
        // because we still held the lease.
        state.again = false;
        if (!(await driver.commands.hasWork()) && !state.again) return outcome;
        // Yield, so that the orchestrator that posted the command gets the first chance to take the lease.
        if (!state.again) await setImmediate();
      }
    } finally {
      options.onTaken?.();
      this.#advancing.delete(conversationId);
    }
  }

  async #advanceHere(conversationId: string, asked?: AdvanceOptions): Promise<void> {
    // This wake replaces one that was scheduled for later. If it has no options of its own, it uses the scheduled
    // wake's options, so that a planned takeover of a dead process's turn still happens.
    const due = this.#timers.get(conversationId);
    const options = asked ?? due?.options;
    clearTimeout(due?.timer);
    this.#timers.delete(conversationId);
    if (this.#advancing.has(conversationId)) return void this.advance(conversationId, options);
    try {
      const { status, wakeAt } = await this.advance(conversationId, options);
      if (wakeAt !== undefined) this.#wakeLater(conversationId, wakeAt - Date.now());
      if (status === "busy" && (options?.takeOver || this.#hasCallers(conversationId)))
        this.#wakeLater(conversationId, RETRY_BUSY_MS, options);
    } catch (error) {
      if (isTurnwiseError(error, "not-found")) {
        for (const caller of this.senders.callersOf(conversationId)) if (caller.accepted) caller.fail(error);
        return;
      }
      // The process that took the lease continues the turn, and callers here follow it through the store.
      if (isTurnwiseError(error, "lease-lost")) return this.#wakeLater(conversationId, RETRY_BUSY_MS);
      await this.#failSentTurns(conversationId, error, options);
      throw error;
    }
  }

  /**
   * Fails the callers' turns after the store has failed. Each turn that was sent from here is cancelled first, so that
   * it does not run later, after its caller was told that it failed.
   */
  async #failSentTurns(conversationId: string, error: unknown, options?: AdvanceOptions): Promise<void> {
    const callers = this.senders.callersOf(conversationId).filter(({ accepted }) => accepted);
    const stopped = new Set<string>();
    for (const { turnId, sent } of callers)
      if (sent)
        await this.stops.post(conversationId, turnId, errorInfo(error)).then(
          () => stopped.add(turnId),
          () => {},
        );
    // Try to write the turns' endings. If that works, their callers read them in the log.
    const outcome = callers.length > 0 ? await this.advance(conversationId).catch(() => undefined) : undefined;
    if (outcome?.status === "idle") return;
    // During an outage another process may have the turn, so its caller waits until the stop is stored.
    const isOutage = isTurnwiseError(error, "store-unavailable");
    const told = outcome ? [] : callers.filter(({ turnId }) => !isOutage || stopped.has(turnId));
    for (const caller of told) caller.fail(error);
    if (isOutage || this.senders.callersOf(conversationId).some((caller) => !told.includes(caller)))
      this.#wakeLater(conversationId, RETRY_OUTAGE_MS, options);
  }

  /**
   * When the first waiting turn is due. This process sets its own timer for it, because the process that holds the
   * lease may exit before then.
   */
  async #nextWake(conversationId: string): Promise<{ wakeAt?: number }> {
    const { waitingTurns } = (await this.services.store.get(conversationId)) ?? {};
    const first = waitingTurns?.reduce((first, { until }) => Math.min(first, until), Infinity);
    return first === undefined ? {} : { wakeAt: Math.max(first, Date.now() + RETRY_BUSY_MS) };
  }

  #hasCallers(conversationId: string): boolean {
    return this.senders.hasCallers(conversationId);
  }

  #wakeLater(conversationId: string, delayMs: number, options?: AdvanceOptions): void {
    if (this.closing.aborted) return;
    clearTimeout(this.#timers.get(conversationId)?.timer);
    const timer = setTimeout(
      () => void this.wake(conversationId, options),
      Math.min(Math.max(delayMs, 0), 2 ** 31 - 1),
    );
    if (!this.#hasCallers(conversationId)) timer.unref();
    this.#timers.set(conversationId, { timer, options });
  }
}
