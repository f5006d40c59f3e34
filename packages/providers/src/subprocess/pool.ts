interface Closable {
  readonly closed?: boolean;
  close(): Promise<void>;
}

export interface Lease<Value> {
  value: Value;
  /** Ends the process if nobody else holds it. Calling it again does nothing. */
  release(): Promise<void>;
}

interface Entry<Value> {
  starting: Promise<Value>;
  value?: Value;
  holders: number;
}

/** Starts a process for its first user, shares it, and ends it with its last. One that has died is replaced. */
export class Pool<Value extends Closable> {
  readonly #start: (signal: AbortSignal) => Promise<Value>;
  readonly #entries = new Map<Entry<Value>, AbortController>();
  #shared: Entry<Value> | undefined;

  /** `signal` aborts when nobody waits for the start any more. */
  constructor(start: (signal: AbortSignal) => Promise<Value>) {
    this.#start = start;
  }

  /** With `alone`, the process is a new one that nobody else gets. `signal` gives up the lease until it is returned. */
  async acquire({ alone, signal }: { alone?: boolean; signal?: AbortSignal } = {}): Promise<Lease<Value>> {
    signal?.throwIfAborted();
    const entry = !alone && this.#shared && !this.#shared.value?.closed ? this.#shared : this.#add();
    if (!alone) this.#shared = entry;
    entry.holders++;
    let released: Promise<void> | undefined;
    const release = (): Promise<void> => (released ??= --entry.holders === 0 ? this.#end(entry) : Promise.resolve());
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

  async use<Result>(work: (value: Value) => Promise<Result>, options?: { alone?: boolean }): Promise<Result> {
    const { value, release } = await this.acquire(options);
    return work(value).finally(release);
  }

  /** Ends every process, held or not. */
  async close(): Promise<void> {
    await Promise.all([...this.#entries.keys()].map((entry) => this.#end(entry)));
  }

  #add(): Entry<Value> {
    const unwanted = new AbortController();
    const entry = { starting: this.#start(unwanted.signal), holders: 0 };
    this.#entries.set(entry, unwanted);
    return entry;
  }

  async #end(entry: Entry<Value>): Promise<void> {
    if (this.#shared === entry) this.#shared = undefined;
    this.#entries.get(entry)?.abort();
    await (await entry.starting.catch(() => undefined))?.close();
    this.#entries.delete(entry);
  }
}
