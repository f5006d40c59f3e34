/** A turn from its start to its one ending. The steps in between are in `answer.ts`. */
import { validatorFor } from "@turnwise/tools/gate";
import { type EventBody, errorInfo, isTurnwiseError, type TurnwiseEvent } from "@turnwise/transcript";
import { joinInstructions, sectionsAdded } from "../context/sections.ts";
import { causeOfCancel } from "../errors.ts";
import { shortId } from "../ids.ts";
import { loadBlobs } from "../log/blobs.ts";
import { awaitsExpansion, stateOf } from "../log/ledger.ts";
import { type Progress, progressAfter, progressAtStart } from "../log/progress.ts";
import type { ActiveTurn } from "./active-turn.ts";
import { estimateLostCalls } from "./agent/lost-calls.ts";
import { abandon, closeDeadWork, reachedCheck, restart } from "./agent/restart.ts";
import { answer } from "./answer.ts";
import { runCalls } from "./calls.ts";
import { assertGiven } from "./given.ts";
import { route, sectionsFor } from "./hooks.ts";
import { runCheck, runSetup } from "./host-commands.ts";
import { waitForQuota } from "./quota-wait.ts";
import { hostTools, type Run, startRun, toolsFor } from "./run.ts";

/** Runs a turn. Never rejects. Afterwards the turn has either ended in the log, or is suspended and can be resumed. */
export async function runTurn(turn: ActiveTurn): Promise<void> {
  const { record, options, scope, signal } = turn;
  try {
    if (record.started) scope.restore(stateOf(record));
    if (record.started && turn.port.ledger.folder.setup === undefined) turn.trackFiles();
    turn.spending.startClock();
    signal.throwIfAborted();
    if (turn.port.wasCutOff && !turn.port.goesOn) abandon(turn);
    // Do this before the first `await`, so that stale requests are already closed when `recover()` resolves.
    if (turn.port.wasCutOff) closeDeadWork(turn, { keepApprovals: true });
    assertGiven(options, turn.port.given);
    if (turn.port.wasCutOff) await estimateLostCalls(turn);
    if (record.queued.origin === "compact") await compact(turn);
    else await (options.call ? callDirectly(turn, options.call) : converse(turn));
  } catch (thrown) {
    const error = signal.aborted ? signal.reason : thrown;
    await turn.files?.settle();
    // A failure to estimate must not change how the turn ends.
    if (turn.port.wasCutOff) await estimateLostCalls(turn).catch(() => {});
    if (waitForQuota(turn, error)) return;
    if (isTurnwiseError(error, "suspended")) return turn.finish();
    // A cancel from this process stops the turn directly. Read the inbox before ending the turn, since steering
    // messages and cancels that were sent earlier may still be there.
    if (isTurnwiseError(error, "cancelled")) await turn.port.catchUp();
    if (isTurnwiseError(error, "cancelled"))
      end(turn, { type: "turn.cancelled", usage: record.usage, ...causeOfCancel(errorInfo(error)) });
    else
      end(turn, {
        type: "turn.failed",
        error: turn.mask.value(errorInfo(error)),
        usage: record.usage,
      });
  }
}

async function converse(turn: ActiveTurn): Promise<void> {
  const { services, info, record, port } = turn;
  // Plugins get attachments with their bytes, so load those from the store.
  if (services.plugins.length > 0) info.input = await loadBlobs(services.store, info.conversationId, info.input);
  const { setup } = port.ledger.folder;
  await learnOfSpentProviders(turn);
  const afterWait = record.started && record.waitsUntil !== undefined ? goOnAfterWait(turn, record.started) : undefined;
  const fresh = record.started ? undefined : await start(turn);
  if (setup !== undefined) await runSetup(turn, setup);
  if (!turn.files) turn.trackFiles();
  if (awaitsExpansion(record)) await (await import("./expand.ts")).expandInput(turn);
  const run = fresh ?? afterWait ?? (await resume(turn));
  if (fresh && record.decided) await runCalls(run, turn.scope.unsettled(), await toolsFor(run));
  for (;;) {
    const ending = await answer(run);
    // The last model call may have gone over the budget, which stops the turn.
    turn.signal.throwIfAborted();
    const isDone = ending.reason === "done";
    const check =
      isDone && turn.options.check && port.steering().length === 0
        ? await runCheck(run, turn.options.check)
        : undefined;
    if (turn.files) await turn.files.settle().then(() => turn.signal.throwIfAborted());
    // There must be no `await` between this check and `end`, or a steering message could arrive and go unanswered.
    if (isDone && (check === "again" || port.steering().length > 0)) continue;
    return end(turn, {
      type: "turn.completed",
      ...ending,
      usage: record.usage,
      ...(typeof check === "object" && { check }),
    });
  }
}

async function start(turn: ActiveTurn): Promise<Run> {
  const { services, info, record } = turn;
  const { ledger } = turn.port;
  const { origin } = record.queued;
  info.model = modelOf(turn);

  const routed =
    origin === "agent"
      ? { model: info.model, by: "agent", reason: "The agent began this turn." }
      : await turn.consult(undefined, () => route(services, info));
  if (routed) info.model = routed.model;
  const targets = services.targets.inOrder(info.model);
  const added =
    origin !== "agent" && sectionsAdded(await turn.consult([], () => sectionsFor(services, info)), ledger.instructions);

  const using = targets[0].reference;
  const previous = ledger.using === using ? undefined : ledger.using;
  const startSeq = turn.write({
    type: "turn.started",
    model: [...info.model],
    using,
    ...(routed && { route: { by: routed.by, reason: routed.reason } }),
  });
  if (record.decided) {
    const { activityId = "", tool: name, input } = record.decided;
    turn.scope.upsert(activityId, {
      name,
      input,
      kind: services.registry.all.find((tool) => tool.name === name)?.kind,
    });
  }
  if (added) turn.write(added);
  const news = ledger.folder.news.join("\n");
  if (news) turn.write({ type: "context.added", sections: [{ name: "folder", placement: "turn", text: news }] });
  return runOf(
    turn,
    targets,
    startSeq,
    progressAtStart({ using, previous, asked: origin === "continue" ? origin : "message" }),
  );
}

function modelOf({ options, port, services }: ActiveTurn): string[] {
  return [...(options.model ?? port.ledger.model ?? services.targets.providers.slice(0, 1).map(({ id }) => id))];
}

/**
 * Reads from the store which providers are out of quota. That matters only if there is a choice of provider, or the
 * turn can wait.
 */
async function learnOfSpentProviders({ services: { targets }, options, port }: ActiveTurn): Promise<void> {
  const choices = Math.max(targets.providers.length, (options.model ?? port.ledger.model ?? []).length);
  if (choices > 1 || options.waitForQuota) await targets.rests.refresh();
}

/** Resumes a turn after a wait for quota. All its providers are tried again, and they continue from the log. */
function goOnAfterWait(turn: ActiveTurn, started: TurnwiseEvent<"turn.started">): Run {
  const { record, scope, services, port } = turn;
  turn.signal.throwIfAborted();
  const targets = services.targets.inOrder(started.model);
  const using = targets[0].reference;
  const previous = port.ledger.using === using ? undefined : port.ledger.using;
  turn.write({ type: "turn.resumed", using });
  for (const event of record.events) if (event.type === "step.completed" && !event.aside) scope.step = event.step + 1;
  const progress = record.events.reduce(progressAfter, progressAtStart({ using }));
  return runOf(turn, targets, record.askedAgainSeq ?? started.seq, { ...progress, previous });
}

/**
 * Resumes a turn where its log ends. A model's half-written step is dropped and requested again. An agent gets a new
 * session.
 */
async function resume(turn: ActiveTurn): Promise<Run> {
  const { record, scope, services } = turn;
  const started = record.started as TurnwiseEvent<"turn.started">;
  const progress = record.events.reduce(progressAfter, progressAtStart({ using: started.using ?? "" }));
  const using = services.targets.get(progress.using);
  scope.endItems("discard");
  for (const event of record.events) if (event.type === "step.completed" && !event.aside) scope.step = event.step + 1;

  // A provider that was skipped for a recent failure comes earlier in the list, and has not been tried.
  const untried = started.model.filter(
    (reference) => reference !== progress.using && !progress.failed.includes(reference),
  );
  const run = runOf(
    turn,
    [using, ...(untried.length > 0 ? services.targets.inOrder(untried) : [])],
    record.askedAgainSeq ?? started.seq,
    // An agent's run that was cut off counts as finished only if it had reached the check. A finished step is no proof,
    // because a team's planner can finish before the team does.
    turn.port.wasCutOff ? { ...progress, finished: reachedCheck(turn) ? "done" : undefined } : progress,
  );
  if (turn.port.wasCutOff) await restart(run);
  const calls = scope.unsettled().filter(({ status }) => status !== "background");
  if (calls.length > 0) await runCalls(run, calls, await toolsFor(run));
  return run;
}

/** `app.tools.execute()`: the same gate, log and recovery, with no model. */
async function callDirectly(turn: ActiveTurn, call: { name: string; input: unknown }): Promise<void> {
  const { scope, record, signal, services } = turn;
  if (!record.started) {
    turn.write({ type: "turn.started", model: [] });
    scope.upsert(shortId(), { ...call, kind: services.registry.all.find(({ name }) => name === call.name)?.kind });
  }
  await runCalls({ turn, scope, signal, readOnly: false }, scope.unsettled(), await hostTools(turn));
  end(turn, { type: "turn.completed", reason: "done", usage: record.usage });
}

/** `chat.compact()`. Its model does not become the conversation's model. After a crash it starts over. */
async function compact(turn: ActiveTurn): Promise<void> {
  const { record, services, info } = turn;
  info.model = modelOf(turn);
  const targets = services.targets.inOrder(info.model);
  turn.scope.close("interrupted");
  const startSeq = record.started?.seq ?? turn.write({ type: "turn.started", model: [] });
  const { compactNow } = await import("./compact-now.ts");
  await compactNow(runOf(turn, targets, startSeq, progressAtStart({ using: targets[0].reference })));
  turn.signal.throwIfAborted();
  end(turn, { type: "turn.completed", reason: "done", usage: record.usage });
}

function runOf(turn: ActiveTurn, targets: Run["targets"], startSeq: number, progress: Progress): Run {
  const { options, scope, signal, services, info } = turn;
  const { ledger, given } = turn.port;
  const spec = {
    turn,
    scope,
    signal,
    targets,
    startSeq,
    history: ledger.history,
    instructions: joinInstructions(services.options.instructions, ledger.instructions, options.instructions),
    toolFilters: [],
    extraTools: [],
    readOnly: options.readOnly === true,
    settings: options.settings ?? {},
    maxSteps: info.maxSteps,
    agentMaxSteps: options.maxSteps ?? services.options.maxSteps,
    output: options.output && {
      schema: options.output,
      validate: given.validateOutput ?? validatorFor(options.output),
    },
    depth: 0,
    budgets: [],
    limitsCost: false,
  };
  return startRun(spec, progress);
}

function end(turn: ActiveTurn, ending: EventBody): void {
  turn.requests.withdraw();
  turn.scope.close(ending.type === "turn.cancelled" ? "cancelled" : "interrupted");
  turn.finish(ending);
}
