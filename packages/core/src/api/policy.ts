import type { PolicyRule } from "@turnwise/tools";
import type { Coverage } from "@turnwise/transcript/provider";
import { coverageOf, unenforcedOn } from "../turn/agent/controls.ts";
import { coverageOfModel, unenforcedOnModel } from "../turn/vendor-tools.ts";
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

  /** While `unenforced` names any rule, a turn on that provider fails at its start, unless it is in `allowUnenforced`. */
  explain(model: string): { coverage: Coverage; unenforced: string[] } {
    const { provider } = this.#runtime.targets.get(model);
    const runtime = this.#runtime;
    if (provider.kind === "model")
      return { coverage: coverageOfModel(provider), unenforced: unenforcedOnModel(provider, runtime.policy, runtime) };
    return {
      coverage: structuredClone(coverageOf(provider, runtime)),
      unenforced: unenforcedOn(provider, runtime.policy, runtime),
    };
  }
}
