/** A turn from its start to its one ending. The steps in between are in `model-loop.ts` and `agents/agent-loop.ts`. */
import { untilAborted, validatorFor } from "@turnwise/tools/gate";
import { type EventBody, errorInfo, isTurnwiseError, resultOf, type TurnState } from "@turnwise/transcript";
import { assembleSections, joinInstructions } from "../context/sections.ts";
import { interrupted } from "../errors.ts";
import { shortId } from "../ids.ts";
import { loadBlobs } from "../log/blobs.ts";
import { stateOf } from "../log/ledger.ts";
import type { Target } from "../targets.ts";
import type { ActiveTurn } from "./active-turn.ts";
import { answer, type Ending } from "./answer.ts";
import { runCalls } from "./calls.ts";
import { afterTurn, route } from "./hooks.ts";
import { type Run, toolsFor } from "./run.ts";

/** Never rejects. Afterwards the turn has ended in the log, or has been set aside to be run again. */
export async function runTurn(turn: ActiveTurn): Promise<void> {
  try {
    await (turn.options.call ? callDirectly(turn, turn.options.call) : converse(turn));
  } catch (thrown) {
    const error = turn.signal.aborted ? turn.signal.reason : thrown;
    const setAside = isTurnwiseError(error, "suspended");
    if (setAside && turn.resumable) turn.finish();
    else if (isTurnwiseError(error, "cancelled")) {
      // A cancel from this process overtakes the inbox, where earlier steering and cancels may wait.
      await turn.driver.catchUp();
      end(turn, "cancelled", (usage) => ({ type: "turn.cancelled", usage }));
    } else
      end(turn, "interrupted", (usage) => ({
        type: "turn.failed",
        error: errorInfo(setAside ? interrupted() : error),
        usage,
      }));
  }
}

async function converse(turn: ActiveTurn): Promise<void> {
  const run = turn.record.started ? await resume(turn) : await start(turn);
  for (;;) {
    const ending = await answer(run);
    // In one tick with this check, so that no steering message slips in unanswered.
    if (ending.reason !== "done" || turn.steering().length === 0) return complete(turn, ending);
  }
}

async function start(turn: ActiveTurn): Promise<Run> {
  const { runtime, info, signal } = turn;
  const { ledger } = turn.driver;
  signal.throwIfAborted();
  info.model = turn.options.model ?? ledger.model ?? runtime.targets.providers.slice(0, 1).map(({ id }) => id);
  await loadInput(turn);

  const byAgent = turn.record.queued.origin === "agent";
  const routed = byAgent
    ? { model: info.model, by: "agent", reason: "The agent began this turn." }
    : await untilAborted(signal, route(runtime, info));
  if (routed) info.model = routed.model;
  const targets = runtime.targets.inOrder(info.model);
  const context = byAgent ? undefined : await untilAborted(signal, assembleSections(runtime, ledger, info));

  const [previous, using] = [ledger.using, targets[0].reference];
  const startSeq = turn.write({
    type: "turn.started",
    model: info.model,
    using,
    ...(routed && { route: { by: routed.by, reason: routed.reason } }),
  });
  if (context) turn.write(context);
  return {
    ...newRun(turn, targets, startSeq),
    ...(previous && previous !== using && { switching: { from: previous } }),
  };
}

/** Takes a turn up where its log ends. A model's half-written step is dropped and asked for again. */
async function resume(turn: ActiveTurn): Promise<Run> {
  const { record, scope, runtime, info } = turn;
  scope.restore(stateOf(record));
  turn.signal.throwIfAborted();
  const using = runtime.targets.get(turn.driver.ledger.using ?? "");
  if (using.provider.kind === "agent") throw interrupted();
  scope.endItems("discard");
  await loadInput(turn);

  // One that was resting when the turn began comes earlier in the list, and has not been tried.
  const failed = record.events.flatMap((event) =>
    event.type === "provider.switched" && event.error ? event.from : [],
  );
  const untried = info.model.filter((reference) => reference !== using.reference && !failed.includes(reference));
  const fallbacks = untried.length > 0 ? runtime.targets.inOrder(untried) : [];
  const run = newRun(turn, [using, ...fallbacks], record.started?.seq ?? 0);
  for (const event of record.events) {
    if (event.type === "input.added")
      Object.assign(run, { finished: undefined, repaired: run.repaired || event.origin === "repair" });
    if (event.type !== "step.completed" || event.aside) continue;
    scope.step = run.steps = event.step + 1;
    run.finished = event.reason === "calls" ? undefined : event.reason;
  }
  const calls = scope.unsettled().filter(({ status }) => status !== "background");
  if (calls.length > 0) await runCalls(run, calls, await toolsFor(run));
  return run;
}

/** `app.tools.execute()`: the same gate, log and recovery, with no model. */
async function callDirectly(turn: ActiveTurn, call: { name: string; input: unknown }): Promise<void> {
  const { scope, record } = turn;
  if (record.started) scope.restore(stateOf(record));
  turn.signal.throwIfAborted();
  if (!record.started) {
    turn.write({ type: "turn.started", model: [] });
    scope.upsert(shortId(), { ...call, kind: turn.runtime.registry.all.find(({ name }) => name === call.name)?.kind });
  }
  const run = newRun(turn, [] as never, 0);
  await runCalls(run, scope.unsettled(), await toolsFor(run));
  complete(turn, { reason: "done" });
}

function newRun(turn: ActiveTurn, targets: [Target, ...Target[]], startSeq: number): Run {
  const { options, scope, signal, sender } = turn;
  const { ledger } = turn.driver;
  return {
    turn,
    scope,
    signal,
    targets,
    startSeq,
    history: ledger.history,
    instructions: joinInstructions(turn.runtime, ledger.instructions, options.instructions),
    toolNames: options.tools,
    extraTools: [],
    settings: options.settings ?? {},
    maxSteps: turn.info.maxSteps,
    output: options.output && {
      schema: options.output,
      validate: sender?.validateOutput ?? validatorFor(options.output),
    },
    depth: 0,
    steps: 0,
  };
}

/** Plugins are promised the bytes of attachments. */
async function loadInput({ runtime, info }: ActiveTurn): Promise<void> {
  if (runtime.plugins.length > 0) info.input = await loadBlobs(runtime.store, info.conversationId, info.input);
}

function complete(turn: ActiveTurn, ending: Ending): void {
  end(turn, "interrupted", (usage) => ({ type: "turn.completed", ...ending, usage }));
}

function end(
  turn: ActiveTurn,
  leftovers: "cancelled" | "interrupted",
  ending: (usage: TurnState["usage"]) => EventBody,
): void {
  turn.requests.withdraw();
  turn.scope.close(leftovers);
  turn.finish(ending(turn.record.usage));
  if (turn.record.started && !turn.options.call) afterTurn(turn, () => resultOf(stateOf(turn.record)));
}
