/** What is left of an event once content is taken out of it. */
import type { EventBody } from "@turnwise/transcript";

export const REDACTED = "[redacted]";

/** Keeps that a turn happened, what it cost, and which tools it called with what decision. */
export function erased<Event extends EventBody>(event: Event): Event | undefined {
  switch (event.type) {
    case "turn.queued": {
      const { model, actor, tools, maxSteps, budget, account, readOnly, auto, needs } = event.options;
      return {
        ...event,
        input: [{ type: "text", text: REDACTED }],
        options: { model, actor, tools, maxSteps, budget, account, readOnly, auto, needs },
      };
    }
    case "input.expanded":
      return { ...event, input: undefined };
    case "turn.started":
      return { ...event, route: event.route && { ...event.route, reason: REDACTED } };
    case "item.completed":
      return event.kind === "content" ? { ...event, text: REDACTED } : undefined;
    case "activity.upsert": {
      const { id, kind, name, status, durationMs, verdict, input, byVendor, withheld } = event.activity;
      const decided = verdict && { ...verdict, reason: undefined };
      return {
        ...event,
        activity: {
          id,
          kind,
          name,
          status,
          durationMs,
          byVendor,
          withheld,
          verdict: decided,
          input: input && {},
          output: REDACTED,
        },
      };
    }
    case "activity.event": {
      const inner = erased(event.event);
      return inner && { ...event, event: inner };
    }
    case "step.completed":
      return { ...event, sources: undefined };
    case "turn.completed":
      return { ...event, output: undefined, check: event.check && { ...event.check, output: REDACTED } };
    case "turn.failed":
      return { ...event, error: { ...event.error, message: REDACTED, remedy: REDACTED } };
    case "provider.switched":
      return { ...event, error: event.error && { ...event.error, message: REDACTED, remedy: REDACTED } };
    case "budget.set":
    case "budget.charged":
    case "budget.resumed":
    case "folder.isolated":
    case "files.seen":
    case "files.changed":
    case "session.bound":
    case "turn.cancelled":
      return event;
    default:
      return undefined;
  }
}

/** Fields that give the log its shape. No content is ever in them. */
const STRUCTURAL =
  /^(type|id|\w+Ids?|workdir|head|kind|status|decision|by|effect|code|model|using|from|to|provider|placement|origin|level|tools|stopOn|toolChoice|mediaType|blob)$/;

export type Replace = (text: string) => string;

/** A line of a longer text is looked for on its own from this length. A shorter one says little, and is everywhere. */
export const TELLING_LINE = 8;

/** Finds text also as tools show it: inside JSON, with numbered lines, or spread over a diff. */
export function replacer(text: string | RegExp | undefined): Replace {
  if (!text) return (value) => value;
  const patterns = typeof text === "string" ? formsOf(text) : [new RegExp(text, `${text.flags.replace(/[gy]/g, "")}g`)];
  const replace: Replace = (value) =>
    [...patterns].reduce<string>((left, pattern) => left.replaceAll(pattern, (match) => match && REDACTED), value);
  return (value) => {
    const result = replace(value);
    if (!isDiff(result)) return result;
    // A diff goes whole if the file had the text before the change, or has it afterwards.
    const sides = [/^\+.*\n?|^[- ]/gm, /^-.*\n?|^[+ ]/gm].map((other) => result.replace(other, ""));
    return sides.every((side) => replace(side) === side) ? result : REDACTED;
  };
}

/** What `replacer` looks for. */
export function formsOf(text: string): Set<string> {
  const lines = text.split(/\s*\n\s*/).filter(({ length }) => length >= TELLING_LINE);
  return new Set([text, JSON.stringify(text).slice(1, -1), ...lines]);
}

export function isDiff(text: string): boolean {
  return /^@@/m.test(text);
}

/** The event with `replace` applied to all of its text. Most events of a log have none to replace, and are not copied. */
export function replaced<Event extends EventBody>(event: Event, replace: Replace): Event {
  const inValue = (value: unknown, parent?: string): unknown => {
    if (Array.isArray(value)) {
      const items = value.map((inner) => inValue(inner, parent));
      return items.every((item, index) => item === value[index]) ? value : items;
    }
    if (typeof value !== "object" || value === null) return typeof value === "string" ? replace(value) : value;

    const type = "type" in value ? value.type : undefined;
    const entries = Object.entries(value).map(([key, inner]) => {
      const isLabel = key === "reason" && (type === "turn.completed" || type === "step.completed");
      const isBytes = key === "data" && "mediaType" in value;
      if (isLabel || isBytes || (STRUCTURAL.test(key) && parent !== "sources")) return [key, inner];
      // A tool's input or output is any JSON, where even a field called `id` is content.
      const isFree =
        /^(output|data|state|value|outputSchema)$/.test(key) ||
        (key === "input" && type !== "turn.queued" && type !== "input.added" && type !== "input.expanded");
      return [key, isFree ? replacedInJson(inner, replace) : inValue(inner, key)];
    });
    return entries.every(([key, inner]) => inner === Reflect.get(value, key)) ? value : Object.fromEntries(entries);
  };
  return inValue(event) as Event;
}

/** Replaces in strings, numbers and keys. It does not recurse, since a tool's result may be deeply nested. */
export function replacedInJson<Value>(json: Value, replace: Replace): Value {
  const unfilled: [from: object, to: object][] = [];
  const copy = (value: unknown): unknown => {
    if (typeof value === "string") return replace(value);
    if (typeof value === "number") return replace(String(value)) === String(value) ? value : REDACTED;
    if (typeof value !== "object" || value === null) return value;
    const to = Array.isArray(value) ? [] : {};
    unfilled.push([value, to]);
    return to;
  };
  const result = copy(json);
  for (const [from, to] of unfilled) {
    for (const [key, inner] of Object.entries(from)) {
      const field = { value: copy(inner), enumerable: true, writable: true, configurable: true };
      Object.defineProperty(to, Array.isArray(to) ? key : replace(key), field);
    }
  }
  return result as Value;
}
