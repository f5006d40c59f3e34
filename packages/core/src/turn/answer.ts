import { type CompletionReason, errorInfo } from "@turnwise/transcript";
import { checkOutput, invalidOutput, repairRequest } from "../context/output.ts";
import type { Target } from "../targets.ts";
import { runAgent } from "./agent-loop.ts";
import { runModel } from "./model-loop.ts";
import type { Run } from "./run.ts";

export interface Ending {
  reason: CompletionReason;
  output?: unknown;
}

/** Runs until there is an answer, in the shape that was asked for. */
export async function answer(run: Run): Promise<Ending> {
  for (;;) {
    const reason = await runWithFailover(run);
    if (reason !== "done" || !run.output) return { reason };

    const last = run.history.read().messages.at(-1);
    const checked = await checkOutput(last?.role === "assistant" ? last.text : "", run.output.validate);
    if (checked.ok) return { reason, output: checked.value };
    if (run.repaired) throw invalidOutput(checked.problem);
    run.scope.write({ type: "input.added", origin: "repair", input: repairRequest(checked.problem) });
    Object.assign(run, { repaired: true, repairing: true, finished: undefined });
  }
}

/** The next provider goes on from the log, so what already ran reaches it as calls with results and is not repeated. */
async function runWithFailover(run: Run): Promise<CompletionReason> {
  for (;;) {
    const [target, next, ...rest] = run.targets;
    try {
      return await runTarget(run, target);
    } catch (error) {
      run.signal.throwIfAborted();
      if (!run.turn.runtime.targets.rest(target, error) || !next) throw error;
      run.scope.endItems("discard");
      run.scope.close("interrupted");
      // It failed before its own turn at the work was logged.
      if (run.switching?.error) {
        const nothing = { carried: 0, summarized: 0, dropped: 0 };
        run.scope.write({ type: "provider.switched", ...run.switching, to: target.reference, ...nothing });
      }
      run.targets = [next, ...rest];
      run.switching = { from: target.reference, error: errorInfo(error) };
    }
  }
}

function runTarget(run: Run, { provider, ...named }: Target): Promise<CompletionReason> {
  if (run.depth === 0) run.turn.resumable = provider.kind === "model";
  return provider.kind === "model" ? runModel(run, { ...named, provider }) : runAgent(run, { ...named, provider });
}
