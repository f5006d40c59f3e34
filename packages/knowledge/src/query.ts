import type { Notice } from "@turnwise/transcript";
import type { IndexHit, KnowledgeIndex } from "./contract.ts";
import { type Call, embedAll, type VectorSource } from "./embedder.ts";
import { failure } from "./errors.ts";
import { clean, shorten, termsOf } from "./words.ts";

export type Mode = "hybrid" | "keyword" | "vector";

export interface QuerySettings {
  index: KnowledgeIndex;
  vectors: VectorSource | undefined;
  minSimilarity: number;
  timeoutMs: number;
}

const QUERY_CHARACTERS = 2000;
/** The usual constant of reciprocal rank fusion. */
const RANK_OFFSET = 60;
/** How far down each ranking a chunk may be and still count. */
const DEPTH = 20;

/** One question, put to any number of spaces and embedded at most once. */
export class Query {
  /** What went wrong without stopping the search. */
  readonly notices: Notice[] = [];
  readonly #settings: QuerySettings;
  readonly #text: string;
  readonly #call: Call;
  #embedded: ReturnType<typeof embedAll> | undefined;

  constructor(settings: QuerySettings, text: string, call: Call) {
    this.#settings = settings;
    this.#text = clean(shorten(text, QUERY_CHARACTERS)).trim();
    this.#call = call;
  }

  async search(spaces: string[], limit: number, mode: Mode = "hybrid"): Promise<IndexHit[]> {
    if (this.#text === "") return [];
    const depth = Math.max(DEPTH, limit);
    const rankings = await Promise.all([
      mode === "keyword" ? [] : this.#byMeaning(spaces, depth).catch((error) => this.#without(error, mode)),
      mode === "vector" ? [] : this.#settings.index.keyword({ spaces, terms: termsOf(this.#text), limit: depth }),
    ]);
    return fuse(rankings).slice(0, limit);
  }

  async #byMeaning(spaces: string[], limit: number): Promise<IndexHit[]> {
    const { index, vectors, minSimilarity, timeoutMs } = this.#settings;
    // With nothing to find, the question need not leave the process.
    if (!vectors || (await index.list({ spaces }, { limit: 1 })).length === 0) return [];
    const signal = AbortSignal.any([AbortSignal.timeout(timeoutMs), ...(this.#call.signal ? [this.#call.signal] : [])]);
    this.#embedded ??= embedAll(vectors, [this.#text], { ...this.#call, signal, purpose: "query" });
    const {
      label,
      vectors: [vector],
    } = await this.#embedded;

    // What an allowlist kept from the embedder would stay as it is after `reindex()`.
    const stale = (await index.list({ spaces, notEmbeddedBy: label }, { limit: DEPTH })).find(
      ({ embedder, data }) => embedder || !data.limits,
    );
    if (stale) {
      const message = `Some text was embedded by ${stale.embedder ?? "no model"} and not by ${label}, so only keywords find it. Call reindex().`;
      this.#note({ code: "embedder-changed", level: "warning", message });
    }
    const hits = await index.nearest({ spaces, embedder: label, vector: vector as Float32Array, limit });
    return hits.filter(({ score }) => score >= minSimilarity);
  }

  #without(error: unknown, mode: Mode): never[] {
    if (mode === "vector" || this.#call.signal?.aborted) throw error;
    this.#note(failure("Only keywords were searched, since searching by meaning", error));
    return [];
  }

  #note(notice: Notice): void {
    if (!this.notices.some(({ code }) => code === notice.code)) this.notices.push(notice);
  }
}

/** By rank, since BM25 and cosine scores cannot be compared. */
function fuse(rankings: IndexHit[][]): IndexHit[] {
  const fused = new Map<string, IndexHit>();
  for (const ranking of rankings) {
    for (const [rank, hit] of ranking.entries()) {
      const key = JSON.stringify([hit.entry.space, hit.entry.id, hit.position]);
      fused.set(key, { ...hit, score: (fused.get(key)?.score ?? 0) + 1 / (RANK_OFFSET + rank + 1) });
    }
  }
  return [...fused.values()].sort((first, second) => second.score - first.score);
}
