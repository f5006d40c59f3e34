import { clearInterval, setInterval } from "node:timers";
import type { Change } from "@turnwise/transcript/store";
import { pacer } from "../../pace.ts";
import { Listeners } from "../listeners.ts";
import { changesOf } from "./conversations.ts";
import type { Database } from "./database.ts";

const POLL_MS = 20;
const IDS_PER_READ = 500;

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

  /** Records a conversation's count of changes, and says whether it is news to its listeners. */
  #learn(id: string, changes: number | undefined): boolean {
    if (!this.#listeners.has(id) || (this.#told.has(id) && this.#told.get(id) === changes)) return false;
    this.#told.set(id, changes);
    return true;
  }

  async #poll(): Promise<void> {
    if (this.#polling) return;
    this.#polling = true;
    const database = this.#database;
    try {
      // This number changes only when another connection commits. With no other process, only the janitor's does.
      const row = await database.read(() => database.get<{ data_version: number }>("PRAGMA data_version"));
      if (row?.data_version === this.#dataVersion) return;
      const pace = pacer();
      const watched = [...this.#listeners.conversationIds()];
      for (let first = 0; first < watched.length; first += IDS_PER_READ) {
        const ids = watched.slice(first, first + IDS_PER_READ);
        const counts = await database.read(() => changesOf(database, ids));
        // All are compared in one tick, or this store's own later writes would look like another's.
        for (const id of ids.filter((id, index) => this.#learn(id, counts[index]))) {
          this.#listeners.notify(id, { type: "unknown" });
          await pace();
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
