import { isSettled } from "@turnwise/transcript";
import type { StepChanges } from "@turnwise/transcript/plugin";
import type { AgentEvent } from "@turnwise/transcript/provider";
import type { Scope } from "../../log/scope.ts";
import type { Target } from "../../targets.ts";
import type { StepPreparer } from "../prepare-step.ts";
import { isAtStepLimit, mayStep, type Run } from "../run.ts";

/**
 * Why an agent is stopped: a limit threw `refusal`, or `prepareStep` asked for `changes`. If neither is set, it reached
 * `stopOn` or `maxSteps`.
 */
export interface Halt {
  refusal?: { error: unknown };
  changes?: StepChanges[];
}

/**
 * Enforces the limits that are checked between model calls. An agent does not ask before it calls its model, so they
 * are checked as each call ends. If a limit is reached, the agent is stopped as soon as it tries to continue.
 */
export class StepWatch {
  /** Set once the agent must stop. Nothing more may start. */
  halt: Halt | undefined;
  readonly halted: Promise<undefined>;
  /** Resolves once plugins have been asked about the next step. No action starts before that. */
  prepared: Promise<void> = Promise.resolve();
  readonly #preparer: StepPreparer;
  readonly #run: Run;
  readonly #target: Target;
  #resolve = (): void => {};
  #refusal: Halt["refusal"];
  /** Whether the agent has acted since it last spoke. A step that ends on an action is followed by another. */
  #hasActed = false;
  #callsToCome = 0;
  /** The sub-agents' model calls so far. */
  readonly #nestedSteps = new Map<Scope, number>();

  constructor(run: Run, target: Target, preparer: StepPreparer) {
    this.#preparer = preparer;
    void run.turn.stopOn?.settled.then(() => this.#stop());
    this.#run = run;
    this.#target = target;
    this.halted = new Promise((resolve) => {
      this.#resolve = () => resolve(undefined);
    });
  }

  /**
   * Call this when the agent asks to run an action. `maxSteps` does not stop the actions of the last allowed step, just
   * as it does not for a model.
   */
  asks(): void {
    this.#callsToCome--;
    this.#acts();
  }

  #acts(): void {
    this.#hasActed = true;
    if (this.#refusal) this.#stop();
  }

  /** Call this with each of the agent's events, after it is written. */
  saw(event: AgentEvent, scope: Scope): void {
    if (scope !== this.#run.scope) return;
    if (event.type === "content.delta" || event.type === "reasoning.delta") {
      this.#hasActed = false;
      if (this.#refusal || isAtStepLimit(this.#run)) this.#stop();
    } else if (event.type === "item.completed" && event.text) this.#hasActed = false;
    else if (event.type === "activity.upsert") {
      this.#acts();
      const { status } = event.activity;
      if (status && isSettled({ status })) this.actionEnded();
    }
  }

  actionEnded(): void {
    if (this.halt || this.#callsToCome > 0 || this.#isBusy() || this.#run.turn.stopOn?.isReached) return;
    if (isAtStepLimit(this.#run)) this.#stop();
    else this.prepared = this.prepared.then(() => this.#prepare());
  }

  /** Checks the limits after a model call has been logged in `scope`. Never rejects. */
  async stepEnded(scope: Scope, { afterCalls, calls = 0 }: { afterCalls?: boolean; calls?: number }): Promise<void> {
    const run = this.#run;
    const isNested = scope !== run.scope;
    if (isNested) this.#nestedSteps.set(scope, (this.#nestedSteps.get(scope) ?? 0) + 1);
    const steps = this.#nestedSteps.get(scope) ?? run.progress.steps + run.progress.agentSteps;
    if (!isNested) this.#callsToCome = calls;
    const goesOn = isNested || this.#hasActed || this.#isBusy();
    if (this.#refusal || steps > (run.agentMaxSteps ?? Infinity)) return this.#stop();
    if (!isNested && afterCalls && this.#hasActed) this.actionEnded();
    try {
      await mayStep(run, this.#target);
    } catch (error) {
      this.#refusal = { error };
      if (goesOn) this.#stop();
    }
  }

  async #prepare(): Promise<void> {
    try {
      const changes = this.halt ? undefined : await this.#preparer.changesSincePrompt();
      if (changes) this.#stop(changes);
    } catch (error) {
      this.#refusal ??= { error };
      this.#stop();
    }
  }

  #isBusy(): boolean {
    return this.#run.scope.unsettled().some(({ status }) => status !== "background");
  }

  #stop(changes?: StepChanges[]): void {
    this.halt ??= { refusal: this.#refusal, changes };
    this.#resolve();
  }
}
