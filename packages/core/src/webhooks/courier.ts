import type { EventType, TurnwiseEvent } from "@turnwise/transcript";
import { BoundedCache } from "@turnwise/transcript/cache";
import type { PluginHost } from "@turnwise/transcript/plugin";
import type { Lease } from "@turnwise/transcript/store";
import { endsWithin } from "../waiting.ts";
import { Outbox } from "./outbox.ts";
import { messageId, POST_TIMEOUT_MS, type Receiver } from "./receiver.ts";

const FIRST_RETRY_MS = 250;
/** How often the store is searched for what other processes left unsent. It is also the longest pause between tries. */
const SEARCH_MS = 30_000;
/** An event that the receiver has refused this often stops holding up later ones. */
const REFUSALS_IN_ORDER = 4;
const SAVE_MS = 1000;
const LEASE_MS = 2 * POST_TIMEOUT_MS;
const CLOSE_MS = 2000;
/** Past this, fresh events are left for a search to find. */
const MAX_FRESH = 1000;
/** Each round stores the ids of all that was sent lately. The more those are, the longer it lets new events gather. */
const GATHER_MS_PER_ID = 0.1;
const MAX_GATHER_MS = 500;

/** Sends a receiver its events, one at a time. A lease keeps the processes on a store from all sending the same. */
export class Courier {
  readonly #host: PluginHost;
  readonly #receiver: Receiver;
  readonly #types: EventType[];
  readonly #id: string;
  readonly #startedAt = Date.now();
  readonly #stop = new AbortController();
  /** What this process has just stored. It is sent without a search. */
  #fresh: TurnwiseEvent[] = [];
  #searchAt = 0;
  /** Rounds that have failed in a row. */
  #failures = 0;
  /** How often each unsent event was refused, by message id. */
  readonly #refusals = new BoundedCache<number>(2 ** 20);
  #running: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #closing = false;
  /** Ends the wait for new events to gather. */
  #stopGathering: (() => void) | undefined;

  constructor(host: PluginHost, receiver: Receiver, types: EventType[]) {
    this.#host = host;
    this.#receiver = receiver;
    this.#types = types;
    this.#id = `turnwise:webhooks:${receiver.id}`;
    this.#run();
  }

  add(event: TurnwiseEvent): void {
    // The next try begins with a search, which will find it.
    if (this.#failures > 0 && !this.#running) return;
    if (this.#fresh.length < MAX_FRESH) this.#fresh.push(event);
    else this.#searchAt = 0;
    this.#run();
  }

  /** Gives what is unsent one short try. The rest is for the next process on the store. */
  async close(): Promise<void> {
    this.#closing = true;
    this.#stopGathering?.();
    clearTimeout(this.#timer);
    const finished = Promise.resolve(this.#running).then(() =>
      this.#fresh.length > 0 || this.#failures > 0 ? this.#round() : undefined,
    );
    await endsWithin(finished, CLOSE_MS);
    this.#stop.abort();
    await finished;
  }

  #run(): void {
    if (this.#running || this.#closing) return;
    clearTimeout(this.#timer);
    this.#running = this.#round().then((pauseMs) => {
      this.#running = undefined;
      if (this.#closing) return;
      const dueMs = this.#fresh.length > 0 ? pauseMs : Math.max(this.#searchAt - Date.now(), pauseMs);
      this.#timer = setTimeout(() => this.#run(), dueMs);
      // A script that ends without `close()` still gives its last events one try.
      if (dueMs > 0) this.#timer.unref();
    });
  }

  /** Never rejects. Resolves to the least pause before the next round. */
  async #round(): Promise<number> {
    const { store } = this.#host;
    try {
      this.#stop.signal.throwIfAborted();
      const since = Object.fromEntries(this.#types.map((type) => [type, this.#startedAt]));
      if (this.#searchAt === 0) await store.create({ id: this.#id, hidden: true, metadata: { since } });
      const lease = await store.acquire(this.#id, LEASE_MS);
      if (!lease) return FIRST_RETRY_MS;
      const ids = await this.#send(lease).finally(() => store.release(lease));
      this.#failures = 0;
      const gatherMs = Math.min(ids * GATHER_MS_PER_ID, MAX_GATHER_MS);
      if (gatherMs >= 1 && !this.#closing)
        await endsWithin(new Promise<void>((resolve) => (this.#stopGathering = resolve)), gatherMs);
      return 0;
    } catch (error) {
      this.#fresh = [];
      this.#searchAt = 0;
      if (!this.#stop.signal.aborted) this.#host.report(error);
      return pauseAfter(++this.#failures);
    }
  }

  /** Resolves to the number of ids that the outbox now remembers. */
  async #send(lease: Lease): Promise<number> {
    const { store } = this.#host;
    const outbox = new Outbox(store, lease.conversation, this.#types, this.#startedAt);
    const searches = Date.now() >= this.#searchAt;
    if (searches) this.#searchAt = Date.now() + SEARCH_MS;
    const found = searches ? await outbox.search() : [];
    const events = new Map([...found, ...this.#fresh.splice(0)].map((event) => [messageId(event), event]));
    let savedAt = Date.now();
    try {
      for (const event of events.values()) {
        if (!outbox.isDone(event)) await this.#post(event, outbox);
        if (Date.now() - savedAt < SAVE_MS) continue;
        await store.renew(lease, LEASE_MS);
        await outbox.save();
        savedAt = Date.now();
      }
    } finally {
      await outbox.save();
    }
    return outbox.size;
  }

  /** Throws if later events have to wait for this one. */
  async #post(event: TurnwiseEvent, outbox: Outbox): Promise<void> {
    const failure = await this.#receiver.post(event, this.#stop.signal);
    const id = messageId(event);
    if (!failure) {
      this.#refusals.delete(id);
      return outbox.markSent(event);
    }
    if (failure.isDown) throw failure.error;
    const times = (this.#refusals.get(id) ?? 0) + 1;
    this.#refusals.set(id, times);
    if (!outbox.isSetAside(event) && (times < REFUSALS_IN_ORDER || !outbox.setAside(event))) throw failure.error;
    this.#searchAt = Math.min(this.#searchAt, Date.now() + pauseAfter(times));
    this.#host.report(failure.error);
  }
}

function pauseAfter(failures: number): number {
  return Math.min(FIRST_RETRY_MS * 2 ** (failures - 1), SEARCH_MS);
}
