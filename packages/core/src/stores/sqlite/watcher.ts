import { clearInterval, setInterval } from "node:timers";
import type { Change } from "@turnwise/transcript/store";
import { Listeners } from "../listeners.ts";
import { findHead } from "./conversations.ts";
import type { Database } from "./database.ts";
import { pacer } from "./pace.ts";

const POLL_MS = 20;

/** Tells subscribers of changes: this store's at once, and other connections' by polling while anyone listens. */
export class Watcher {
  readonly #database: Database;
  readonly #listeners = new Listeners();
  /** Each watched conversation's count of changes, as far as its listeners have been told. */
  readonly #told = new Map<string, number | undefined>();
  #dataVersion: number | undefined;
  #timer: NodeJS.Timeout | undefined;
  #polling = false;
  #stopped = false;

  constructor(database: Database) {
    this.#database = database;
  }

  subscribe(id: string, listener: (change: Change) => void): () => void {
    const unsubscribe = this.#listeners.add(id, listener);
    if (!this.#stopped) this.#timer ??= setInterval(() => void this.#poll(), POLL_MS);
    return () => {
      unsubscribe();
      if (!this.#listeners.has(id)) this.#told.delete(id);
      if (this.#listeners.size > 0) return;
      clearInterval(this.#timer);
      this.#timer = undefined;
    };
  }

  /** Announces a write of this store, which raised the conversation's count to `changes`. */
  announce(id: string, change: Change, changes?: number): void {
    if (changes !== undefined && this.#told.get(id) === changes - 1) this.#told.set(id, changes);
    this.#listeners.notify(id, change);
  }

  stop(): void {
    this.#stopped = true;
    clearInterval(this.#timer);
  }

  async #poll(): Promise<void> {
    if (this.#polling) return;
    this.#polling = true;
    const database = this.#database;
    try {
      // This number moves only when another connection commits, so a process on its own does no more than ask for it.
      const row = await database.read(() => database.get<{ data_version: number }>("PRAGMA data_version"));
      if (row?.data_version === this.#dataVersion) return;
      const pace = pacer();
      for (const id of [...this.#listeners.conversationIds()]) {
        const changes = (await database.read(() => findHead(database, id)))?.changes;
        const known = this.#told.has(id) && this.#told.get(id) === changes;
        if (!known && this.#listeners.has(id)) {
          this.#told.set(id, changes);
          this.#listeners.notify(id, { type: "unknown" });
        }
        await pace();
      }
      this.#dataVersion = row?.data_version;
    } catch {
      // The version was not recorded, so the next poll looks again.
    } finally {
      this.#polling = false;
    }
  }
}
