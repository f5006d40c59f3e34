import { untilAborted } from "@turnwise/tools/gate";
import type { CompletionReason } from "@turnwise/transcript";
import type { AgentProvider, ModelProvider } from "@turnwise/transcript/provider";
import { checkOutput, invalidOutput, repairRequest } from "../context/output.ts";
import type { Target } from "../targets.ts";
import { Attempt, type Handover } from "./attempt.ts";
import { runModel } from "./model-loop.ts";
import type { Run } from "./run.ts";

/** Runs until there is an answer, in the shape that was asked for. */
export async function answer(run: Run): Promise<{ reason: CompletionReason; output?: unknown }> {
  for (;;) {
    const reason = await tryEachProvider(run);
    if (reason !== "done" || !run.output) return { reason };

    const last = run.history.read().messages.at(-1);
    const [text, { validate }] = [last?.role === "assistant" ? run.history.lastSaid : "", run.output];
    // A schema's refinements are host code, so they run under `hold` as tools do.
    const checking = run.turn.hold(() => checkOutput(text, validate));
    const checked = await untilAborted(run.signal, checking);
    if (checked.ok) return { reason, output: checked.value };
    if (run.progress.repaired) throw invalidOutput(checked.problem);
    run.scope.write({ type: "input.added", origin: "repair", input: repairRequest(checked.problem) });
  }
}

/**
 * Tries the providers in order until one answers. A fallback continues from the log, so it sees earlier calls with
 * their results, and they are not run again.
 */
async function tryEachProvider(run: Run): Promise<CompletionReason> {
  const { targets } = run;
  const { using, previous } = run.progress;
  let handover: Handover | undefined = previous === undefined ? undefined : { from: previous };
  for (let index = targets.findIndex(({ reference }) => reference === using); ; index++) {
    const attempt: Attempt = new Attempt(run, targets[index] as Target, {
      hasFallback: index < targets.length - 1,
      handover,
    });
    try {
      attempt.assertNotSpent();
      const reason = await runProvider(attempt);
      run.turn.services.targets.rests.answered(attempt.target);
      return reason;
    } catch (error) {
      handover = attempt.failOver(error);
    }
  }
}

async function runProvider(attempt: Attempt): Promise<CompletionReason> {
  const { run, target } = attempt;
  const isModel = target.provider.kind === "model";
  if (run.depth === 0) run.turn.resumable = isModel;
  const { files } = run.turn;
  if (files && target.provider.kind === "agent") await files.beforeAgent(target.provider.coverage);
  if (isModel) return runModel(attempt as Attempt<ModelProvider>);
  const [{ runAgent }, { spawn }] = await Promise.all([import("./agent-loop.ts"), import("./agent/spawn.ts")]);
  return runAgent(attempt as Attempt<AgentProvider>, (options, signal, parent) =>
    spawn(parent, options, signal, answer),
  );
}
