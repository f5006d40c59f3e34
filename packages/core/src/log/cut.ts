/** What a log says of an agent's turn that a crash or `close()` cut off. */
import { isDeepStrictEqual } from "@turnwise/tools/gate";
import { type ApprovalRequest, type EventBody, isSettled } from "@turnwise/transcript";
import type { OpenTurn, RequestRecord } from "./ledger.ts";

type Asked = Pick<ApprovalRequest, "tool" | "input" | "actions" | "diffs">;

/** The approvals that were answered, and whose answer no call has acted on yet. */
export function unusedAnswers({ requests, events }: OpenTurn): RequestRecord[] {
  const unused = new Map<string, RequestRecord>();
  for (const event of events.map(innermost)) {
    if (event.type === "request.resolved") {
      const record = requests.get(event.requestId);
      if (record?.request.kind === "approval" && event.answer) unused.set(event.requestId, record);
    }
    if (event.type !== "activity.upsert") continue;
    const { id, status, verdict } = event.activity;
    if (!verdict || status === "waiting" || status === "interrupted") continue;
    for (const { request } of unused.values())
      if (request.activityId === id || request.id === verdict.requestId) unused.delete(request.id);
  }
  return [...unused.values()];
}

/** Whether a person's answer, a page's result or the decision on a deferred call has yet to reach its call. */
export function hasAnswerToActOn(turn: OpenTurn): boolean {
  const ended = new Set(
    turn.events
      .map(innermost)
      .map((event) => event.type === "activity.upsert" && isSettled(event.activity) && event.activity.id),
  );
  const isDue = ({ request, resolution }: RequestRecord): boolean =>
    (request.id === turn.decided?.id || (request.kind === "result" && resolution?.by === "user")) &&
    !ended.has(request.activityId ?? "");
  return (
    [...turn.requests.values()].some(isDue) || unusedAnswers(turn).some(({ resolution }) => resolution?.by === "user")
  );
}

/** Whether two calls do exactly the same, so that an approval of one covers the other. */
export function isSameCall(first: Asked, second: Asked): boolean {
  return isDeepStrictEqual(essenceOf(first), essenceOf(second));
}

/** The events of the sub-agent at `path`, each with the `seq` of the event that holds it. */
export function eventsAt({ events }: OpenTurn, path: readonly string[]): { event: EventBody; seq: number }[] {
  return events.flatMap((outer) => {
    let event: EventBody = outer;
    for (const id of path) {
      if (event.type !== "activity.event" || event.activityId !== id) return [];
      event = event.event;
    }
    return { event, seq: outer.seq };
  });
}

function innermost(event: EventBody): EventBody {
  return event.type === "activity.event" ? innermost(event.event) : event;
}

/**
 * The parts of a call that are compared, passed through JSON as a stored call is. A command's `description` is left
 * out, because it is only a caption and a model words it differently each time.
 */
function essenceOf({ tool, input, actions, diffs }: Asked): unknown {
  const isCommand = actions.some(({ effect }) => effect === "command") && input instanceof Object;
  const exact = isCommand ? { ...input, description: undefined } : input;
  return JSON.parse(JSON.stringify({ tool, input: exact, actions, diffs }));
}
