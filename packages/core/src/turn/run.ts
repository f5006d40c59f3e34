import type { Tool } from "@turnwise/tools";
import { distinct, untilAborted } from "@turnwise/tools/gate";
import {
  type ErrorInfo,
  type FinishReason,
  type JsonObject,
  type Settings,
  TurnwiseError,
  type Usage,
} from "@turnwise/transcript";
import type { Validation } from "@turnwise/transcript/plugin";
import type { History } from "../log/history.ts";
import type { Scope } from "../log/scope.ts";
import type { Target } from "../targets.ts";
import type { ActiveTurn } from "./active-turn.ts";
import { beforeStep, pluginTools } from "./hooks.ts";

/** One answer in the making: a turn's own, or that of a worker in it. */
export interface Run {
  turn: ActiveTurn;
  scope: Scope;
  history: History;
  signal: AbortSignal;
  /** The one at work, then those to fall back to. */
  targets: [Target, ...Target[]];
  /** Messages from here on are this run's own. */
  startSeq: number;
  instructions: string | undefined;
  /** Names to pick from the tools on offer, or all of them. */
  toolNames: readonly string[] | undefined;
  /** Each spawn may narrow the tools further, but never widen them. */
  toolFilters?: readonly (readonly string[])[];
  extraTools: readonly Tool[];
  /** Its writes and commands are denied, whatever the policy says. */
  readOnly?: boolean;
  settings: Settings;
  maxSteps: number;
  output?: { schema: JsonObject; validate(value: unknown): Promise<Validation> };
  /** The name of the worker, which takes no steering. */
  worker?: string;
  /** How many spawns deep it is. */
  depth: number;
  /** The budgets of the agents that spawned it. Each throws to stop it. */
  budgets?: readonly ((usage: Usage) => void)[];

  steps: number;
  /** Set once a model has answered without calls, until something is added for it to answer. */
  finished?: FinishReason;
  repaired?: boolean;
  /** Whether the next prompt is the request for that repair. */
  repairing?: boolean;
  /** Set once an agent has answered a prompt, so that a further one is a steering message or a repair. */
  prompted?: boolean;
  /** A change of provider that is not yet in the log. */
  switching?: { from: string; error?: ErrorInfo };
}

/** Throws if a budget or a plugin refuses another model call or prompt. */
export async function mayStep({ turn, budgets = [], signal }: Run, reference: string): Promise<void> {
  for (const check of budgets) check(turn.record.usage);
  await beforeStep(turn.runtime, reference, turn.info, signal);
}

/** The tools to offer now. Plugins are asked each time, since an MCP server's list can change within a turn. */
export async function toolsFor({
  turn,
  toolNames,
  toolFilters = [],
  extraTools,
  steps,
  signal,
}: Run): Promise<readonly Tool[]> {
  const { runtime, info, sender } = turn;
  let tools = runtime.registry.all;
  if (sender?.tools.length) tools = distinct([...tools, ...sender.tools]);
  if (runtime.plugins.length > 0) tools = distinct(await untilAborted(signal, pluginTools(runtime, [...tools], info)));
  if (toolNames) {
    const { tools: chosen, missing } = runtime.registry.select(toolNames, tools);
    if (missing.length > 0 && steps === 0) {
      throw new TurnwiseError({
        code: "unknown-tool",
        problem: `There is no tool or tool set named ${missing.map((name) => `"${name}"`).join(" or ")}.`,
        remedy: "Add it to the orchestrator's `tools`, or pass the tool itself in `tools`.",
      });
    }
    tools = chosen;
  }
  for (const names of toolFilters) tools = runtime.registry.select(names, tools).tools;
  return extraTools.length > 0 ? distinct([...tools, ...extraTools]) : tools;
}
