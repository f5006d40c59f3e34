interface Closable {
  readonly closed?: boolean;
  close(): Promise<void>;
}

export interface Lease<Value> {
  value: Value;
  /** Ends the process, a moment later, if nobody else holds it. Calling it again does nothing. */
  release(): Promise<void>;
}

interface Entry<Value> {
  key: string;
  starting: Promise<Value>;
  value?: Value;
  holders: number;
  lingering?: NodeJS.Timeout;
}

interface Wish<Value> {
  /** Only users with the same key share a process. */
  key?: string;
  /** Asks for a new process that nobody else gets. */
  alone?: boolean;
  /** Starts it in the usual way's place, as for a sandbox. Such a process is never shared. */
  start?: ((signal: AbortSignal) => Promise<Value>) | undefined;
  /** Gives up waiting for the start. */
  signal?: AbortSignal;
}

/** Core replaces a session by closing it and opening the next. That should not cost the seconds of a new start. */
const lingerMs = 1000;

/** Starts a process for its first user, shares it, and ends it with its last. One that has died is replaced. */
export class Pool<Value extends Closable> {
  readonly #start: (signal: AbortSignal, key: string) => Promise<Value>;
  readonly #entries = new Map<Entry<Value>, AbortController>();
  readonly #shared = new Map<string, Entry<Value>>();

  /** `signal` aborts when nobody waits for the start any more. */
  constructor(start: (signal: AbortSignal, key: string) => Promise<Value>) {
    this.#start = start;
  }

  async acquire({ key = "", start, alone = false, signal }: Wish<Value> = {}): Promise<Lease<Value>> {
    signal?.throwIfAborted();
    const isOwn = alone || start !== undefined;
    const shared = isOwn ? undefined : this.#shared.get(key);
    const entry = shared && !shared.value?.closed ? shared : this.#add(key, start ?? this.#start);
    if (!isOwn) this.#shared.set(key, entry);
    entry.holders++;
    clearTimeout(entry.lingering);
    let released: Promise<void> | undefined;
    const release = (): Promise<void> => (released ??= this.#leave(entry));
    signal?.addEventListener("abort", release);
    try {
      entry.value = await entry.starting;
      signal?.throwIfAborted();
      return { value: entry.value, release };
    } catch (error) {
      await release();
      throw error;
    } finally {
      signal?.removeEventListener("abort", release);
    }
  }

  async use<Result>(work: (value: Value) => Promise<Result>, options?: Wish<Value>): Promise<Result> {
    const { value, release } = await this.acquire(options);
    return work(value).finally(release);
  }

  /** Ends every process, held or not. */
  async close(): Promise<void> {
    await Promise.all([...this.#entries.keys()].map((entry) => this.#end(entry)));
  }

  #add(key: string, start: (signal: AbortSignal, key: string) => Promise<Value>): Entry<Value> {
    const unwanted = new AbortController();
    const entry = { key, starting: start(unwanted.signal, key), holders: 0 };
    this.#entries.set(entry, unwanted);
    return entry;
  }

  async #leave(entry: Entry<Value>): Promise<void> {
    if (--entry.holders > 0) return;
    if (!entry.value || entry.value.closed || this.#shared.get(entry.key) !== entry) return this.#end(entry);
    entry.lingering = setTimeout(() => void this.#end(entry), lingerMs);
  }

  async #end(entry: Entry<Value>): Promise<void> {
    clearTimeout(entry.lingering);
    if (this.#shared.get(entry.key) === entry) this.#shared.delete(entry.key);
    this.#entries.get(entry)?.abort();
    await (await entry.starting.catch(() => undefined))?.close();
    this.#entries.delete(entry);
  }
}
