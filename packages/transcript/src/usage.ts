import type { EventBody } from "./events.ts";
import type { Usage } from "./values.ts";

/** What one event adds to a total: a model call's usage, a sub-agent's too. */
export function usageIn(event: EventBody): Usage | undefined {
  if (event.type === "activity.event") return usageIn(event.event);
  return event.type === "step.completed" ? event.usage : undefined;
}

/** Sums each figure that either side knows. */
export function addUsage(total: Usage, more: Usage | undefined): Usage {
  if (!more) return total;
  const sum: Usage = { ...total };
  for (const key of Object.keys(more) as (keyof Usage)[]) {
    const figure = more[key];
    if (figure !== undefined) sum[key] = (sum[key] ?? 0) + figure;
  }
  return sum;
}
