/** What is left of an event once content is taken out of it. */
import type { EventBody } from "@turnwise/transcript";

export const REDACTED = "[redacted]";

/** Keeps that a turn happened, what it cost, and which tools it called with what decision. */
export function erased<Event extends EventBody>(event: Event): Event | undefined {
  switch (event.type) {
    case "turn.queued": {
      const { model, actor, tools, maxSteps } = event.options;
      return { ...event, input: [{ type: "text", text: REDACTED }], options: { model, actor, tools, maxSteps } };
    }
    case "turn.started":
      return { ...event, route: event.route && { ...event.route, reason: REDACTED } };
    case "item.completed":
      return event.kind === "content" ? { ...event, text: REDACTED } : undefined;
    case "activity.upsert": {
      const { id, kind, name, status, durationMs, verdict, input } = event.activity;
      const decided = verdict && { ...verdict, reason: undefined };
      return {
        ...event,
        activity: { id, kind, name, status, durationMs, verdict: decided, input: input && {}, output: REDACTED },
      };
    }
    case "activity.event": {
      const inner = erased(event.event);
      return inner && { ...event, event: inner };
    }
    case "turn.completed":
      return { ...event, output: undefined };
    case "turn.failed":
      return { ...event, error: { ...event.error, message: REDACTED } };
    case "provider.switched":
      return { ...event, error: event.error && { ...event.error, message: REDACTED } };
    case "step.completed":
    case "turn.cancelled":
      return event;
    default:
      return undefined;
  }
}

/** Fields that give the log its shape. No content is ever in them. */
const STRUCTURAL =
  /^(type|id|\w+Id|kind|status|decision|by|effect|code|model|using|from|to|provider|placement|origin|level|tools|toolChoice|mediaType|blob|data)$/;

/** The event with `replace` applied to all of its text. */
export function replaced<Event extends EventBody>(event: Event, replace: (text: string) => string): Event {
  const inValue = (value: unknown, free: boolean): unknown => {
    if (typeof value === "string") return replace(value);
    if (typeof value === "number" && free) return replace(String(value)) === String(value) ? value : REDACTED;
    if (Array.isArray(value)) return value.map((inner) => inValue(inner, free));
    if (typeof value !== "object" || value === null) return value;

    const type = "type" in value ? value.type : undefined;
    const entries = Object.entries(value).map(([key, inner]) => {
      if (free) return [replace(key), inValue(inner, true)];
      const isLabel = key === "reason" && (type === "turn.completed" || type === "step.completed");
      // A tool's input or output is any JSON, where even a field called `id` is content.
      const isFree = key === "output" || (key === "input" && type !== "turn.queued" && type !== "input.added");
      if (key === "vendor" && inner) return [key, { ...inner, data: inValue(inner.data, true) }];
      return [key, isLabel || STRUCTURAL.test(key) ? inner : inValue(inner, isFree)];
    });
    return Object.fromEntries(entries);
  };
  return inValue(event, false) as Event;
}
