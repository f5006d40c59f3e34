/**
 * What hosted models take, hold and cost, from the catalog of `@earendil-works/pi-ai`. The build copies in these lists
 * alone, each as a file of its own, so that users install none of that package's SDKs.
 */
import { EFFORTS } from "../effort.ts";
import type { Price } from "./options.ts";

/** The fields that we read of an entry. */
interface Entry {
  reasoning: boolean;
  /** A level's name on the wire, or `null` if it is refused. `off` to `high` are taken unless they are named here. */
  thinkingLevelMap?: Partial<Record<string, string | null>>;
  input: readonly string[];
  contextWindow: number;
  maxTokens: number;
  cost: Rates & { tiers?: readonly (Rates & { inputTokensAbove: number })[] };
}

type Rates = Record<keyof Price, number>;

export interface KnownModel {
  /** Empty if it does not reason, and absent if it thinks by a budget or the catalog does not say. */
  efforts: string[] | undefined;
  takesImages: boolean;
  contextTokens: number;
  maxOutputTokens: number;
  /** Long prompts may cost more for each token. Nothing, where the catalog has no price. */
  priceAt(inputTokens: number): Price | undefined;
}

interface Vendor {
  host: RegExp;
  load(): Promise<Record<string, Entry>>;
}

/*!
 * The model lists are from @earendil-works/pi-ai, under the MIT License.
 *
 * Copyright (c) 2025 Mario Zechner
 *
 * Permission is hereby granted, free of charge, to any person obtaining a copy
 * of this software and associated documentation files (the "Software"), to deal
 * in the Software without restriction, including without limitation the rights
 * to use, copy, modify, merge, publish, distribute, sublicense, and/or sell
 * copies of the Software, and to permit persons to whom the Software is
 * furnished to do so, subject to the following conditions:
 *
 * The above copyright notice and this permission notice shall be included in all
 * copies or substantial portions of the Software.
 *
 * THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR
 * IMPLIED, INCLUDING BUT NOT LIMITED TO THE WARRANTIES OF MERCHANTABILITY,
 * FITNESS FOR A PARTICULAR PURPOSE AND NONINFRINGEMENT. IN NO EVENT SHALL THE
 * AUTHORS OR COPYRIGHT HOLDERS BE LIABLE FOR ANY CLAIM, DAMAGES OR OTHER
 * LIABILITY, WHETHER IN AN ACTION OF CONTRACT, TORT OR OTHERWISE, ARISING FROM,
 * OUT OF OR IN CONNECTION WITH THE SOFTWARE OR THE USE OR OTHER DEALINGS IN THE
 * SOFTWARE.
 */
const vendors: Record<string, Vendor> = {
  anthropic: {
    host: /^api\.anthropic\.com$/,
    load: async () => (await import("@earendil-works/pi-ai/providers/anthropic.models")).ANTHROPIC_MODELS,
  },
  openai: {
    host: /^api\.openai\.com$|\.(openai|cognitiveservices)\.azure\.com$/,
    load: async () => (await import("@earendil-works/pi-ai/providers/openai.models")).OPENAI_MODELS,
  },
  google: {
    host: /^generativelanguage\.googleapis\.com$/,
    load: async () => (await import("@earendil-works/pi-ai/providers/google.models")).GOOGLE_MODELS,
  },
  openrouter: {
    host: /(^|\.)openrouter\.ai$/,
    load: async () => (await import("@earendil-works/pi-ai/providers/openrouter.models")).OPENROUTER_MODELS,
  },
  deepseek: {
    host: /^api\.deepseek\.com$/,
    load: async () => (await import("@earendil-works/pi-ai/providers/deepseek.models")).DEEPSEEK_MODELS,
  },
  groq: {
    host: /^api\.groq\.com$/,
    load: async () => (await import("@earendil-works/pi-ai/providers/groq.models")).GROQ_MODELS,
  },
  mistral: {
    host: /\.mistral\.ai$/,
    load: async () => (await import("@earendil-works/pi-ai/providers/mistral.models")).MISTRAL_MODELS,
  },
  xai: {
    host: /^api\.x\.ai$/,
    load: async () => (await import("@earendil-works/pi-ai/providers/xai.models")).XAI_MODELS,
  },
  cerebras: {
    host: /^api\.cerebras\.ai$/,
    load: async () => (await import("@earendil-works/pi-ai/providers/cerebras.models")).CEREBRAS_MODELS,
  },
  together: {
    host: /^api\.together\.(ai|xyz)$/,
    load: async () => (await import("@earendil-works/pi-ai/providers/together.models")).TOGETHER_MODELS,
  },
  fireworks: {
    host: /^api\.fireworks\.ai$/,
    load: async () => (await import("@earendil-works/pi-ai/providers/fireworks.models")).FIREWORKS_MODELS,
  },
};

const loaded = new Map<Vendor, Promise<Record<string, Entry>>>();

/** The catalog's name for the service at this address. */
export function vendorAt({ hostname }: URL): string | undefined {
  return Object.keys(vendors).find((name) => vendors[name]?.host.test(hostname));
}

/** Loads that vendor's list on first use. */
export async function knownModel(vendorName: string | undefined, model: string): Promise<KnownModel | undefined> {
  const vendor = vendors[vendorName ?? ""];
  if (!vendor) return undefined;
  const loading = loaded.get(vendor) ?? vendor.load();
  loaded.set(vendor, loading);
  const entries = await loading;
  const entry = entries[[model, plainName(model)].find((name) => Object.hasOwn(entries, name)) ?? ""];
  return (
    entry && {
      efforts: effortsOf(entry),
      takesImages: entry.input.includes("image"),
      contextTokens: entry.contextWindow,
      maxOutputTokens: entry.maxTokens,
      priceAt: (inputTokens) => priceOf(entry, inputTokens),
    }
  );
}

/**
 * Without Bedrock's region and version, Claude Code's `[1m]`, or a snapshot's date. Snapshots from before 2025 keep
 * theirs, since some had prices of their own.
 */
export function plainName(model: string): string {
  return model
    .replace(/^(.*[./])?anthropic\.(?=claude)|\[1m\]$/g, "")
    .replace(/(?<=^claude.*)-v\d(:\d)?$/, "")
    .replace(/[-@]20(2[5-9]|[3-9]\d)-?\d\d-?\d\d$/, "");
}

function effortsOf({ reasoning, thinkingLevelMap: names }: Entry): string[] | undefined {
  if (!reasoning) return [];
  if (!names) return undefined;
  return EFFORTS.filter((effort) => {
    const name = names[effort === "none" ? "off" : effort];
    if (name === undefined) return effort !== "xhigh" && effort !== "max";
    // One that goes by another level's name is not a level of its own.
    return name !== null && (name === effort || !EFFORTS.includes(name));
  });
}

/** The catalog writes 0 for a price that does not apply or that it does not know. */
function priceOf({ cost }: Entry, inputTokens: number): Price | undefined {
  const reached = cost.tiers?.filter(({ inputTokensAbove }) => inputTokens > inputTokensAbove) ?? [];
  const [rates = cost] = reached.sort((first, second) => second.inputTokensAbove - first.inputTokensAbove);
  const { input, output, cacheRead, cacheWrite } = rates;
  return input > 0 ? { input, output, cacheRead: cacheRead || input, cacheWrite: cacheWrite || input } : undefined;
}
