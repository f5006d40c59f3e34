import type { Lease, Store } from "@turnwise/transcript/store";
import type { Ledger } from "../log/ledger.ts";
import { loadLedger, saveIfDue } from "../log/load.ts";
import type { Advanced } from "./driver.ts";

const MAX_CACHED_LEDGERS = 100;
/** About 35 MB of text. */
const MAX_CACHED_TOKENS = 10_000_000;

/** Takes, renews and releases this process's leases, and loads the log of each leased conversation. */
export class Leases {
  readonly #store: Store;
  readonly #report: (error: unknown) => void;
  /**
   * Leases whose release failed, for example on a full disk. `acquire` retries the release first, because the old lease
   * would lock this process out too.
   */
  readonly #unreleased = new Map<string, Lease>();
  /** Cached ledgers, so that the next turn need not read the whole log again. Least recently used first. */
  readonly #ledgers = new Map<string, { ledger: Ledger; revision: string }>();

  constructor(store: Store, report: (error: unknown) => void) {
    this.#store = store;
    this.#report = report;
  }

  /** Returns `undefined` while another process holds the conversation's lease. */
  async acquire(conversationId: string, leaseMs: number): Promise<Lease | undefined> {
    const kept = this.#unreleased.get(conversationId);
    if (kept) await this.#store.release(kept);
    this.#unreleased.delete(conversationId);
    return this.#store.acquire(conversationId, leaseMs);
  }

  /** Renews the lease while `use` runs, and then releases it. `onLost` is called if a renewal fails. */
  async keep<Value extends { outcome: Advanced }>(
    lease: Lease,
    { leaseMs, onLost }: { leaseMs: number; onLost(error: unknown): void },
    use: (ledger: Ledger) => Promise<Value>,
  ): Promise<Value> {
    const { id, revision } = lease.conversation;
    const renewal = setInterval(() => this.#store.renew(lease, leaseMs).catch(onLost), leaseMs / 3);
    let dueAt: number | undefined = Date.now();
    try {
      const ledger = await this.#load(lease);
      const value = await use(ledger);
      await saveIfDue(this.#store, lease, ledger);
      this.#ledgers.set(id, { ledger, revision });
      this.#forgetOldest();
      if (value.outcome.status !== "busy") dueAt = value.outcome.wakeAt;
      return value;
    } finally {
      clearInterval(renewal);
      await this.#store.release(lease, dueAt).catch((error) => {
        this.#unreleased.set(id, lease);
        this.#report(error);
      });
    }
  }

  forget(conversationId: string): void {
    this.#ledgers.delete(conversationId);
  }

  /** Brings the cache within its limits. The newest ledger stays, whatever its size. */
  #forgetOldest(): void {
    let tokens = 0;
    for (const [index, [id, { ledger }]] of [...this.#ledgers].reverse().entries()) {
      tokens += ledger.history.tokens;
      if (index >= MAX_CACHED_LEDGERS || (index > 0 && tokens > MAX_CACHED_TOKENS)) this.forget(id);
    }
  }

  #load({ conversation }: Lease): Promise<Ledger> {
    const cached = this.#ledgers.get(conversation.id);
    this.#ledgers.delete(conversation.id);
    return loadLedger(
      this.#store,
      conversation,
      cached?.revision === conversation.revision ? cached.ledger : undefined,
    );
  }
}
