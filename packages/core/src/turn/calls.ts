/** Connects the gate in `@turnwise/tools` to a run's log, requests and plugins. */

import type { Tool } from "@turnwise/tools";
import { type CallPort, type Policy, runCall, untilAborted } from "@turnwise/tools/gate";
import type { Activity, Question } from "@turnwise/transcript";
import { storeBlobs } from "../log/blobs.ts";
import type { Scope } from "../log/scope.ts";
import type { ActiveTurn } from "./active-turn.ts";
import { sandboxFor } from "./auto.ts";
import { launcherFor, mayConnect } from "./confinement.ts";
import { screenJson, screenResult, screensContent, screenText } from "./hooks.ts";
import type { Sleeper } from "./sleeping-calls.ts";

/** The key under which a call keeps arguments that were not a JSON object. */
export const MALFORMED = "malformed_arguments";

/** How many deferred approvals a conversation may have open. Past that, a call waits for its answer inside its turn. */
const MAX_DEFERRED = 100;

/** Where in a run a call is made. */
export interface CallSite {
  turn: ActiveTurn;
  scope: Scope;
  signal: AbortSignal;
  readOnly: boolean;
  /** The worker or sub-agent that makes it. */
  worker?: string;
}

/** Runs a step's calls in parallel. Some of them may have been started by a process that died. */
export async function runCalls(site: CallSite, calls: readonly Activity[], tools: readonly Tool[]): Promise<void> {
  const { turn } = site;
  const running: Promise<void>[] = [];
  const sleepers: Sleeper[] = [];
  for (const call of calls) {
    const run = (): Promise<void> => turn.requests.during(call.id, () => runOne(site, call, tools));
    const mayWait = call.status === "waiting" || call.kind === "client";
    const request = mayWait && site.scope === turn.scope && turn.requests.awaitedBy(call.id);
    if (request && tools.some(({ name }) => name === call.name)) sleepers.push({ request, run });
    else running.push(run());
  }
  if (sleepers.length > 0) running.push(turn.requests.runWhenResolved(sleepers));
  try {
    await Promise.all(running);
  } catch (error) {
    // A plugin has refused a result. Stop the whole turn, or the other calls would keep waiting for approval while a
    // fallback or a team carried on.
    if (!site.signal.aborted) site.turn.stop(error);
    throw error;
  }
}

export async function runOne(
  site: CallSite,
  { id, name, input, status, byVendor }: Activity,
  tools: readonly Tool[],
): Promise<void> {
  const tool = tools.find((candidate) => candidate.name === name);
  const fail = (output: string): void => site.scope.upsert(id, { status: "failed", output });

  if (input === undefined) return site.scope.upsert(id, { status: "cancelled" });
  if (byVendor || (status === "running" && !tool?.idempotent)) return site.scope.upsert(id, { status: "interrupted" });
  if (!tool) return failAsUnknown(site.scope, { id, name }, tools);
  if (input instanceof Object && MALFORMED in input)
    return fail(`The arguments for ${name} are not a valid JSON object. Call it again.`);
  await site.turn.hold(() => runCall(tool, input, portFor(site, id, tool)));
}

export function failAsUnknown(scope: Scope, { id, name }: Pick<Activity, "id" | "name">, tools: readonly Tool[]): void {
  const names = tools.map((known) => known.name).join(", ") || "none";
  scope.upsert(id, { status: "failed", output: `There is no tool named "${name}". The tools are: ${names}.` });
}

export function portFor(site: CallSite, callId: string, hostTool?: Tool): CallPort {
  const { turn, scope, signal, worker: agent } = site;
  const { services, info } = turn;
  const { conversationId, turnId, cwd, owner, actor, context } = info;
  const { workdir, cwd: project } = turn.port.conversation;
  // Output is not streamed if a plugin screens results, since it could miss a secret that is split across chunks.
  const streams = !screensContent(services);
  return {
    callId,
    signal,
    context: { conversationId, turnId, cwd, owner, actor, context },
    policy: workdir && project ? policyFor(site).isolatedFrom(project) : policyFor(site),
    launcher: launcherFor(turn, policyFor(site), {
      mayConnect: (action) => mayConnect(site, action, (id) => portFor(site, id)),
      notice: (notice) => scope.notice(notice),
    }),
    grants: turn.port.ledger.grants.keys,
    asked: turn.requests.unclaimed(callId, "approval") !== undefined,
    beforeRun:
      turn.files &&
      ((actions) =>
        turn.files?.beforeAction([...scope.path, callId], actions, hostTool !== undefined) as Promise<void>),
    commit: () => turn.commit(),
    record(changes, artifacts = []) {
      scope.upsert(callId, turn.mask.value(changes));
      for (const artifact of turn.mask.value(artifacts))
        scope.write({ type: "artifact.created", artifact, activityId: callId });
    },
    progress: (text) => void (streams && scope.activityDelta(callId, "output", turn.mask.piece(callId, text))),
    approve(asked, keys) {
      const [draft, grants] = [turn.mask.value(asked), turn.mask.value(keys)];
      const onOpen = (): void => scope.upsert(callId, { status: "waiting", title: draft.title, diffs: draft.diffs });
      const hostCall = hostTool && !turn.resumable ? { readOnly: site.readOnly } : undefined;
      return turn.requests.ask({
        draft,
        activityId: callId,
        agent,
        grants,
        hostCall,
        signal,
        repeatable: true,
        onOpen,
      });
    },
    defer(asked, keys) {
      // Two kinds of call cannot be deferred. A direct call has no chat to continue afterwards. A read-only worker's
      // call would run in a later turn, which would not be read-only.
      if (turn.options.call || site.readOnly !== (turn.options.readOnly === true)) return false;
      if (turn.port.ledger.deferrals.open.size >= MAX_DEFERRED) return false;
      signal.throwIfAborted();
      const [draft, grants] = [turn.mask.value(asked), turn.mask.value(keys)];
      return turn.requests.defer({ draft, activityId: callId, agent, grants });
    },
    askClient: (asked, timeoutMs) =>
      turn.requests.ask({
        draft: turn.mask.value(asked),
        activityId: callId,
        agent,
        signal,
        repeatable: true,
        timeoutMs,
      }),
    data(name, value) {
      if (!signal.aborted) scope.write({ type: "data", name, value: turn.mask.value(value), activityId: callId });
    },
    screenJson: streams ? undefined : (value) => untilAborted(signal, screenJson(services, value, "tool-result", info)),
    ask: (questions) => ask(site, questions, callId, hostTool?.idempotent),
    screenText: streams ? undefined : (text) => untilAborted(signal, screenText(services, text, "tool-result", info)),
    async screen(result) {
      const screened = streams ? result : await untilAborted(signal, screenResult(services, result, info));
      if (!screened.attachments) return screened;
      return { ...screened, attachments: await storeBlobs(services.store, conversationId, screened.attachments) };
    },
  };
}

export function policyFor({ turn, readOnly }: CallSite): Policy {
  const { workdir, cwd } = turn.port.conversation;
  const { options, policy, readOnlyPolicy, autoPolicy } = turn.services;
  const usual = turn.options.auto && sandboxFor(options, turn.options) ? autoPolicy : policy;
  return (readOnly ? readOnlyPolicy : usual).movedFrom(workdir && cwd);
}

export async function ask(
  { turn, signal, worker }: CallSite,
  questions: Question[],
  activityId?: string,
  repeatable = false,
): Promise<string[][] | undefined> {
  const { answer } = await turn.requests.ask({
    draft: { kind: "question", questions: turn.mask.value(questions) },
    activityId,
    agent: worker,
    signal,
    repeatable,
  });
  return answer?.decision === "allow" ? answer.answers : undefined;
}
