import type { PolicyRule } from "@turnwise/tools";
import { type Coverage, FULL_COVERAGE } from "@turnwise/transcript/provider";
import { coverageOf, unenforcedOn } from "../turn/agent/controls.ts";
import type { Runtime } from "./runtime.ts";

/** `app.policy`: the rules, and how far each provider can be held to them. */
export class PolicyView {
  readonly #runtime: Runtime;

  /** @internal */
  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  get rules(): readonly PolicyRule[] {
    return this.#runtime.policy.rules;
  }

  /** While `unenforced` names any rule, a turn on that agent fails at its start, unless it is in `allowUnenforced`. */
  explain(model: string): { coverage: Coverage; unenforced: string[] } {
    const { provider } = this.#runtime.targets.get(model);
    const coverage = structuredClone(provider.kind === "agent" ? coverageOf(provider, this.#runtime) : FULL_COVERAGE);
    return {
      coverage,
      unenforced: provider.kind === "agent" ? unenforcedOn(provider, this.#runtime.policy, this.#runtime) : [],
    };
  }
}
