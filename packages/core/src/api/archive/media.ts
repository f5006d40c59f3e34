import type { EventBody, Part } from "@turnwise/transcript";
import type { Store } from "@turnwise/transcript/store";
import { eachPaced } from "../../pace.ts";

/** The event with each of its lists of parts replaced. */
export async function mapParts<Event extends EventBody>(
  event: Event,
  map: <P extends Part>(parts: P[]) => P[] | Promise<P[]>,
): Promise<Event> {
  if (event.type === "turn.queued" || event.type === "input.added") return { ...event, input: await map(event.input) };
  if (event.type === "input.expanded" && event.input) return { ...event, input: await map(event.input) };
  if (event.type === "activity.event") return { ...event, event: await mapParts(event.event, map) };
  if (event.type !== "activity.upsert" || !event.activity.attachments) return event;
  return { ...event, activity: { ...event.activity, attachments: await map(event.activity.attachments) } };
}

/** The list that `mapParts` replaces, if the event has one. */
function partsIn(event: EventBody): readonly Part[] | undefined {
  if (event.type === "turn.queued" || event.type === "input.added" || event.type === "input.expanded")
    return event.input;
  if (event.type === "activity.event") return partsIn(event.event);
  return event.type === "activity.upsert" ? event.activity.attachments : undefined;
}

export async function blobKeys(events: readonly EventBody[]): Promise<string[]> {
  const keys = new Set<string>();
  await eachPaced(events, (event) => {
    for (const part of partsIn(event) ?? []) if (part.type !== "text" && part.blob !== undefined) keys.add(part.blob);
  });
  return [...keys];
}

/** Those of a log, and those of the messages that are still in its inbox. */
export async function blobsInUse(store: Store, conversationId: string, log: readonly EventBody[]): Promise<string[]> {
  const logged = await blobKeys(log);
  const inputs = (await store.commands(conversationId)).flatMap((command) =>
    command.type === "send" ? command.event.input : command.type === "steer" ? command.input : [],
  );
  return [...logged, ...inputs.flatMap((part) => (part.type !== "text" && part.blob) || [])];
}
