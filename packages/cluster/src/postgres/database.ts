import { setTimeout } from "node:timers/promises";
import { messageOf, TurnwiseError } from "@turnwise/transcript";
import type { Client, Pool, PoolClient, PoolConfig } from "pg";
import { isOutage, storeError } from "./errors.ts";
import { type Component, inSchema, migrate } from "./schema.ts";

/** Each store or index has a pool of its own. Give every process of a cluster the same `schema`. */
export interface PostgresOptions {
  /** Where the tables live. It is created if missing. Default `turnwise`. */
  schema?: string | undefined;
  /** How long a call keeps trying while the server is away, before it fails as `store-unavailable`. Default 5 s. */
  outageMs?: number | undefined;
  /** Passed to the `pg` pool, for `max` (default 10), `ssl`, a `password` function and the like. It wins over the URL. */
  pool?: Record<string, unknown> | undefined;
}

export type Query = <Row>(sql: string, values?: unknown[]) => Promise<Row[]>;

const INT8 = 20;

/** A pool that migrates on first use, rides out short outages and throws coded errors. */
export class Database {
  readonly schema: string;
  readonly #url: string;
  readonly #poolOptions: PoolConfig;
  readonly #components: Component[];
  readonly #outageMs: number;
  #pool: Promise<Pool> | undefined;
  #migrated: Promise<void> | undefined;
  #closing: Promise<void> | undefined;

  constructor(
    url: string,
    { schema = "turnwise", outageMs = 5000, pool }: PostgresOptions,
    ...components: Component[]
  ) {
    // The URL holds a password, so no message repeats it.
    if (!/^postgres(ql)?:\/\//i.test(String(url).trim())) {
      throw misconfigured("That is not a Postgres URL.", "Write it as postgres://user:password@host:5432/database.");
    }
    if (!/^[a-z_][a-z0-9_]{0,62}$/.test(schema)) {
      throw misconfigured(`"${schema}" cannot name a schema.`, "Use lower-case letters, digits and underscores.");
    }
    this.schema = schema;
    this.#components = components;
    this.#outageMs = outageMs;
    this.#url = url.trim();
    this.#poolOptions = { ...pool };
  }

  /** For a statement that is harmless to repeat. */
  repeatable<Row>(sql: string, values?: unknown[]): Promise<Row[]> {
    return this.#withClient(true, (query) => query<Row>(sql, values));
  }

  /** Never repeats a statement that the server may have received. */
  once<Row>(sql: string, values?: unknown[]): Promise<Row[]> {
    return this.#withClient(false, (query) => query<Row>(sql, values));
  }

  /** Prefer one statement: a process that is paused in a transaction keeps its locks until the timeout set here. */
  transaction<Result>(work: (query: Query) => Promise<Result>): Promise<Result> {
    return this.#withClient(false, async (query) => {
      await query("BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s'");
      const result = await work(query);
      await query("COMMIT");
      return result;
    });
  }

  /** A connection outside the pool, not yet connected. */
  async newClient(): Promise<Client> {
    return new (await import("pg")).Client(await this.#config());
  }

  close(): Promise<void> {
    this.#closing ??= Promise.resolve(this.#pool).then((pool) => pool?.end());
    return this.#closing;
  }

  async #withClient<Result>(repeatable: boolean, work: (query: Query) => Promise<Result>): Promise<Result> {
    const deadline = performance.now() + this.#outageMs;
    for (let pauseMs = 25; ; pauseMs = Math.min(pauseMs * 2, 500)) {
      let sent = false;
      try {
        this.#migrated ??= this.#migrate().catch((error) => {
          this.#migrated = undefined;
          throw error;
        });
        await this.#migrated;
        return await this.#borrow((client) => {
          sent = true;
          return work(async (sql, values) => (await client.query(inSchema(sql, this.schema), values)).rows);
        });
      } catch (error) {
        if (!isOutage(error) || (sent && !repeatable) || performance.now() > deadline) throw storeError(error);
      }
      await setTimeout(pauseMs);
    }
  }

  #migrate(): Promise<void> {
    return this.#borrow(async (client) => {
      for (const component of this.#components) await migrate(client, this.schema, component);
    });
  }

  async #borrow<Result>(work: (client: PoolClient) => Promise<Result>): Promise<Result> {
    if (this.#closing) {
      throw new TurnwiseError({ code: "closed", problem: "The Postgres pool is closed.", remedy: "Open a new one." });
    }
    this.#pool ??= this.#openPool().catch((error) => {
      this.#pool = undefined;
      throw misconfigured(
        `The Postgres URL cannot be used: ${messageOf(error)}.`,
        "Check it, and any file that it names.",
      );
    });
    const client = await (await this.#pool).connect();
    try {
      const result = await work(client);
      client.release();
      return result;
    } catch (error) {
      // Dropping the connection also rolls back whatever it had open.
      client.release(true);
      throw error;
    }
  }

  /** Given a `connectionString`, pg would let even what the URL leaves out replace the options beside it. */
  async #config(): Promise<PoolConfig> {
    const { parse } = await import("pg-connection-string");
    const fromURL = parse(this.#url) as PoolConfig;
    const given = Object.fromEntries(Object.entries(this.#poolOptions).filter(([, value]) => value !== undefined));
    const mergesSSL = typeof fromURL.ssl === "object" && given.ssl;
    return {
      fallback_application_name: "turnwise",
      allowExitOnIdle: true,
      keepAlive: true,
      keepAliveInitialDelayMillis: 10_000,
      connectionTimeoutMillis: 10_000,
      query_timeout: 60_000,
      ...fromURL,
      ...given,
      ...(mergesSSL && { ssl: Object.assign({}, fromURL.ssl, given.ssl) }),
    };
  }

  async #openPool(): Promise<Pool> {
    const { Pool, TypeOverrides } = await import("pg");
    const types = new TypeOverrides();
    types.setTypeParser(INT8, Number);
    const pool = new Pool({ ...(await this.#config()), types });
    // A broken connection also fails its query, which is where it is reported. Unheard, these would end the process.
    pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
    return pool;
  }
}

export function misconfigured(problem: string, remedy: string): TurnwiseError {
  return new TurnwiseError({ code: "invalid-config", problem, remedy });
}
