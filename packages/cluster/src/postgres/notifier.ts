import { randomUUID } from "node:crypto";
import { escaped, Listeners, unescaped } from "@turnwise/core/store-kit";
import type { Change } from "@turnwise/transcript/store";
import type { Client } from "pg";
import type { Database } from "./database.ts";

/** How late a subscriber hears of a change whose notification was lost. */
const CATCH_UP_MS = 1000;

/** `changes` is the conversation's count of changes after this one, or null once it is deleted. */
type Payload = [sender: string, id: string, changes: number | null, type: Change["type"]];

/**
 * Carries word of changes between processes. NOTIFY makes it quick, and comparing each watched conversation's count
 * of changes once a second makes it certain. Notifications hold ids only: subscribers read from their own cursors.
 */
export class Notifier {
  readonly #database: Database;
  readonly #sender = randomUUID().slice(0, 13);
  readonly #listeners = new Listeners();
  /** Each watched conversation's count of changes, as far as its listeners have been told. */
  readonly #told = new Map<string, number | null>();
  #outbox: string[] = [];
  #sending: Promise<void> | undefined;
  #checking: Promise<void> | undefined;
  #client: Client | undefined;
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(database: Database) {
    this.#database = database;
  }

  subscribe(id: string, listener: (change: Change) => void): () => void {
    const unsubscribe = this.#listeners.add(id, listener);
    if (!this.#closed) this.#timer ??= setInterval(() => this.#check(), CATCH_UP_MS);
    if (!this.#closed && !this.#client) this.#check();
    return () => {
      unsubscribe();
      if (!this.#listeners.has(id)) this.#told.delete(id);
      if (this.#listeners.size > 0) return;
      clearInterval(this.#timer);
      this.#timer = undefined;
    };
  }

  /** Call after the commit. A NOTIFY inside it would take a lock that lets the whole server commit only one at a time. */
  announce(id: string, change: Change, changes: number | null): void {
    this.#tell(id, change, changes);
    this.#outbox.push(JSON.stringify([this.#sender, id, changes, change.type] satisfies Payload));
    this.#sending ??= this.#send();
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearInterval(this.#timer);
    await Promise.all([this.#sending, this.#checking]);
    this.#holdProcess(true);
    await this.#client?.end();
  }

  #tell(id: string, change: Change, changes: number | null): void {
    if (!this.#listeners.has(id)) return;
    // Word of one kind of change covers no earlier change that went unheard.
    const complete = change.type === "unknown" || (changes !== null && this.#told.get(id) === changes - 1);
    if (complete) this.#told.set(id, changes);
    this.#listeners.notify(id, change);
  }

  async #send(): Promise<void> {
    while (this.#outbox.length > 0) {
      const payloads = this.#outbox;
      this.#outbox = [];
      const sql = "SELECT count(pg_notify($1, payload)) FROM unnest($2::text[]) AS payload";
      // What is lost here, subscribers find when they next compare counts.
      await this.#database.once(sql, [this.#database.schema, payloads]).catch(() => {});
    }
    this.#sending = undefined;
  }

  #check(): void {
    this.#checking ??= (async () => {
      // Either step fails while the server is away, and is tried again at the next tick.
      if (!this.#client) await this.#listen().catch(() => {});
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

  async #listen(): Promise<void> {
    const client = await this.#database.newClient();
    const drop = (): void => {
      if (this.#client === client) this.#client = undefined;
      void client.end();
    };
    client.on("error", drop).on("notification", ({ payload }) => this.#hear(payload));
    try {
      await client.connect();
      await client.query(`LISTEN "${this.#database.schema}"`);
      this.#client = client;
      // It stays open between turns, but only the timer, which runs while anyone subscribes, keeps the process alive.
      this.#holdProcess(false);
    } catch {
      drop();
    }
  }

  #holdProcess(hold: boolean): void {
    // The pool calls these too, but the type declarations lack them.
    (this.#client as { ref(): void; unref(): void } | undefined)?.[hold ? "ref" : "unref"]();
  }

  #hear(payload = ""): void {
    try {
      const [sender, id, changes, type] = JSON.parse(payload) as Payload;
      if (sender !== this.#sender) this.#tell(id, { type: type === "commands" ? type : "unknown" }, changes);
    } catch {
      // Another program uses a channel of the same name.
    }
  }
}
