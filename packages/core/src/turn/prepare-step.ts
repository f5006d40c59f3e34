/** The `prepareStep` hook: what plugins change about one step of a turn. */
import { isDeepStrictEqual } from "@turnwise/tools/gate";
import { type Activity, TurnwiseError } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { Plugin, Step, StepChanges } from "@turnwise/transcript/plugin";
import type { Provider } from "@turnwise/transcript/provider";
import { invalidConfig } from "../errors.ts";
import { checkSettings } from "../input.ts";
import type { Target } from "../targets.ts";
import type { Attempt } from "./attempt.ts";
import type { Run } from "./run.ts";

const CHANGES = { model: true, tools: true, settings: true, instructions: true, stop: true } as const;

/**
 * Asks plugins before each step of the turn's own provider. They are not asked for workers' steps: workers inherit what
 * was chosen for their team.
 */
export class StepPreparer {
  readonly #run: Run;
  readonly #plugins: readonly Plugin[];
  /** The number of events that the turn had when plugins were last asked. */
  #mark: number | undefined;
  /** An agent reports its model calls late or not at all, so its steps are counted here. */
  #number = 0;
  #current: StepChanges[] = [];
  /** Changes that plugins asked for in the middle of an agent's prompt. They apply to its next prompt. */
  #ahead: StepChanges[] | undefined;

  constructor(run: Run) {
    this.#run = run;
    this.#plugins = run.depth > 0 ? [] : run.turn.services.plugins.filter((plugin) => plugin.prepareStep);
  }

  /** Whether an agent was stopped only so that it can be prompted again with plugins' changes. */
  get isAhead(): boolean {
    return this.#ahead !== undefined;
  }

  /** The attempt as plugins want it for the next step, or `undefined` if one ends the turn. */
  async next<P extends Provider>(attempt: Attempt<P>): Promise<Attempt<P> | undefined> {
    if (this.#plugins.length === 0) return attempt;
    this.#current = this.#ahead ?? (await this.#ask());
    this.#ahead = undefined;
    if (this.#current.some(({ stop }) => stop)) return undefined;
    if (this.#current.length === 0) return attempt;
    const model = this.#current.findLast((changes) => changes.model !== undefined)?.model;
    const target = model === undefined ? attempt.target : targetFor(attempt, model);
    return attempt.forStep(this.#current.reduce(changed, attempt.run), target);
  }

  /**
   * Asks plugins again once an agent's current calls have all ended. Resolves to their changes if these differ from the
   * ones that the prompt started with.
   */
  async changesSincePrompt(): Promise<StepChanges[] | undefined> {
    if (this.#plugins.length === 0 || this.#activities().length === 0) return undefined;
    const changes = await this.#ask();
    return isDeepStrictEqual(changes, this.#current) ? undefined : changes;
  }

  keepForNext(changes: StepChanges[] | undefined): void {
    this.#ahead = changes;
  }

  async #ask(): Promise<StepChanges[]> {
    const { turn, scope } = this.#run;
    const number = this.#mark === undefined ? scope.step : this.#number + 1;
    const step: Step = { number, activities: this.#activities(), usage: turn.record.usage };
    this.#number = number;
    this.#mark = turn.record.events.length;
    const all: StepChanges[] = [];
    for (const plugin of this.#plugins) {
      const given = await turn.consult(undefined, async () => plugin.prepareStep?.(structuredClone(step), turn.info));
      if (!given) continue;
      checkChanges(plugin.name, given);
      const changes: StepChanges = JSON.parse(JSON.stringify({ ...given, stop: given.stop || undefined }));
      if (Object.keys(changes).length > 0) all.push(changes);
      if (changes.stop) break;
    }
    return all;
  }

  /** The calls since plugins were last asked. After a failover or a restart, those of the last step in the log. */
  #activities(): Activity[] {
    const { turn, scope } = this.#run;
    const from = this.#mark === undefined ? scope.step - 1 : 0;
    const activities = new Map<string, Activity>();
    for (const event of turn.record.events.slice(this.#mark))
      if (event.type === "activity.upsert" && event.step >= from) activities.set(event.activity.id, event.activity);
    return [...activities.values()];
  }
}

function changed(run: Run, { tools, settings, instructions }: StepChanges): Run {
  return {
    ...run,
    get progress() {
      return run.progress;
    },
    toolFilters: tools ? [...run.toolFilters, tools] : run.toolFilters,
    settings: { ...run.settings, ...settings },
    choosesForStep: run.choosesForStep || settings?.toolChoice !== undefined,
    instructions: [run.instructions, instructions].filter(Boolean).join("\n\n") || undefined,
  };
}

function targetFor<P extends Provider>({ run, target: own }: Attempt<P>, reference: string): Target<P> {
  const target = run.turn.services.targets.get(reference);
  const fits = own.provider.kind === "model" ? target.provider.kind === "model" : target.provider === own.provider;
  if (fits) return target as Target<P>;
  throw new TurnwiseError({
    code: "unsupported",
    problem: `\`prepareStep\` cannot move a turn from ${own.reference} to ${reference}: an agent takes whole turns.`,
    remedy: "Choose the agent in the `route` hook.",
  });
}

function checkChanges(plugin: string, changes: StepChanges): void {
  const where = `\`prepareStep\` in the plugin "${plugin}"`;
  checkOptionNames(where, changes, CHANGES);
  const { model = "", instructions = "", tools = [], settings } = changes;
  checkSettings(settings);
  if (Array.isArray(tools) && [model, instructions, ...tools].every((text) => typeof text === "string")) return;
  throw invalidConfig(
    `${where} returned a value of the wrong type.`,
    "Give `model` and `instructions` as strings, and `tools` as a list of names.",
  );
}
