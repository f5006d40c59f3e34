import { randomUUID } from "node:crypto";
import { escaped, Listeners, unescaped } from "@turnwise/core/store-kit";
import type { Change } from "@turnwise/transcript/store";
import type { Channel } from "./channel.ts";
import type { Database } from "./database.ts";

/** How late a subscriber hears of a change whose notification was lost. */
const CATCH_UP_MS = 1000;

/** `changes` is the conversation's count of changes after this one, or null once it is deleted. */
type Message = [sender: string, id: string, changes: number | null, type: Change["type"]];

/**
 * Carries word of changes between processes. NOTIFY makes it quick, and comparing each watched conversation's count
 * of changes once a second makes it certain. Notifications hold ids only: subscribers read from their own cursors.
 */
export class Notifier {
  readonly #database: Database;
  readonly #channel: Channel;
  readonly #sender = randomUUID().slice(0, 13);
  readonly #listeners = new Listeners();
  /** Each watched conversation's count of changes, as far as its listeners have been told. */
  readonly #told = new Map<string, number | null>();
  #checking: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #hasChecked = false;
  #closed = false;

  constructor(database: Database, channel: Channel) {
    this.#database = database;
    this.#channel = channel;
    channel.listen<Message>("change", ([sender, id, changes, type]) => {
      if (sender !== this.#sender) this.#tell(id, { type: type === "commands" ? type : "unknown" }, changes);
    });
  }

  subscribe(id: string, listener: (change: Change) => void): () => void {
    const unsubscribe = this.#listeners.add(id, listener);
    // This timer is what keeps the process alive while anyone subscribes.
    if (!this.#closed) this.#timer ??= setInterval(() => this.#check(), CATCH_UP_MS);
    if (!this.#closed && !this.#hasChecked) this.#check();
    return () => {
      unsubscribe();
      if (!this.#listeners.has(id)) this.#told.delete(id);
      if (this.#listeners.size > 0) return;
      clearInterval(this.#timer);
      this.#timer = undefined;
    };
  }

  /** Call after the commit. */
  announce(id: string, change: Change, changes: number | null): void {
    this.#tell(id, change, changes);
    this.#channel.send("change", [this.#sender, id, changes, change.type] satisfies Message);
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearInterval(this.#timer);
    await this.#checking;
  }

  #tell(id: string, change: Change, changes: number | null): void {
    if (!this.#listeners.has(id)) return;
    // Word of one kind of change covers no earlier change that went unheard.
    const complete = change.type === "unknown" || (changes !== null && this.#told.get(id) === changes - 1);
    if (complete) this.#told.set(id, changes);
    this.#listeners.notify(id, change);
  }

  #check(): void {
    this.#hasChecked = true;
    this.#checking ??= (async () => {
      await this.#channel.open();
      // This fails while the server is away, and is tried again at the next tick.
      await this.#compareCounts().catch(() => {});
      this.#checking = undefined;
    })();
  }

  async #compareCounts(): Promise<void> {
    const ids = [...this.#listeners.conversationIds()];
    const rows = await this.#database.once<{ id: string; changes: number }>(
      "SELECT id, changes FROM @.conversations WHERE id = ANY($1)",
      [ids.map(escaped)],
    );
    const counts = new Map(rows.map(({ id, changes }) => [unescaped(id), changes]));
    for (const id of ids) {
      const changes = counts.get(id) ?? null;
      if (this.#told.get(id) !== changes) this.#tell(id, { type: "unknown" }, changes);
    }
  }
}
