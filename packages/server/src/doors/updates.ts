import {
  type Activity,
  type EventBody,
  isDeferred,
  isSettled,
  isTurnEnd,
  type Notice,
  type OpenRequest,
  type PlanEntry,
  type TurnwiseEvent,
} from "@turnwise/transcript";

export type TurnEnd = TurnwiseEvent<"turn.completed" | "turn.failed" | "turn.cancelled">;

export type TextKind = "content" | "reasoning";

/** A turn as other protocols want it: text that is only added to, and calls that begin once and end once. */
export type Update =
  | { type: "text"; kind: TextKind; id: string; text: string }
  | { type: "text-end"; id: string }
  /** Text that was sent is no part of the answer after all: its provider failed, or rewrote it. */
  | { type: "text-discarded"; kind: TextKind; id: string }
  | { type: "call" | "result"; activity: Activity }
  /** It brings its own call, which is one that no earlier update has named. */
  | { type: "request"; request: OpenRequest; activity: Activity; seq: number }
  | { type: "plan"; entries: PlanEntry[] }
  | { type: "data"; name: string; value: unknown }
  | { type: "notice"; notice: Notice }
  | { type: "step" }
  | { type: "end"; event: TurnEnd };

/** Returns a function to be given each event of one turn, in order. A sub-agent shows as one call. */
export function createUpdates(): (event: TurnwiseEvent) => Update[] {
  const sentText = new Map<string, { kind: TextKind; text: string }>();
  const unannounced = new Map<string, Activity>();
  const announced = new Set<string>();
  const ended = new Set<string>();
  /** Calls that stand for a request whose own call is nested or has begun. */
  const standIns = new Map<string, Activity>();

  function onActivity(activity: Activity): Update[] {
    const { id, status } = activity;
    if (ended.has(id)) return [];
    if (isHostCommand(activity)) return isSettled(activity) ? [{ type: "notice", notice: noticeOf(activity) }] : [];
    const isAboutToAsk = status === "waiting" || (status === "running" && activity.kind === "client");
    if (!announced.has(id) && (status === "pending" || isAboutToAsk)) {
      unannounced.set(id, activity);
      return [];
    }
    const updates: Update[] = announced.has(id) ? [] : [{ type: "call", activity }];
    announced.add(id);
    unannounced.delete(id);
    if (!isSettled(activity) && status !== "background") return updates;
    ended.add(id);
    return [...updates, { type: "result", activity }];
  }

  function onRequest(request: OpenRequest, seq: number): Update {
    const own = request.kind === "question" ? undefined : unannounced.get(request.activityId ?? "");
    const asked =
      request.kind === "question"
        ? { name: "ask_user", input: { questions: request.questions } }
        : {
            name: request.tool,
            input: request.input,
            ...(request.kind === "approval" && { title: request.title, diffs: request.diffs }),
          };
    const activity: Activity = { id: request.id, kind: "tool", status: "waiting", ...own, ...asked };
    announced.add(activity.id);
    if (!own) standIns.set(request.id, activity);
    unannounced.delete(activity.id);
    return { type: "request", request, activity, seq };
  }

  return (event) => {
    switch (event.type) {
      case "content.delta":
      case "reasoning.delta": {
        const { itemId: id, text } = event;
        if (text === "") return [];
        const kind = event.type === "content.delta" ? "content" : "reasoning";
        sentText.set(id, { kind, text: (sentText.get(id)?.text ?? "") + text });
        return [{ type: "text", kind, id, text }];
      }
      case "item.completed": {
        const { itemId: id, kind, text } = event;
        const sent = sentText.get(id)?.text ?? "";
        sentText.delete(id);
        // The store may have pruned deltas before we read them, and an agent may rewrite what it streamed.
        const rewritten = !text.startsWith(sent) && text.trim() !== sent.trim();
        const rest = rewritten ? text : text.startsWith(sent) ? text.slice(sent.length) : "";
        const restId = rewritten ? `${id}-final` : id;
        return [
          ...(rewritten ? [{ type: "text-discarded", kind, id } as const] : []),
          ...(rest === "" ? [] : [{ type: "text", kind, id: restId, text: rest } as const]),
          { type: "text-end", id: restId },
        ];
      }
      case "item.discarded": {
        const kind = sentText.get(event.itemId)?.kind;
        sentText.delete(event.itemId);
        return kind ? [{ type: "text-discarded", kind, id: event.itemId }] : [];
      }
      case "activity.upsert":
        return onActivity(event.activity);
      case "request.opened":
        return isDeferred(event.request) ? [] : [onRequest(event.request, event.seq)];
      case "request.resolved": {
        const activity = standIns.get(event.requestId);
        const status = event.answer?.decision === "allow" ? "completed" : "denied";
        return activity
          ? onActivity({
              ...activity,
              status,
              output: event.answer?.answers ?? event.answer?.output ?? event.answer?.decision,
            })
          : [];
      }
      case "data":
      case "activity.event":
        return dataIn(event);
      case "plan.updated":
        return [{ type: "plan", entries: event.entries }];
      case "notice":
        return [{ type: "notice", notice: { code: event.code, message: event.message, level: event.level } }];
      case "step.completed":
        return [{ type: "step" }];
      default:
        return isTurnEnd(event) ? [{ type: "end", event }] : [];
    }
  };
}

/** Data is for the UI, even when a sub-agent's call made it. */
function dataIn(event: EventBody): Update[] {
  if (event.type === "activity.event") return dataIn(event.event);
  return event.type === "data" ? [{ type: "data", name: event.name, value: event.value }] : [];
}

/** A folder's `setup` or a turn's `check`. No model called it, so a client must not keep it as a call. */
function isHostCommand({ kind, name, input }: Activity): boolean {
  return kind === "command" && input === undefined && (name === "setup" || name === "check");
}

function noticeOf({ name, status }: Activity): Notice {
  return status === "completed"
    ? { code: `${name}-passed`, level: "info", message: `The ${name} command passed.` }
    : { code: `${name}-failed`, level: "warning", message: `The ${name} command did not pass.` };
}

export function outputText({ output, status }: Activity): string {
  if (output === undefined) return status;
  return typeof output === "string" ? output : JSON.stringify(output);
}

/** One line that tells a person what is being asked. */
export function describeRequest(request: OpenRequest): string {
  if (request.kind === "question") return request.questions.map(({ text }) => text).join(" ");
  return `${request.tool}: ${(request.kind === "approval" && request.title) || JSON.stringify(request.input)}`;
}

/**
 * These protocols end the response at a request, and bring the answer in a new one. The id that they carry between
 * the two says where the first stopped, so that any process can go on from there.
 */
export function pauseId({ request, seq }: { request: OpenRequest; seq: number }): string {
  return `${request.id}@${seq}`;
}

export function parsePauseId(id: string): { requestId: string; seq: number } | undefined {
  const [, requestId, seq] = /^(.+)@(\d{1,15})$/.exec(id) ?? [];
  return requestId ? { requestId, seq: Number(seq) } : undefined;
}
