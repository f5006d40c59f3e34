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

/** What one answer is asked to be: a turn's own, or that of a worker in it. It never changes. */
export interface RunSpec {
  turn: ActiveTurn;
  scope: Scope;
  history: History;
  signal: AbortSignal;
  /** The one that goes first, then those to fall back to. */
  targets: readonly [Target, ...Target[]];
  /** Messages from here on are this run's own. */
  startSeq: number;
  instructions: string | undefined;
  /** Each spawn may narrow the turn's tools, but never widen them. */
  toolFilters: readonly (readonly string[])[];
  extraTools: readonly Tool[];
  /** It may only look, whatever else the policy allows. */
  readOnly: boolean;
  settings: Settings;
  /** Set when `toolChoice` was chosen for this very step, and so holds past the first. */
  choosesForStep?: boolean;
  maxSteps: number;
  /** `maxSteps` if the host gave it. The default is for models only. */
  agentMaxSteps: number | undefined;
  output?: { schema: JsonObject; validate(value: unknown): Promise<Validation> };
  /** The name of the worker, which takes no steering. */
  worker?: string;
  /** How many spawns deep it is. */
  depth: number;
  /** The budgets of the agents that spawned it. Each throws to stop it. */
  budgets: readonly ((usage: Usage) => void)[];
  /** Whether one of those is in dollars. */
  limitsCost: boolean;
}

/** One answer in the making. Only the events written to its scope move its progress. */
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
