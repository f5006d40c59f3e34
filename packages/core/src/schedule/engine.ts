import { type ErrorInfo, errorInfo, isTurnwiseError } from "@turnwise/transcript";
import type { Lease } from "@turnwise/transcript/store";
import type { Runtime } from "../api/runtime.ts";
import { Ledger } from "../log/ledger.ts";
import { type Advanced, type AdvanceOptions, Driver } from "./driver.ts";

const DEFAULT_LEASE_MS = 30_000;
/** How often a caller's turn is tried again while another process has the conversation, in case that one dies. */
const RETRY_BUSY_MS = 500;
const RETRY_OUTAGE_MS = 2000;
const MAX_CACHED_LEDGERS = 100;
const READ_PAGE = 5000;

interface Advancing {
  /** Set when it was asked for again while it ran. */
  again: boolean;
  done: Promise<Advanced>;
}

/** Decides when this process drives a conversation, and holds its lease meanwhile. */
export class Engine {
  readonly drivers = new Map<string, Driver>();
  /** Turns whose callers were told of a failure that could not be stored. They must end, not resume. */
  readonly abandoned = new Map<string, ErrorInfo>();
  readonly #runtime: Runtime;
  readonly #advancing = new Map<string, Advancing>();
  readonly #timers = new Map<string, NodeJS.Timeout>();
  /** Leases that the store could not take back, as on a full disk. They would lock this process out too. */
  readonly #unreleased = new Map<string, Lease>();
  /** Saves reading a log again for its next turn. Least recently used first. */
  readonly #ledgers = new Map<string, { ledger: Ledger; revision: string }>();

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** Has the conversation's commands carried out, here or wherever the scheduler sends them. */
  async wake(conversationId: string, options?: AdvanceOptions): Promise<void> {
    const { scheduler } = this.#runtime.options;
    if (scheduler) await scheduler.wake(conversationId);
    else this.#runtime.inBackground(this.#advanceHere(conversationId, options));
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
    this.#runtime.inBackground(state.done.catch(() => {}));
    return state.done;
  }

  /** Cancels or sets aside what is running, for `close()`. */
  stop(): void {
    for (const timer of this.#timers.values()) clearTimeout(timer);
    for (const driver of this.drivers.values()) driver.shutDown();
  }

  /** Resolves once this process is not driving the conversation. */
  async settled(conversationId: string): Promise<void> {
    await this.#advancing.get(conversationId)?.done.catch(() => {});
  }

  /** Drops what is cached of a conversation whose content was erased. */
  forget(conversationId: string): void {
    this.#ledgers.delete(conversationId);
  }

  async #advanceHere(conversationId: string, options?: AdvanceOptions): Promise<void> {
    clearTimeout(this.#timers.get(conversationId));
    this.#timers.delete(conversationId);
    if (this.#advancing.has(conversationId)) return void this.advance(conversationId, options);
    const { callers } = this.#runtime;
    try {
      const { status, wakeAt } = await this.advance(conversationId, options);
      if (wakeAt !== undefined) this.#wakeLater(conversationId, wakeAt - Date.now());
      if (status === "busy" && (options?.takeOver || callers.has(conversationId)))
        this.#wakeLater(conversationId, RETRY_BUSY_MS, options);
    } catch (error) {
      if (isTurnwiseError(error, "not-found")) return this.#failCallers(conversationId, error);
      // Whoever took the lease goes on with the turn, and callers follow it through the store.
      if (isTurnwiseError(error, "lease-lost")) return this.#wakeLater(conversationId, RETRY_BUSY_MS);
      const sent = [...(callers.get(conversationId) ?? [])].filter((caller) => caller.sent);
      for (const { turnId } of sent) this.abandoned.set(turnId, errorInfo(error));
      // The store may have room again, at least for the endings.
      const ended =
        sent.length > 0 &&
        (await this.advance(conversationId).then(
          ({ status }) => status === "idle",
          () => false,
        ));
      if (!ended) this.#failCallers(conversationId, error);
      // Nothing else would take up a turn that was answered or recovered here, once the store is back.
      if (!ended && isTurnwiseError(error, "store-unavailable"))
        this.#wakeLater(conversationId, RETRY_OUTAGE_MS, options);
      throw error;
    }
  }

  #failCallers(conversationId: string, error: unknown): void {
    for (const caller of this.#runtime.callers.get(conversationId) ?? []) caller.fail(error);
  }

  #wakeLater(conversationId: string, delayMs: number, options?: AdvanceOptions): void {
    if (this.#runtime.closing) return;
    clearTimeout(this.#timers.get(conversationId));
    const timer = setTimeout(
      () => void this.wake(conversationId, options),
      Math.min(Math.max(delayMs, 0), 2 ** 31 - 1),
    );
    if (!this.#runtime.callers.has(conversationId)) timer.unref();
    this.#timers.set(conversationId, timer);
  }

  async #advance(conversationId: string, options: AdvanceOptions, state: Advancing): Promise<Advanced> {
    const { store } = this.#runtime;
    try {
      for (;;) {
        state.again = false;
        const kept = this.#unreleased.get(conversationId);
        if (kept) await store.release(kept);
        this.#unreleased.delete(conversationId);
        const lease = await store.acquire(conversationId, options.leaseMs ?? DEFAULT_LEASE_MS);
        options.onTaken?.();
        if (!lease) return { status: "busy" };
        const { outcome, driver } = await this.#drive(lease, options);
        if (options.signal?.aborted || options.drain?.aborted) return outcome;
        // Another process may have posted after the last look, and found the lease still held.
        state.again = false;
        const commands = await store.commands(conversationId);
        if (!state.again && commands.every((command) => driver.keeps(command))) return outcome;
      }
    } finally {
      options.onTaken?.();
      this.#advancing.delete(conversationId);
    }
  }

  async #drive(lease: Lease, options: AdvanceOptions): Promise<{ outcome: Advanced; driver: Driver }> {
    const { store } = this.#runtime;
    const { id, revision } = lease.conversation;
    const leaseMs = options.leaseMs ?? DEFAULT_LEASE_MS;
    const renewal = setInterval(
      () => store.renew(lease, leaseMs).catch((error) => this.drivers.get(id)?.fail(error)),
      leaseMs / 3,
    );
    try {
      const ledger = await this.#load(lease);
      const driver = new Driver(this.#runtime, lease, ledger, options);
      this.drivers.set(id, driver);
      const outcome = await driver.drive();
      this.#ledgers.set(id, { ledger, revision });
      if (this.#ledgers.size > MAX_CACHED_LEDGERS) this.#ledgers.delete(this.#ledgers.keys().next().value as string);
      return { outcome, driver };
    } finally {
      clearInterval(renewal);
      this.drivers.delete(id);
      await store.release(lease).catch((error) => {
        this.#unreleased.set(id, lease);
        this.#runtime.report(error);
      });
    }
  }

  async #load({ conversation: { id, revision, lastSeq, model } }: Lease): Promise<Ledger> {
    const cached = this.#ledgers.get(id);
    this.#ledgers.delete(id);
    const ledger = cached?.revision === revision ? cached.ledger : new Ledger();
    while (ledger.seq < lastSeq) {
      const page = await this.#runtime.store.read(id, { after: ledger.seq, limit: READ_PAGE });
      for (const event of page) ledger.apply(event);
      if (page.length < READ_PAGE) ledger.seq = lastSeq;
    }
    // A fork from before the first turn has a model, and no event that names it.
    ledger.model ??= model;
    return ledger;
  }
}
