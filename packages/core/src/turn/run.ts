import type { Tool } from "@turnwise/tools";
import { distinct } from "@turnwise/tools/gate";
import { type JsonObject, type Settings, TurnwiseError, type Usage } from "@turnwise/transcript";
import type { Validation } from "@turnwise/transcript/plugin";
import type { History } from "../log/history.ts";
import { type Progress, progressAfter } from "../log/progress.ts";
import type { Scope } from "../log/scope.ts";
import type { Target } from "../targets.ts";
import type { ActiveTurn } from "./active-turn.ts";
import { beforeStep, pluginTools } from "./hooks.ts";

/** The fixed inputs of a run. A run produces one answer, either for the turn itself or for a worker in it. */
export interface RunSpec {
  turn: ActiveTurn;
  scope: Scope;
  history: History;
  signal: AbortSignal;
  /** The provider to try first, followed by its fallbacks. */
  targets: readonly [Target, ...Target[]];
  /** Messages from this `seq` on belong to this run. Earlier ones are its history. */
  startSeq: number;
  instructions: string | undefined;
  /** Each spawn may narrow the turn's tools, but never widen them. */
  toolFilters: readonly (readonly string[])[];
  extraTools: readonly Tool[];
  /** Whether the run is read-only, whatever else the policy allows. */
  readOnly: boolean;
  settings: Settings;
  /** Set when a plugin chose `toolChoice` for this step. Otherwise a forced call applies only to the first step. */
  choosesForStep?: boolean;
  maxSteps: number;
  /**
   * The step limit for agents. It is set only if the host gave `maxSteps`, since the default applies only to models.
   */
  agentMaxSteps: number | undefined;
  output?: { schema: JsonObject; validate(value: unknown): Promise<Validation> };
  /** The worker's name, if this is a worker's run. Workers do not receive steering messages. */
  worker?: string;
  /** How many spawns deep it is. */
  depth: number;
  /** Budget checks from the agents that spawned this run. A check throws to stop the run. */
  budgets: readonly ((usage: Usage) => void)[];
  /** Whether any of `budgets` is a limit in dollars. */
  limitsCost: boolean;
}

/** A run and its progress so far. Only events that are written to its scope update the progress. */
export type Run = Readonly<RunSpec & { progress: Progress }>;

export function startRun(spec: RunSpec, progress: Progress): Run {
  const run = { ...spec, progress };
  spec.scope.observers.push((event) => {
    run.progress = progressAfter(run.progress, event);
  });
  return run;
}

/** Throws if a budget or a plugin refuses another model call or prompt. */
export async function mayStep({ turn, budgets, limitsCost, signal }: Run, target: Target): Promise<void> {
  await turn.spending.assertMayCall(target, limitsCost);
  for (const check of budgets) check(turn.record.usage);
  await turn.consult(undefined, () => beforeStep(turn.services, target.reference, turn), signal);
}

/** Whether models and agents together have made as many calls as the host allows. */
export function isAtStepLimit({ progress, agentMaxSteps = Infinity }: Run): boolean {
  return progress.steps + progress.agentSteps >= agentMaxSteps;
}

/** The tools to offer now. Plugins are asked each time, since an MCP server's list can change within a turn. */
export async function toolsFor({ turn, toolFilters, extraTools, progress, signal }: Run): Promise<readonly Tool[]> {
  const { registry } = turn.services;
  let tools = await hostTools(turn, signal);
  if (turn.options.tools) {
    const { tools: chosen, missing } = registry.select(turn.options.tools, tools);
    if (missing.length > 0 && progress.steps === 0) {
      throw new TurnwiseError({
        code: "unknown-tool",
        problem: `There is no tool or tool set named ${missing.map((name) => `"${name}"`).join(" or ")}.`,
        remedy: "Add it to the orchestrator's `tools`, or pass the tool itself in `tools`.",
      });
    }
    tools = chosen;
  }
  for (const names of toolFilters) tools = registry.select(names, tools).tools;
  return extraTools.length > 0 ? distinct([...tools, ...extraTools]) : tools;
}

/** The orchestrator's tools, the turn's own, and the plugins'. */
export function hostTools(turn: ActiveTurn, signal = turn.signal): Promise<readonly Tool[]> {
  const { services, port, info } = turn;
  const own = port.given.tools ?? [];
  const tools = own.length > 0 ? distinct([...services.registry.all, ...own]) : services.registry.all;
  return turn.consult(tools, async () => distinct(await pluginTools(services, [...tools], info)), signal);
}
