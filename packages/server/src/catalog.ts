import { setTimeout } from "node:timers/promises";
import { answerInTime, isTurnwiseError, messageOf, unlessStalled } from "@turnwise/transcript";
import type { ProviderSummary, SessionConfig } from "@turnwise/transcript/gateway";
import type { ModelInfo, Provider } from "@turnwise/transcript/provider";
import { refusal } from "./http/errors.ts";

const freshMs = 60_000;
/** A provider that took longer than this is not waited for again. Its last answer stands until the next comes. */
const slowMs = 2000;
/** How long a list that does not wait gives the providers, so that those which answer at once are never pending. */
const promptMs = 200;

interface Known {
  until: number;
  summary: Promise<ProviderSummary>;
  last?: ProviderSummary | undefined;
  wasSlow?: boolean | undefined;
}

/** What the providers say of themselves. Asking may start a program, so answers are shared and remembered. */
export class Catalog {
  readonly #providers: readonly Provider[];
  readonly #known = new WeakMap<Provider, Known>();

  constructor(providers: readonly Provider[]) {
    this.#providers = providers;
  }

  provider(id: string): Provider {
    const found = this.#providers.find((provider) => provider.id === id);
    if (found) return found;
    throw refusal("unknown-model", `There is no provider "${id}".`, "GET /api/acp/agents lists them.");
  }

  /** Throws unless each reference names a provider, and an agent among them declares `mode`. */
  check(model: SessionConfig["model"], mode: string | undefined): void {
    const agent = this.#targets(model).find(({ kind }) => kind === "agent");
    if (!agent || mode === undefined || this.hasMode(model, mode)) return;
    throw refusal("invalid-input", `${agent.id} has no mode "${mode}".`, "GET /api/acp/agents lists its modes.");
  }

  /** An agent may have modes that switch its approvals off, so a client gets only those that its adapter declares. */
  hasMode(model: SessionConfig["model"], mode: string | undefined): boolean {
    return this.#targets(model).some(
      (target) => target.kind === "agent" && target.capabilities.modes?.includes(mode ?? ""),
    );
  }

  async find(id: string | undefined): Promise<ProviderSummary | undefined> {
    const found = this.#providers.find((provider) => provider.id === id);
    return found && this.#summary(found);
  }

  #targets(model: SessionConfig["model"]): Provider[] {
    if (model === undefined) return this.#providers.slice(0, 1);
    return [model].flat().map((reference) => this.provider(reference.split("/")[0] ?? ""));
  }

  #summary(provider: Provider, { refresh = false, isListed = false } = {}): Promise<ProviderSummary> {
    let known = this.#known.get(provider);
    if (!known || (!this.#isAsking(provider) && (refresh || Date.now() >= known.until)))
      known = this.#ask(provider, known);
    const { last, wasSlow, summary } = known;
    if (last && wasSlow && !refresh) return Promise.resolve(last);
    if (!isListed || !this.#isAsking(provider)) return summary;
    return unlessStalled(
      provider,
      () => summary,
      (status) => ({ ...unavailable(provider), ...status }),
    );
  }

  #ask(provider: Provider, before: Known | undefined): Known {
    const askedAt = Date.now();
    const entry: Known = { ...before, until: Number.POSITIVE_INFINITY, summary: describe(provider) };
    void entry.summary.then((summary) => {
      entry.until = Date.now() + freshMs;
      entry.last = summary;
      entry.wasSlow = Date.now() - askedAt > slowMs;
    });
    this.#known.set(provider, entry);
    return entry;
  }

  /** An agent that stalls is `pending`, and unavailable. */
  summaries(refresh = false): Promise<ProviderSummary[]> {
    return Promise.all(this.#providers.map((provider) => this.#summary(provider, { refresh, isListed: true })));
  }

  /** What is known now. A provider that is still being asked is `pending`, with its last answer if it has given one. */
  async summariesSoFar(refresh = false): Promise<ProviderSummary[]> {
    await Promise.race([this.summaries(refresh), setTimeout(promptMs, undefined, { ref: false })]);
    return this.#providers.map((provider) => ({
      ...(this.#known.get(provider)?.last ?? unavailable(provider)),
      ...(this.#isAsking(provider) && { pending: true }),
    }));
  }

  #isAsking(provider: Provider): boolean {
    return this.#known.get(provider)?.until === Number.POSITIVE_INFINITY;
  }

  /** Every reference that can be used now. An agent's bare id stands for its default model. */
  async references(): Promise<(ModelInfo & { provider: string })[]> {
    const available = (await this.summaries()).filter((summary) => summary.available);
    return available.flatMap(({ id: provider, name, kind, models }) => [
      ...(kind === "agent" || models.length === 0 ? [{ id: provider, name, provider }] : []),
      ...models.map((model) => ({ ...model, id: `${provider}/${model.id}`, provider })),
    ]);
  }
}

function unavailable(provider: Provider): ProviderSummary {
  const { id, name = id, kind, capabilities } = provider;
  const { tools, images, files } = capabilities;
  return {
    ...{ id, name, kind, available: false, models: [], accepts: { tools, images, files } },
    modes: (provider.kind === "agent" && provider.capabilities.modes) || [],
    hasSessions: provider.kind === "agent" && provider.sessions !== undefined,
  };
}

/** Never rejects: one broken or silent provider must not hide the others. It is `fresh`, since it is kept for a minute. */
async function describe(provider: Provider): Promise<ProviderSummary> {
  const summary = unavailable(provider);
  try {
    Object.assign(summary, await answerInTime(provider, "status", { fresh: true }));
    if (summary.available) summary.models = await answerInTime(provider, "models", { fresh: true });
  } catch (error) {
    summary.detail = messageOf(error);
    if (isTurnwiseError(error, "timeout")) summary.available = false;
  }
  return summary;
}
