import { TurnwiseError } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";

/** US dollars per million tokens. Cache reads and writes default to the price of input. */
export interface Price {
  input: number;
  output: number;
  cacheRead?: number | undefined;
  cacheWrite?: number | undefined;
}

/** A price that is no number would make every cost `NaN`, which passes no limit. */
export function checkPrices(prices: Record<string, Price> | false | undefined): void {
  for (const [model, price] of Object.entries(prices || {})) {
    const where = `The price of ${JSON.stringify(model)}`;
    checkOptionNames(where, price, { input: true, output: true, cacheRead: true, cacheWrite: true });
    const figures = [price?.input, price?.output, price?.cacheRead ?? 0, price?.cacheWrite ?? 0];
    if (figures.every((figure) => Number.isFinite(figure) && figure >= 0)) continue;
    const remedy = "Give `input` and `output` as numbers, in dollars per million tokens.";
    throw new TurnwiseError({ code: "invalid-config", problem: `${where} is malformed.`, remedy });
  }
}

const PRIVATE_ADDRESS = /^((127|10)\.\d+|192\.168|172\.(1[6-9]|2\d|3[01]))\.\d+\.\d+$|^0\.0\.0\.0$|^\[(::1\]|f[cd]..:)/;
const PRIVATE_NAME = /^[^.[]+$|\.(localhost|local|internal|lan)$/;

/** Whether a server is on this machine or its private network, where a model with no price is taken to be free. */
export function isLocal({ hostname }: URL): boolean {
  return PRIVATE_ADDRESS.test(hostname) || PRIVATE_NAME.test(hostname);
}
