/** Takes one person's name and words out of a log that is someone else's. */

import { type Answer, type EventBody, isSettled, type TurnwiseEvent } from "@turnwise/transcript";
import type { Command } from "@turnwise/transcript/store";
import { eachPaced } from "../../pace.ts";
import { actorIn } from "../../stores/actors.ts";
import { innermost } from "../audit.ts";
import { erased, REDACTED, type Replace, replaced, replacer, TELLING_LINE } from "./erase.ts";
import { replacerOfMany } from "./replace-many.ts";

/** Replaces the person's name. If the name were only removed, their turns would count against the owner. */
export const ERASED = "[erased]";

export function actorOfCommand(command: Command): string | undefined {
  if (command.type === "send") return command.event.options.actor;
  if (command.type === "steer") return command.actor;
  return command.type === "answer" ? command.answer.actor : undefined;
}

export function turnsOf(log: readonly TurnwiseEvent[], actor: string): string[] {
  const sent = log.filter((event) => event.type === "turn.queued" && event.options.actor === actor);
  return sent.flatMap(({ turnId }) => turnId || []);
}

/** Finds a name, but not as a part of someone else's. */
export function mentionOf(name: string): RegExp {
  const escaped = name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const word = String.raw`\w\p{Script=Latin}`;
  return new RegExp(`(?<![${word}.@-])${escaped}(?![${word}@-]|\\.\\w)`, "u");
}

/**
 * `edit` erases the person's turns completely, and reduces their answers to the decision. `replace` redacts their name
 * and words wherever the rest of the log repeats them.
 */
export async function withoutActor(
  log: readonly TurnwiseEvent[],
  actor: string,
): Promise<{ edit(event: TurnwiseEvent): TurnwiseEvent | undefined; replace: Replace }> {
  const turnIds = new Set(turnsOf(log, actor));
  const { texts, answered, edited, requests, notYetRun } = await traces(log, actor);
  const replacers = [replacerOfMany([...texts].filter(isTelling))];
  // A short name is looked for too, since it is found only as a whole word.
  if (isTelling(actor) || /\p{L}{3}/u.test(actor)) replacers.push(replacer(mentionOf(actor)));
  const replace: Replace = (value) => replacers.reduce((left, each) => each(left), value);

  function anonymous<Event extends EventBody>(event: Event): Event {
    if (event.type === "activity.event") return { ...event, event: anonymous(event.event) };
    if (event.type === "activity.upsert") {
      const { id, verdict, input, title } = event.activity;
      const isTheirs = verdict?.actor === actor;
      const hasTheirWords =
        isSettled(event.activity) && (answered.has(id) || (isTheirs && verdict.decision === "deny"));
      const activity = {
        ...event.activity,
        ...(isTheirs && { verdict: { ...verdict, actor: ERASED, reason: undefined } }),
        ...(hasTheirWords && { output: REDACTED }),
        ...(edited.has(id) && !notYetRun.has(id) && { input: input && {}, title: title && REDACTED }),
      };
      return { ...event, activity };
    }
    if (actorIn(event) !== actor) return event;
    if (event.type === "turn.queued") return { ...event, options: { ...event.options, actor: ERASED } };
    if (event.type === "input.added") return { ...event, actor: ERASED, input: [{ type: "text", text: REDACTED }] };
    if (event.type !== "request.resolved" || !event.answer) return event;
    return { ...event, answer: decisionOf(event.answer, notYetRun.has(requests.get(event.requestId))) };
  }

  function edit(event: TurnwiseEvent): TurnwiseEvent | undefined {
    const kept = turnIds.has(event.turnId ?? "") ? erased(event) : event;
    // A call must run with the input that its approver saw.
    const call = callIn(event);
    return kept && (call !== undefined && notYetRun.has(call) ? anonymous(kept) : replaced(anonymous(kept), replace));
  }

  return { edit, replace };
}

/** Whether a text is long enough to search for. A short one, such as "no" or "42", reveals little and is everywhere. */
function isTelling(text: string): boolean {
  return text.length >= TELLING_LINE;
}

/**
 * An answer with its content erased. If the call has yet to use that content, the answer becomes a denial. An edited
 * `input` is kept as `{}`, because an answer that edited its call grants nothing.
 */
function decisionOf({ decision, remember, input, answers, output }: Answer, isAwaited: boolean): Answer {
  if (isAwaited && (input ?? answers ?? output) !== undefined) return { decision: "deny", actor: ERASED };
  return { decision, remember, actor: ERASED, ...(input !== undefined && { input: {} }) };
}

function callIn(event: EventBody): string | undefined {
  const body = innermost(event);
  if (body.type === "request.opened") return body.request.activityId;
  return body.type === "activity.upsert" ? body.activity.id : undefined;
}

interface Traces {
  /** What they typed. */
  texts: Set<string>;
  /** The rest are ids of calls: those whose result is their answer, and those whose input they replaced. */
  answered: Set<string | undefined>;
  edited: Set<string | undefined>;
  notYetRun: Set<string | undefined>;
  /** Each request's call. */
  requests: Map<string, string | undefined>;
}

async function traces(log: readonly TurnwiseEvent[], actor: string): Promise<Traces> {
  const found: Traces = {
    texts: new Set(),
    answered: new Set(),
    edited: new Set(),
    notYetRun: new Set(),
    requests: new Map(),
  };
  const asked = new Map<string, string>();
  await eachPaced(log, (outer) => {
    const event = innermost(outer);
    if (event.type === "request.opened") {
      found.requests.set(event.request.id, event.request.activityId);
      asked.set(event.request.id, JSON.stringify(event.request));
    } else if (event.type === "activity.upsert") {
      const { id, status } = event.activity;
      if (status === "pending" || status === "waiting" || status === "deferred") found.notYetRun.add(id);
      else found.notYetRun.delete(id);
    } else if (event.type === "request.resolved" && event.by === "withdrawn") {
      found.notYetRun.delete(found.requests.get(event.requestId));
    }
    if (actorIn(event) !== actor) return;
    if (event.type === "turn.queued" || event.type === "input.added") {
      for (const part of event.input) if (part.type === "text") found.texts.add(part.text);
    } else if (event.type === "request.resolved" && event.answer) {
      const { decision, reason, answers, input, output } = event.answer;
      const call = found.requests.get(event.requestId);
      if ((decision === "deny" ? reason : (answers ?? output)) !== undefined) found.answered.add(call);
      if (input !== undefined) found.edited.add(call);
      // An option that they picked, or a field that they left as it was, is not their text.
      const isNew = (text: string): boolean => !asked.get(event.requestId)?.includes(JSON.stringify(text));
      for (const text of stringsIn([reason, answers, input, output])) if (isNew(text)) found.texts.add(text);
    }
  });
  return found;
}

/** Values only: the names of fields are the tool's. */
function stringsIn(json: unknown): string[] {
  const strings: string[] = [];
  JSON.stringify(json, (_, value) => {
    if (typeof value === "string") strings.push(value);
    return value;
  });
  return strings;
}
