import type { PriceCalculation, PriceOptions } from "@pydantic/genai-prices";
import type { Usage } from "@turnwise/transcript";
import type { HttpModelOptions, Price } from "./options.ts";

/** Where in the price table a model is, or nothing if it cannot be there: the table is a megabyte of code. */
export type Listing = (model: string) => PriceOptions | undefined;

/** For a vendor's own models, also when a gateway stands in between. */
export function listedBy(providerId: string, names: RegExp): Listing {
  return (model) => (names.test(model) ? { providerId } : undefined);
}

/** For a service that is known by its address. */
export function listedAt(url: URL): Listing {
  const isPublic = url.protocol === "https:" && /\.[a-z]+$/.test(url.hostname);
  return () => (isPublic ? { providerApiUrl: url.href } : undefined);
}

/** What a model costs and how much it holds, from the host's word or else from the table that ships with us. */
export class Prices {
  readonly #options: HttpModelOptions;
  readonly #listing: Listing;

  constructor(options: HttpModelOptions, listing: Listing = () => undefined) {
    this.#options = options;
    this.#listing = listing;
  }

  /** Adds `costUsd` where it is known. The host's price wins, then what the service billed, then the table. */
  async add<Result extends { usage?: Usage }>(model: string, result: Result): Promise<Result> {
    const { prices } = this.#options;
    if (!result.usage) return result;
    const { costUsd: billed, ...usage } = result.usage;
    if (prices === false || usage.inputTokens === undefined) return { ...result, usage };
    const price = prices && Object.hasOwn(prices, model) ? prices[model] : undefined;
    const costUsd = price ? costOf(usage, price) : (billed ?? (await this.#lookUp(model, usage))?.total_price);
    return costUsd === undefined ? result : { ...result, usage: { ...usage, costUsd } };
  }

  async contextTokens(model: string | undefined): Promise<number | undefined> {
    if (this.#options.contextTokens || !model) return this.#options.contextTokens;
    return (await this.#lookUp(model, {}))?.model.context_window;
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
      return calcPrice(tokens, model, listing) ?? undefined;
    } catch {
      // It refuses figures that do not add up. The answer is still good, and its cost is unknown.
      return undefined;
    }
  }
}

function costOf(usage: Usage, { input, output, cacheRead = input, cacheWrite = input }: Price): number {
  const { inputTokens = 0, outputTokens = 0, cacheReadTokens = 0, cacheWriteTokens = 0 } = usage;
  const fresh = Math.max(0, inputTokens - cacheReadTokens - cacheWriteTokens);
  return (fresh * input + cacheReadTokens * cacheRead + cacheWriteTokens * cacheWrite + outputTokens * output) / 1e6;
}
