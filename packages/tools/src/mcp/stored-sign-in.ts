import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { OAuthClientInformationMixed, OAuthTokens } from "@modelcontextprotocol/sdk/shared/auth.js";
import { parseObject } from "@turnwise/process";

/** Where the host keeps sign-ins. Several processes may share one. */
export interface SignInStore {
  get(key: string): string | undefined | Promise<string | undefined>;
  set(key: string, value: string): unknown;
  /** The files that it keeps them in, if any. Reading or writing those asks. */
  dataPaths?: readonly string[];
}

/** What is stored for one server. */
export interface Credentials {
  version: 1;
  redirectUrl: string;
  client?: OAuthClientInformationMixed | undefined;
  tokens?: OAuthTokens | undefined;
}

/** How long a lock outlives a process that died with it. */
const LOCK_MS = 20_000;
/** Longer than a store takes from a read to the end of a write, in most cases. */
const SETTLE_MS = 150;

/** One server's entry in the store. */
export class StoredSignIn {
  readonly #store: SignInStore | undefined;
  readonly #key: string;

  constructor(store: SignInStore | undefined, key: string) {
    this.#store = store;
    this.#key = key;
  }

  async read(): Promise<Credentials | undefined> {
    const stored = parseObject((await this.#store?.get(this.#key)) ?? "");
    return stored?.version === 1 ? (stored as unknown as Credentials) : undefined;
  }

  async write(credentials: Credentials): Promise<void> {
    await this.#store?.set(this.#key, JSON.stringify(credentials));
  }

  /**
   * Runs `work` in one process at a time. A store has only `get` and `set`, so this is Fischer's lock: write your
   * name in a free lock, wait until any rival's write has landed, and go on if the name is still yours.
   */
  async whileLocked(work: () => Promise<void>, signal: AbortSignal): Promise<void> {
    const store = this.#store;
    if (!store) return work();
    const key = `lock:${this.#key}`;
    let mine: string | undefined;
    for (;;) {
      const started = performance.now();
      const lock = (await store.get(key)) ?? "";
      if (lock === mine) break;
      const isHeld = Math.abs(Date.now() - Number(parseObject(lock)?.at)) < LOCK_MS;
      if (!isHeld) {
        mine = JSON.stringify({ at: Date.now(), holder: randomUUID() });
        await store.set(key, mine);
      }
      // A rival's store is as slow as ours.
      await sleep(SETTLE_MS + 2 * (performance.now() - started), undefined, { signal });
    }
    try {
      await work();
    } finally {
      if ((await store.get(key)) === mine) await store.set(key, "{}");
    }
  }
}
