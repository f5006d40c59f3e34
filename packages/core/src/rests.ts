import { isTurnwiseError, type TurnwiseError } from "@turnwise/transcript";
import { BoundedCache } from "@turnwise/transcript/cache";
import type { Provider } from "@turnwise/transcript/provider";
import type { Store } from "@turnwise/transcript/store";

const REST_MS = 60_000;
const MAX_RESTING = 1000;
const FAILED_BYTES = 2 ** 20;
/** The hidden conversation whose metadata has the reset times. */
const RECORD_ID = "turnwise:limits";

type Resting = { reference: string; provider: Provider };
type Resets = Record<string, number>;

/**
 * Which providers have failed lately. A passing failure is remembered in this process. A spent limit is kept in the
 * store until it resets, for every process. That only saves a call, so a store's failure here fails no turn.
 */
export class Rests {
  readonly #store: Store;
  readonly #failedUntil = new BoundedCache<number>(FAILED_BYTES);
  /** By `keyOf`. */
  #resets: Resets = {};
  #saving: Promise<void> = Promise.resolve();

  constructor(store: Store) {
    this.#store = store;
  }

  /** Learns what other processes have stored. */
  async refresh(): Promise<void> {
    await this.#saving;
    const stored = await this.#store.get(RECORD_ID).catch(() => undefined);
    if (stored) this.#resets = { ...stored.metadata } as Resets;
  }

  /** Resolves once the store has what this process has learned. */
  saved(): Promise<void> {
    return this.#saving;
  }

  isResting(target: Resting): boolean {
    const times = [this.#failedUntil.get(target.reference), ...keysOf(target).map((key) => this.#resets[key])];
    return times.some((until = 0) => until > Date.now());
  }

  /** When an agent's subscription resets, if it is known to be spent. */
  spentUntil(target: Resting): number | undefined {
    const until = this.#resets[keysOf(target)[0]] ?? 0;
    return until > Date.now() ? until : undefined;
  }

  failed(target: Resting, error: TurnwiseError): void {
    const { code, retryAfterMs } = error;
    const until = Date.now() + (retryAfterMs ?? REST_MS);
    const isLasting = code === "quota-exceeded" || (code === "rate-limited" && Number(retryAfterMs) > REST_MS);
    this.#failedUntil.set(target.reference, until);
    if (!isLasting || retryAfterMs === undefined) return;
    const [account, model] = keysOf(target);
    this.#change({ [code === "quota-exceeded" && target.provider.kind === "agent" ? account : model]: until });
  }

  /** One that answers is no longer spent, as after a top-up. */
  answered(target: Resting): void {
    const spent = keysOf(target).filter((key) => (this.#resets[key] ?? 0) > Date.now());
    if (spent.length === 0) return;
    this.#failedUntil.delete(target.reference);
    this.#change(Object.fromEntries(spent.map((key) => [key, 0])));
  }

  #change(changes: Resets): void {
    Object.assign(this.#resets, changes);
    this.#saving = this.#saving.then(() => this.#save(changes)).catch(() => {});
  }

  async #save(changes: Resets): Promise<void> {
    const { metadata: before = {} } = (await this.#store.create({ id: RECORD_ID, hidden: true })).conversation;
    const current = Object.entries({ ...before, ...changes }).filter(([, until]) => Number(until) > Date.now());
    try {
      await this.#store.update(RECORD_ID, { metadata: Object.fromEntries(current.slice(-MAX_RESTING)) }, before);
    } catch (error) {
      if (isTurnwiseError(error, "conflict")) await this.#save(changes);
    }
  }
}

function keysOf({ provider, reference }: Resting): [account: string, model: string] {
  return [`account:${provider.id}`, `model:${reference}`];
}
