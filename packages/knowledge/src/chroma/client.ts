/** The few calls of Chroma's HTTP API, version 2, that the index needs. */

import { messageOf, TurnwiseError } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";

/** Where a Chroma server is. */
export interface ChromaOptions {
  /** Such as `http://localhost:8000`. */
  url: string;
  /** Starts the names of the index's collections. Default `turnwise`. */
  name?: string;
  tenant?: string;
  database?: string;
  /** Sent with each request, as for `x-chroma-token`. */
  headers?: Record<string, string>;
  fetch?: typeof fetch;
}

export type Metadata = Record<string, string | number | string[]>;
export type Where = Record<string, unknown>;

export interface Row {
  id: string;
  document: string;
  metadata: Metadata;
}

export interface Found {
  ids: string[];
  documents: string[];
  metadatas: Metadata[];
}

const TIMEOUT_MS = 60_000;
/** Chroma Cloud takes and gives no more records than this at once. */
export const BATCH = 300;
/** Chroma Cloud allows ten reads at once. */
const MAX_REQUESTS = 8;

export class ChromaClient {
  readonly #options: ChromaOptions;
  readonly #base: string;
  readonly #waiting: (() => void)[] = [];
  #requests = 0;

  constructor(options: ChromaOptions) {
    checkOptionNames("chromaIndex()", options, {
      url: true,
      name: true,
      tenant: true,
      database: true,
      headers: true,
      fetch: true,
    });
    const url = URL.parse(options?.url);
    if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
      const remedy = "Pass one such as http://localhost:8000, with any token in `headers`.";
      throw new TurnwiseError({
        code: "invalid-config",
        problem: "Chroma's `url` is not a plain HTTP address.",
        remedy,
      });
    }
    const { tenant = "default_tenant", database = "default_database" } = options;
    const path = `api/v2/tenants/${encodeURIComponent(tenant)}/databases/${encodeURIComponent(database)}/collections`;
    this.#base = `${url.origin}${url.pathname.replace(/\/?$/, "/")}${path}`;
    this.#options = options;
  }

  /** Returns its id. */
  async create(name: string): Promise<string> {
    const body = { name, get_or_create: true, configuration: { hnsw: { space: "cosine" } } };
    return (await this.send<{ id: string }>("", body)).id;
  }

  async collections(): Promise<{ id: string; name: string }[]> {
    const all: { id: string; name: string }[] = [];
    for (;;) {
      const page = await this.send<typeof all>(`?limit=100&offset=${all.length}`);
      all.push(...page);
      if (page.length < 100) return all;
    }
  }

  async get(collection: string, filter: object, { limit = Infinity, offset = 0 } = {}): Promise<Row[]> {
    const rows: Row[] = [];
    while (rows.length < limit) {
      const page = { limit: Math.min(BATCH, limit - rows.length), offset: offset + rows.length };
      const found = await this.send<Found>(`/${collection}/get`, {
        ...filter,
        ...page,
        include: ["documents", "metadatas"],
      });
      rows.push(...rowsOf(found));
      if (found.ids.length < page.limit) break;
    }
    return rows;
  }

  async upsert(collection: string, rows: (Row & { vector?: Float32Array })[]): Promise<void> {
    for (const batch of batches(rows)) {
      await this.send(`/${collection}/upsert`, {
        ids: batch.map(({ id }) => id),
        documents: batch.map(({ document }) => document),
        metadatas: batch.map(({ metadata }) => metadata),
        // Chroma wants a vector for every record, and its graph degrades if they are all the same.
        embeddings: batch.map(({ vector }) => [...(vector ?? [Math.random() - 0.5, Math.random() - 0.5])]),
      });
    }
  }

  async send<Answer>(path: string, body?: object): Promise<Answer> {
    const { fetch: send = fetch, headers } = this.#options;
    let status: number | undefined;
    if (++this.#requests > MAX_REQUESTS) await new Promise<void>((resolve) => this.#waiting.push(resolve));
    try {
      const response = await send(this.#base + path, {
        method: body ? "POST" : "GET",
        headers: { "content-type": "application/json", ...headers },
        body: body && JSON.stringify(body),
        redirect: "error",
        signal: AbortSignal.timeout(TIMEOUT_MS),
      });
      status = response.status;
      if (!response.ok) throw new Error(`${response.status} ${(await response.text()).slice(0, 300)}`);
      return (await response.json()) as Answer;
    } catch (error) {
      const why = Object.values(headers ?? {})
        .filter(Boolean)
        .reduce((text, secret) => text.replaceAll(secret, "[redacted]"), messageOf(error));
      throw new TurnwiseError({
        code: "store-unavailable",
        problem: `Chroma at ${new URL(this.#base).origin} failed (${why}).`,
        remedy: "Check that it is running, is version 1.5 or later, and has this tenant and database.",
        cause: status,
      });
    } finally {
      this.#requests--;
      this.#waiting.shift()?.();
    }
  }
}

export function isNotFound(error: unknown): boolean {
  return error instanceof TurnwiseError && error.cause === 404;
}

export function rowsOf({ ids, documents, metadatas }: Found): Row[] {
  return ids.map((id, index) => ({ id, document: documents[index] ?? "", metadata: metadatas[index] ?? {} }));
}

export function batches<Item>(items: Item[], size = BATCH): Item[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, index) =>
    items.slice(index * size, (index + 1) * size),
  );
}

/** Chroma refuses `$and` and `$or` with fewer than two conditions. */
export function combine(operator: "$and" | "$or", conditions: Where[]): Where | undefined {
  return conditions.length > 1 ? { [operator]: conditions } : conditions[0];
}
