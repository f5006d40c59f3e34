import type { Client } from "pg";
import type { Database } from "./database.ts";
import { grouped } from "./grouped.ts";

/** Postgres refuses a payload of this size. */
const PAYLOAD_BYTES = 8000;
const RECONNECT_MS = 1000;

/** Broadcasts small messages, by NOTIFY, to every process on a schema, this one included. A message may be lost. */
export class Channel {
  readonly #database: Database;
  readonly #listeners = new Set<{ topic: string; hear(message: never): void }>();
  readonly #notify: (payload: string) => Promise<unknown>;
  readonly #sending = new Set<Promise<unknown>>();
  #client: Client | undefined;
  #connecting: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(database: Database) {
    this.#database = database;
    const sql = "SELECT count(pg_notify($1, payload)) FROM unnest($2::text[]) AS payload";
    this.#notify = grouped((payloads: string[]) => database.once(sql, [database.schema, payloads]).then(() => []));
  }

  /** Call it after a commit. A NOTIFY inside one takes a lock that lets the whole server commit only one at a time. */
  send(topic: string, message: unknown): void {
    const payload = JSON.stringify({ topic, message });
    if (Buffer.byteLength(payload) >= PAYLOAD_BYTES) return;
    const forget = (): boolean => this.#sending.delete(sent);
    const sent: Promise<unknown> = this.#notify(payload).then(forget, forget);
    this.#sending.add(sent);
  }

  /** Nothing is heard before `open()`. Returns the function that stops listening. */
  listen<Message>(topic: string, hear: (message: Message) => void): () => void {
    const listener = { topic, hear };
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** Resolves after one try to connect. From then on it reconnects by itself, and does not keep the process alive. */
  async open(): Promise<void> {
    if (this.#client || this.#closed) return;
    this.#timer ??= setInterval(() => this.open(), RECONNECT_MS).unref();
    this.#connecting ??= this.#connect()
      .catch(() => {})
      .finally(() => (this.#connecting = undefined));
    await this.#connecting;
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearInterval(this.#timer);
    await Promise.all([...this.#sending, this.#connecting]);
    this.#holdProcess(true);
    await this.#client?.end();
  }

  async #connect(): Promise<void> {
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
      const { topic, message } = JSON.parse(payload) as { topic: string; message: never };
      for (const listener of this.#listeners) if (listener.topic === topic) listener.hear(message);
    } catch {
      // Another program uses a channel of the same name.
    }
  }
}
