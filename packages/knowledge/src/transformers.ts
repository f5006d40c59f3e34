import { messageOf, TurnwiseError } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { Embedder } from "./embedder.ts";

/** A model's card says which pooling and prefixes it was trained with. */
export interface TransformersOptions {
  /** A name on the Hugging Face Hub, downloaded on first use, or a folder. Default `Xenova/all-MiniLM-L6-v2`. */
  model?: string;
  /** Where downloads are kept. */
  cacheDir?: string;
  /** Which weights to load. Default `q8`. */
  dtype?: string;
  /** Default `mean`. */
  pooling?: "mean" | "cls" | "last_token";
  /** Put before each text, as E5 models need: `{ query: "query: ", passage: "passage: " }`. */
  prefixes?: { query?: string; passage?: string };
  /** Default 1, which leaves the other cores to the host. */
  threads?: number;
}

/** What is used of the library, whose own types are not there unless it is installed. */
interface Extractor {
  (text: string, options: { pooling: string }): Promise<{ data: Float32Array }>;
  dispose(): Promise<void>;
}

const LIBRARY = "@huggingface/transformers";

/** Embeds in this process, on the CPU. It needs `@huggingface/transformers` installed. */
export function transformersEmbedder(options: TransformersOptions = {}): Embedder {
  checkOptionNames("transformersEmbedder()", options, {
    model: true,
    cacheDir: true,
    dtype: true,
    pooling: true,
    prefixes: true,
    threads: true,
  });
  checkOptionNames("`prefixes`", options.prefixes, { query: true, passage: true });
  const { model = "Xenova/all-MiniLM-L6-v2", dtype = "q8", pooling = "mean", prefixes = {}, threads = 1 } = options;
  let loading: Promise<Extractor> | undefined;
  const settings = { dtype, cache_dir: options.cacheDir, session_options: { intraOpNumThreads: threads } };
  return {
    id: ["transformers", model, dtype, pooling, prefixes.passage].filter(Boolean).join(":"),
    async embed(texts, { purpose, signal }) {
      loading ??= load(model, settings).catch((error) => {
        loading = undefined;
        throw error;
      });
      const extract = await loading;
      const vectors: Float32Array[] = [];
      // One at a time: a batch is padded to its longest text, and makes quantized results depend on their neighbours.
      for (const text of texts) {
        signal?.throwIfAborted();
        vectors.push((await extract((prefixes[purpose] ?? "") + text, { pooling })).data);
      }
      return vectors;
    },
    async close() {
      const loaded = loading?.catch(() => undefined);
      loading = undefined;
      await (await loaded)?.dispose();
    },
  };
}

async function load(model: string, settings: object): Promise<Extractor> {
  const { pipeline } = await import(/* webpackIgnore: true */ /* @vite-ignore */ LIBRARY).catch((cause) => {
    const problem = `Transformers.js does not load (${messageOf(cause)}).`;
    throw new TurnwiseError({ code: "invalid-config", problem, remedy: `Run: npm install ${LIBRARY}`, cause });
  });
  return pipeline("feature-extraction", model, settings).catch((cause: unknown) => {
    const problem = `The embedding model ${model} does not load (${messageOf(cause)}).`;
    const remedy = "Check the network, and that the model has ONNX weights of this `dtype`.";
    throw new TurnwiseError({ code: "unknown-model", problem, remedy, cause });
  });
}
