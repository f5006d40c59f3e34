import { untilAborted } from "@turnwise/tools/gate";
import { TurnwiseError } from "@turnwise/transcript";
import type { TurnInfo } from "@turnwise/transcript/plugin";

/** Makes vectors without a provider, as `transformersEmbedder()` does. */
export interface Embedder {
  /** Stored with each vector. Change it whenever the vectors would change. */
  id: string;
  /** One vector for each text, in order. Some models embed a query and a passage differently. */
  embed(texts: string[], options: { purpose: "query" | "passage"; signal?: AbortSignal }): Promise<ArrayLike<number>[]>;
  close?(): Promise<void>;
}

/** For whom work is done. With `turn`, allowlists and limits apply to its model calls. */
export interface Call {
  signal?: AbortSignal;
  turn?: TurnInfo;
}

/** An embedder that may go through a provider, and so needs the turn. */
export interface VectorSource {
  id: string;
  embed(texts: string[], options: Call & { purpose: "query" | "passage" }): Promise<ArrayLike<number>[]>;
}

const BATCH = 32;

/** Vectors of length 1, and the label that they are stored under. `texts` must not be empty. */
export async function embedAll(
  source: VectorSource,
  texts: string[],
  options: Call & { purpose: "query" | "passage" },
): Promise<{ label: string; vectors: Float32Array[] }> {
  const { signal = new AbortController().signal } = options;
  const vectors: Float32Array[] = [];
  for (let start = 0; start < texts.length; start += BATCH) {
    signal.throwIfAborted();
    const batch = texts.slice(start, start + BATCH);
    const answer = await untilAborted(signal, source.embed(batch, options));
    if (answer.length !== batch.length) throw badVectors(source, `${answer.length} vectors for ${batch.length} texts`);
    for (const values of answer) {
      const vector = Float32Array.from(values);
      const length = Math.sqrt(vector.reduce((sum, value) => sum + value * value, 0));
      if (!(length > 0 && length < Infinity)) throw badVectors(source, "a vector that is empty, zero or not finite");
      if (vector.length !== (vectors[0] ?? vector).length) throw badVectors(source, "vectors of different lengths");
      vectors.push(vector.map((value) => value / length));
    }
  }
  return { label: `${source.id}#${vectors[0]?.length}`, vectors };
}

export function isLabelOf(source: VectorSource, label: string | undefined): boolean {
  return label?.replace(/#\d+$/, "") === source.id;
}

function badVectors({ id }: VectorSource, what: string): TurnwiseError {
  return new TurnwiseError({ code: "bad-response", problem: `${id} gave ${what}.`, remedy: "Use an embedding model." });
}
