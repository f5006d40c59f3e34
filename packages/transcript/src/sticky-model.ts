import type { EventBody } from "./events.ts";
import type { TurnOptions } from "./values.ts";

/**
 * The model that later turns use because of this event, if it sets one. A model sticks when its turn starts, unless
 * it was routed. It also sticks when its turn is cancelled just before that, or the next message would go to a
 * provider that the host did not choose. `nextToStart` gives the first turn that is still queued.
 */
export function modelThatSticks(
  event: EventBody & { turnId?: string },
  nextToStart: () => { id: string; options: TurnOptions; origin?: string } | undefined,
): string[] | undefined {
  if (event.type === "turn.started") return event.route || event.model.length === 0 ? undefined : event.model;
  const turn = event.type === "turn.cancelled" ? nextToStart() : undefined;
  return turn && turn.id === event.turnId && turn.origin !== "agent" && turn.origin !== "compact"
    ? turn.options.model
    : undefined;
}
