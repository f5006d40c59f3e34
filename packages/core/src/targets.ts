import { type ErrorCode, isTurnwiseError, TurnwiseError } from "@turnwise/transcript";
import type { Provider } from "@turnwise/transcript/provider";
import { invalidConfig } from "./errors.ts";
import type { Rests } from "./rests.ts";

/** A model reference, looked up. */
export interface Target<P extends Provider = Provider> {
  reference: string;
  provider: P;
  model: string | undefined;
}

/** Failures that say nothing about the request, so that another provider may do better. */
const OUT_OF_REACH: ReadonlySet<ErrorCode> = new Set([
  "not-signed-in",
  "quota-exceeded",
  "rate-limited",
  "overloaded",
  "server-error",
  "unreachable",
  "timeout",
  "stream-cut",
  "cli-not-found",
  "cli-crashed",
]);

/** The providers, and which references have failed lately. */
export class Targets {
  readonly providers: readonly Provider[];
  readonly rests: Rests;

  constructor(providers: readonly Provider[], rests: Rests) {
    if (!Array.isArray(providers))
      throw invalidConfig("`providers` is not a list.", "Pass providers: [codex()], or the like.");
    for (const [index, provider] of providers.entries()) {
      if (provider?.kind !== "model" && provider?.kind !== "agent") {
        throw invalidConfig(`providers[${index}] is not a provider.`, "Call its factory, as in codex().");
      }
      if (!provider.id || provider.id.includes("/") || providers.findIndex(({ id }) => id === provider.id) !== index) {
        throw invalidConfig(
          `The provider id "${provider.id}" is empty, repeated or has a slash.`,
          "Give it another `id`.",
        );
      }
    }
    this.providers = [...providers];
    this.rests = rests;
  }

  find(reference: string): Target | undefined {
    const slash = reference.indexOf("/");
    const id = slash < 0 ? reference : reference.slice(0, slash);
    const provider = this.providers.find((candidate) => candidate.id === id);
    return provider && { reference, provider, model: reference.slice(id.length + 1) || undefined };
  }

  get(reference: string): Target {
    const target = this.find(reference);
    if (target) return target;
    const ids = this.providers.map(({ id }) => id).join(", ");
    throw new TurnwiseError({
      code: "unknown-model",
      problem: `No provider serves the model reference ${JSON.stringify(reference)}.`,
      remedy: ids ? `Write "provider" or "provider/model", with one of: ${ids}.` : "Add one to `providers`.",
    });
  }

  /** Looks each up, and moves those that are resting to the end. */
  inOrder(references: readonly string[]): [Target, ...Target[]] {
    const resting = (target: Target): number => Number(this.rests.isResting(target));
    const [first = this.get(""), ...rest] = references
      .map((reference) => this.get(reference))
      .sort((a, b) => resting(a) - resting(b));
    return [first, ...rest];
  }

  /** Rests the target if the error shows it to be out of reach, and says whether it does. */
  rest(target: Target, error: unknown): boolean {
    if (!isTurnwiseError(error) || !isOutOfReach(error.code)) return false;
    this.rests.failed(target, error);
    return true;
  }
}

export function listOf(reference: string | readonly string[]): string[] {
  return typeof reference === "string" ? [reference] : [...reference];
}

export function isOutOfReach(code: ErrorCode): boolean {
  return OUT_OF_REACH.has(code);
}
