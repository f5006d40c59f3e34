import { BoundedCache, bytesOf } from "@turnwise/transcript/cache";
import type { Lease, Store } from "@turnwise/transcript/store";
import type { Ledger, OpenTurn } from "../log/ledger.ts";
import { loadLedger, saveIfDue } from "../log/load.ts";
import type { ConversationHead } from "../log/lookup.ts";
import type { Advanced } from "./driver.ts";

const CACHED_BYTES = 96 * 2 ** 20;
/** The least that a cached ledger counts for. Short logs are cheap to read again, so thousands should not be kept. */
const LEAST_LEDGER_BYTES = CACHED_BYTES / 100;

/** Takes, renews and releases this process's leases, and loads the log of each leased conversation. */
export class Leases {
  readonly #store: Store;
  readonly #report: (error: unknown) => void;
  /**
   * Leases whose release failed, for example on a full disk. `acquire` retries the release first, because the old lease
   * would lock this process out too.
   */
  readonly #unreleased = new Map<string, Lease>();
  /** Cached ledgers, so that the next turn need not read the whole log again. */
  readonly #ledgers = new BoundedCache<{ ledger: Ledger; revision: string }>(CACHED_BYTES);

  constructor(store: Store, report: (error: unknown) => void) {
    this.#store = store;
    this.#report = report;
  }

  /**
   * Returns `undefined` while another process holds the conversation's lease. The lease's `conversation` may lack its
   * open requests and waiting turns, so read those from the ledger.
   */
  async acquire(conversationId: string, leaseMs: number): Promise<Lease | undefined> {
    const kept = this.#unreleased.get(conversationId);
    if (kept) await this.#store.release(kept);
    this.#unreleased.delete(conversationId);
    return this.#store.acquire(conversationId, leaseMs, { lists: false });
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
      this.#ledgers.set(id, { ledger, revision }, bytesOfLedger(ledger));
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

  /** Lends the ledger to work outside a turn, which holds the lease and has stored what it wrote when it resolves. */
  async withLedger<Value>(lease: Lease, work: (ledger: Ledger) => Promise<Value>): Promise<Value> {
    const { id, revision } = lease.conversation;
    const ledger = await this.#load(lease);
    let storedSeq = ledger.seq;
    try {
      const value = await work(ledger);
      storedSeq = ledger.seq;
      return value;
    } finally {
      if (ledger.seq === storedSeq) this.#ledgers.set(id, { ledger, revision }, bytesOfLedger(ledger));
    }
  }

  /** The terminal sessions that a conversation follows. This needs no lease. */
  async followedBy(conversation: ConversationHead): Promise<Ledger["followed"]> {
    const cached = this.#ledgers.get(conversation.id);
    const isCurrent = cached?.revision === conversation.revision && cached.ledger.seq === conversation.lastSeq;
    return (isCurrent ? cached.ledger : await loadLedger(this.#store, conversation)).followed;
  }

  forget(conversationId: string): void {
    this.#ledgers.delete(conversationId);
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

function bytesOfLedger({ history, open }: Ledger): number {
  let { bytes } = history;
  for (const turn of open.values()) bytes += bytesOfTurn(turn);
  return Math.max(LEAST_LEDGER_BYTES, bytes);
}

/** How many of an open turn's events were measured, and their size. A turn may be set aside many times. */
const measured = new WeakMap<OpenTurn, { count: number; bytes: number }>();

function bytesOfTurn(turn: OpenTurn): number {
  const { count = 0, bytes: before = 0 } = measured.get(turn) ?? {};
  if (count === turn.events.length) return before;
  const bytes = before + bytesOf(turn.events.slice(count));
  measured.set(turn, { count: turn.events.length, bytes });
  return bytes;
}
