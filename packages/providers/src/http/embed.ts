import { addUsage, isTurnwiseError, type Usage } from "@turnwise/transcript";
import { badResponse } from "./errors.ts";
import { listOf, numberOf, objectOf } from "./json.ts";

export interface Embeddings {
  vectors: number[][];
  usage?: Usage;
}

type Send = (batch: string[]) => Promise<{ vectors: readonly unknown[]; usage?: Usage }>;

/** A text this short that does not fit has some other fault. */
const minPieceChars = 64;

/** The most characters in one request: under OpenAI's 300,000 tokens, even at a token for each. */
const maxBatchChars = 250_000;

/** Splits texts into requests that a service takes, and checks that each text got its vector. */
export async function embedInBatches(texts: readonly string[], maxTexts: number, send: Send): Promise<Embeddings> {
  const result: Embeddings = { vectors: [] };
  for (const batch of batchesOf(texts, maxTexts)) {
    const { vectors, usage } = await send(batch);
    if (vectors.length !== batch.length || !vectors.every(isVector)) {
      throw badResponse(`The reply does not hold one vector for each of ${batch.length} texts.`);
    }
    result.vectors.push(...vectors);
    if (usage) result.usage = addUsage(result.usage ?? {}, usage);
  }
  return result;
}

/** For models with small windows. A text that does not fit gets the mean of its halves' vectors, at unit length. */
export function embedWhole(texts: readonly string[], maxTexts: number, send: Send): Promise<Embeddings> {
  return embedInBatches(texts, maxTexts, async (batch) => {
    try {
      return await send(batch);
    } catch (error) {
      if (!isTurnwiseError(error, "context-overflow")) throw error;
      if (batch.length > 1) return embedWhole(batch, Math.ceil(batch.length / 2), send);
      const [text = ""] = batch;
      if (text.length < minPieceChars) throw error;
      const middle = Math.floor(text.length / 2);
      const cut = middle + Math.max(0, text.slice(middle, middle + minPieceChars / 4).search(/\s/));
      const { vectors, usage } = await embedWhole([text.slice(0, cut), text.slice(cut)], 1, send);
      const [first = [], second = []] = vectors;
      const sum = first.map((value, index) => value + (second[index] ?? 0));
      const length = Math.hypot(...sum) || 1;
      return { vectors: [sum.map((value) => value / length)], usage };
    }
  });
}

/** Reads a reply of `/v1/embeddings`, whose entries may come in any order. */
export function embeddingsIn(reply: unknown): { vectors: unknown[]; usage?: Usage } {
  const { data, usage } = objectOf(reply);
  const entries = listOf(data).map(objectOf);
  entries.sort((first, second) => (numberOf(first.index) ?? 0) - (numberOf(second.index) ?? 0));
  const inputTokens = numberOf(objectOf(usage).prompt_tokens);
  return { vectors: entries.map(({ embedding }) => embedding), usage: inputTokens ? { inputTokens } : undefined };
}

function batchesOf(texts: readonly string[], maxTexts: number): string[][] {
  const batches: string[][] = [];
  let chars = 0;
  for (const text of texts) {
    const batch = batches.at(-1);
    chars += text.length;
    if (batch && batch.length < maxTexts && chars <= maxBatchChars) {
      batch.push(text);
    } else {
      batches.push([text]);
      chars = text.length;
    }
  }
  return batches;
}

function isVector(value: unknown): value is number[] {
  return Array.isArray(value) && typeof value[0] === "number";
}
