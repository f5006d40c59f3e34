import { addUsage, type Usage } from "@turnwise/transcript";
import { badResponse } from "./errors.ts";
import { listOf, numberOf, objectOf } from "./json.ts";

export interface Embeddings {
  vectors: number[][];
  usage?: Usage;
}

/** The most characters in one request: under OpenAI's 300,000 tokens, even at a token for each. */
const maxBatchChars = 250_000;

/** Splits texts into requests that a service takes, and checks that each text got its vector. */
export async function embedInBatches(
  texts: readonly string[],
  maxTexts: number,
  send: (batch: string[]) => Promise<{ vectors: readonly unknown[]; usage?: Usage }>,
): Promise<Embeddings> {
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
