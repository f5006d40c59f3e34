import { validatorFor } from "@turnwise/tools/gate";
import {
  type CompletionReason,
  errorInfo,
  type JsonObject,
  resultOf,
  type Trail,
  type TurnResult,
  TurnwiseError,
} from "@turnwise/transcript";
import type { Validation } from "@turnwise/transcript/plugin";
import type { SpawnOptions } from "@turnwise/transcript/provider";
import { unfinished } from "../../errors.ts";
import { shortId } from "../../ids.ts";
import { History } from "../../log/history.ts";
import { stateOf } from "../../log/ledger.ts";
import { progressAfter, progressAtStart } from "../../log/progress.ts";
import { listOf } from "../../targets.ts";
import { assertNoSpentWorker, noteSpentWorker, waitsOn } from "../quota-wait.ts";
import { type Run, type RunSpec, startRun } from "../run.ts";
import { earlierWork, restartMessage } from "./restart.ts";

/** How deeply teams may nest. This stops a team that has itself as one of its roles. */
const MAX_DEPTH = 4;

/**
 * Runs a model or an agent on an agent's behalf. A failure is returned as the result, with one exception: a planner's
 * quota error is thrown if the turn can wait for the reset.
 */
export async function spawn(
  parent: Run,
  options: SpawnOptions,
  signal: AbortSignal,
  answer: (run: Run) => Promise<{ reason: CompletionReason; output?: unknown }>,
): Promise<TurnResult> {
  const { worker } = options;
  const activityId = worker && (worker.callId ?? shortId());
  if (worker && activityId && !worker.callId) {
    const task = worker.input.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
    parent.scope.upsert(activityId, {
      kind: "agent",
      name: "delegate",
      title: worker.name,
      status: "running",
      input: { role: worker.name, task },
    });
  }
  const scope = activityId ? parent.scope.child(activityId) : parent.scope;

  let result: TurnResult;
  try {
    signal.throwIfAborted();
    const ending = await answer(runOf(parent, options, scope, signal));
    if (!worker) assertNoSpentWorker(parent);
    result = resultOf({ ...trailOf(parent, scope), status: "completed", ...ending });
  } catch (thrown) {
    const isSpent = waitsOn(parent.turn, thrown);
    if (isSpent && !worker) throw thrown;
    const error = isSpent ? noteSpentWorker(parent, thrown) : thrown;
    if (worker) scope.close(signal.aborted ? "cancelled" : "interrupted");
    result = resultOf({
      ...trailOf(parent, scope),
      ...(signal.aborted ? { status: "cancelled" } : { status: "failed", error: errorInfo(error) }),
    });
  }
  if (!activityId || worker.callId) return result;
  const { status, reason, text, error } = result;
  const isCut = status === "completed" && reason !== "done";
  const output = isCut ? unfinished(worker.name, reason, text) : (error?.message ?? text);
  parent.scope.upsert(activityId, { status: isCut ? "failed" : status, output });
  return result;
}

function runOf(parent: Run, options: SpawnOptions, scope: Run["scope"], signal: AbortSignal): Run {
  const { turn } = parent;
  const { worker, tools, output } = options;
  if (parent.depth >= MAX_DEPTH) {
    throw new TurnwiseError({
      code: "blocked",
      problem: `Workers are nested ${MAX_DEPTH} deep.`,
      remedy: "Check that no team has itself as a role.",
    });
  }
  const targets = turn.services.targets.inOrder(listOf(options.model));
  const names = tools?.filter((tool) => typeof tool === "string");
  const spec: RunSpec = {
    turn,
    scope,
    signal,
    targets,
    history: parent.history,
    startSeq: parent.startSeq,
    instructions: [parent.instructions, options.instructions].filter(Boolean).join("\n\n") || undefined,
    toolFilters: names ? [...parent.toolFilters, names] : parent.toolFilters,
    readOnly: parent.readOnly || options.readOnly === true,
    extraTools: tools?.filter((tool) => typeof tool !== "string") ?? [],
    settings: worker ? { effort: parent.settings.effort, mode: parent.settings.mode } : parent.settings,
    maxSteps: options.maxSteps ?? options.defaultMaxSteps ?? parent.maxSteps,
    agentMaxSteps: options.maxSteps ?? parent.agentMaxSteps,
    output: output
      ? { schema: output, validate: outputValidator(output, options.checkOutput) }
      : worker
        ? undefined
        : parent.output,
    worker: worker ? [parent.worker, worker.name].filter(Boolean).join("/") : parent.worker,
    depth: parent.depth + 1,
    budgets: [parent.budgets, options.beforeStep ?? [], worker ? [] : () => assertNoSpentWorker(parent)].flat(),
    limitsCost: parent.limitsCost || options.limitsCost === true,
  };
  const progress = progressAtStart({ using: targets[0].reference, asked: worker ? "message" : parent.progress.asked });
  if (!worker) return startRun(spec, progress);

  const history = worker.history ? parent.history.fork() : new History();
  scope.observers.push((event, seq) => history.apply(event, seq));
  const startSeq = scope.write({ type: "turn.started", model: listOf(options.model), using: targets[0].reference });
  const earlier = earlierWork(parent, scope.path.at(-1) as string);
  history.addInput(worker.input, earlier[0]?.seq ?? startSeq);
  for (const { event, seq } of earlier) history.apply(event, seq);
  const { steps } = earlier.reduce((before, { event }) => progressAfter(before, event), progress);
  const run = startRun({ ...spec, history, startSeq }, { ...progress, steps });
  if (earlier.length > 0) scope.write(restartMessage(worker.input.filter(({ type }) => type === "text")));
  return run;
}

function outputValidator(
  schema: JsonObject,
  check: SpawnOptions["checkOutput"],
): (value: unknown) => Promise<Validation> {
  const validate = validatorFor(schema);
  return async (value) => {
    const validation = await validate(value);
    const problem = validation.ok ? check?.(value) : undefined;
    return problem ? { ok: false, problem } : validation;
  };
}

function trailOf({ turn }: Run, { path }: Run["scope"]): Trail {
  let trail: Trail = stateOf(turn.record);
  for (const id of path) {
    const entry = trail.entries.findLast((candidate) => candidate.id === id);
    trail = (entry?.type === "activity" && entry.trail) || { entries: [], usage: {} };
  }
  return { entries: trail.entries, usage: trail.usage };
}
