import { addUsage, type Usage } from "@turnwise/transcript";
import type { Scope } from "../../log/scope.ts";
import type { Target } from "../../targets.ts";
import type { Run } from "../run.ts";

interface Call {
  usage?: Usage;
  model?: string;
}

/** Prices and logs the model calls that an agent reports during one prompt. */
export class StepUsage {
  /** The tokens of the agent's last model call. Sub-agents' calls do not count, since they have their own contexts. */
  lastTokens: number | undefined;
  readonly #run: Run;
  readonly #target: Target;
  /** What has been logged since the agent last gave its own count. */
  #logged: Usage = {};
  #model: string | undefined;

  constructor(run: Run, target: Target) {
    this.#run = run;
    this.#target = target;
  }

  async write(call: Call & { aside?: boolean }, scope: Scope): Promise<void> {
    const { turn, limitsCost } = this.#run;
    const usage = await this.#priced(call);
    const model = this.#nameOf(call);
    if (scope === this.#run.scope && !call.aside) {
      this.#model = call.model;
      if (usage?.inputTokens) this.lastTokens = usage.inputTokens + (usage.outputTokens ?? 0);
    }
    this.#logged = addUsage(this.#logged, usage);
    const place = call.aside ? { step: scope.step, aside: true } : { step: scope.step++ };
    scope.write({ type: "step.completed", ...place, model, usage });
    const target = { ...this.#target, model: call.model ?? this.#target.model, reference: model };
    await turn.spending.checkPriced(target, usage, limitsCost);
  }

  /**
   * Logs the difference between the agent's own totals and the steps logged so far. A figure is negative if the steps
   * counted too much.
   */
  async correct(totals: Call[]): Promise<void> {
    const { scope } = this.#run;
    let total: Usage = {};
    for (const call of totals) total = addUsage(total, await this.#priced(call));
    const usage: Usage = {};
    for (const key of Object.keys(total) as (keyof Usage)[]) {
      const difference = (total[key] ?? 0) - (this.#logged[key] ?? 0);
      if (Math.abs(difference) > 1e-12) usage[key] = difference;
    }
    this.#logged = {};
    if (Object.keys(usage).length === 0) return;
    const model = this.#nameOf({ model: this.#model ?? totals[0]?.model });
    scope.write({ type: "step.completed", step: scope.step, aside: true, model, usage });
  }

  #nameOf({ model }: Call): string {
    return this.#run.turn.mask.value(model ?? this.#target.reference);
  }

  async #priced({ usage, model }: Call): Promise<Usage | undefined> {
    const { provider, model: asked } = this.#target;
    if (!usage || provider.kind !== "agent" || !provider.costOf) return usage && { ...usage };
    const { costUsd: _reported, ...tokens } = usage;
    const costUsd = await provider.costOf(usage, [model ?? [], asked ?? []].flat());
    return costUsd === undefined ? tokens : { ...tokens, costUsd };
  }
}
