import type { PolicyRule } from "@turnwise/tools";
import type { Coverage } from "@turnwise/transcript/provider";
import { unenforcedOn } from "../turn/agent/controls.ts";
import type { Runtime } from "./runtime.ts";

/** A model acts only through the host's tools, and every call of those passes the gate. */
export const FULL_COVERAGE: Coverage = {
  read: { level: "enforced" },
  write: { level: "enforced" },
  command: { level: "enforced" },
  network: { level: "enforced" },
  tool: { level: "enforced" },
};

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
    const coverage = structuredClone(provider.kind === "agent" ? provider.coverage : FULL_COVERAGE);
    return {
      coverage,
      unenforced: provider.kind === "agent" ? unenforcedOn(provider, this.#runtime.policy, this.#runtime.plugins) : [],
    };
  }
}
