import type { PriceCalculation, PriceOptions } from "@pydantic/genai-prices";
import type { Usage } from "@turnwise/transcript";
import type { StepResult } from "@turnwise/transcript/provider";
import type { Emit } from "./answer.ts";
import { type KnownModel, knownModel, plainName, vendorAt } from "./catalog.ts";
import type { HttpModelOptions, Price } from "./options.ts";

/** Whose model this is, or nothing if no list can have it. */
export type Listing = (model: string) => PriceOptions | undefined;

/** For a vendor's own models, also when a gateway stands in between. */
export function listedBy(providerId: string, names: RegExp): Listing {
  return (model) => (names.test(plainName(model)) ? { providerId } : undefined);
}

/** For a service that is known by its address. */
export function listedAt(url: URL): Listing {
  const isPublic = url.protocol === "https:" && /\.[a-z]+$/.test(url.hostname);
  return () => (isPublic ? { providerApiUrl: url.href } : undefined);
}

interface StepFacts {
  /** Is told, once for each model, that a vendor's model has no known price. */
  emit?: Emit;
  /** How many of the cache writes are kept for an hour, which Anthropic bills at twice the price of input. */
  hourCacheTokens?: number | undefined;
}

/** A reply as far as it has been read. */
interface Reply extends Pick<StepFacts, "hourCacheTokens"> {
  readonly usage: Usage | undefined;
  end(): StepResult;
}

/**
 * What a model costs and how much it holds, from the host's word or else from the catalog. That lists current chat
 * models. Embedding models and older ones are looked up in `@pydantic/genai-prices`, which is a megabyte of code.
 */
export class Prices {
  readonly #options: HttpModelOptions;
  readonly #listing: Listing;
  readonly #unpriced = new Set<string>();

  constructor(options: HttpModelOptions, listing: Listing = () => undefined) {
    this.#options = options;
    this.#listing = listing;
  }

  /** Ends a step once it has been read, with its cost. If it fails, what the vendor has counted so far is reported. */
  async charge(model: string, reply: Reply, reading: Promise<unknown>, emit: Emit): Promise<StepResult> {
    const priced = (result: StepResult): Promise<StepResult> =>
      this.add(model, result, { emit, hourCacheTokens: reply.hourCacheTokens });
    try {
      await reading;
      return await priced(reply.end());
    } catch (error) {
      const { usage } = await priced({ usage: reply.usage });
      if (usage) emit({ type: "usage.discarded", usage });
      throw error;
    }
  }

  /** Adds `costUsd` where it is known. The host's price wins, then what the service billed, then the lists. */
  async add<Result extends { usage?: Usage }>(model: string, result: Result, step: StepFacts = {}): Promise<Result> {
    const { prices } = this.#options;
    if (!result.usage) return result;
    const { costUsd: billed, ...usage } = result.usage;
    if (prices === false || usage.inputTokens === undefined) return { ...result, usage };
    let price = prices && Object.hasOwn(prices, model) ? prices[model] : undefined;
    if (billed === undefined) price ??= (await this.#known(model))?.priceAt(usage.inputTokens);
    const costUsd = price
      ? costOf(usage, price, step.hourCacheTokens)
      : (billed ?? (await this.#lookUp(model, usage))?.total_price);
    if (costUsd === undefined && step.emit) this.#reportUnpriced(model, step.emit);
    return costUsd === undefined ? result : { ...result, usage: { ...usage, costUsd } };
  }

  /** Whether `add` would find a price for this model, if the service bills nothing itself. */
  async pricing(model: string): Promise<"priced" | "unpriced"> {
    const { usage } = await this.add<{ usage: Usage }>(model, { usage: { inputTokens: 1, outputTokens: 1 } });
    return usage.costUsd === undefined ? "unpriced" : "priced";
  }

  async contextTokens(model: string | undefined): Promise<number | undefined> {
    if (this.#options.contextTokens || !model) return this.#options.contextTokens;
    return (await this.#known(model))?.contextTokens ?? (await this.#lookUp(model, {}))?.model.context_window;
  }

  async #known(model: string): Promise<KnownModel | undefined> {
    const { providerId, providerApiUrl: url } = this.#listing(model) ?? {};
    return knownModel(url ? vendorAt(new URL(url)) : providerId, model);
  }

  #reportUnpriced(model: string, emit: Emit): void {
    if (!this.#listing(model)?.providerId || this.#unpriced.has(model)) return;
    this.#unpriced.add(model);
    const message = `No price is known for ${model}, so \`costUsd\` leaves it out. Give one in the provider's \`prices\`, and its window in \`contextTokens\`.`;
    emit({ type: "notice", code: "model-unlisted", level: "info", message });
  }

  async #lookUp(model: string, usage: Usage): Promise<PriceCalculation | undefined> {
    const listing = this.#listing(model);
    if (!listing) return undefined;
    const { calcPrice } = await import("@pydantic/genai-prices");
    const tokens = {
      input_tokens: usage.inputTokens,
      output_tokens: usage.outputTokens,
      cache_read_tokens: usage.cacheReadTokens,
      cache_write_tokens: usage.cacheWriteTokens,
    };
    try {
      return calcPrice(tokens, model, listing) ?? calcPrice(tokens, plainName(model), listing) ?? undefined;
    } catch {
      // It refuses figures that do not add up. The answer is still good, and its cost is unknown.
      return undefined;
    }
  }
}

function costOf(usage: Usage, price: Price, hourCacheTokens = 0): number {
  const { input, output, cacheRead = input, cacheWrite = input } = price;
  const { inputTokens = 0, outputTokens = 0, cacheReadTokens = 0, cacheWriteTokens = 0 } = usage;
  const fresh = Math.max(0, inputTokens - cacheReadTokens - cacheWriteTokens);
  const written = (cacheWriteTokens - hourCacheTokens) * cacheWrite + hourCacheTokens * 2 * input;
  return (fresh * input + cacheReadTokens * cacheRead + written + outputTokens * output) / 1e6;
}
