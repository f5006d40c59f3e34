import type { EventBody, Part } from "@turnwise/transcript";

/** The event with each of its lists of parts replaced. */
export async function mapParts<Event extends EventBody>(
  event: Event,
  map: <P extends Part>(parts: P[]) => P[] | Promise<P[]>,
): Promise<Event> {
  if (event.type === "turn.queued" || event.type === "input.added") return { ...event, input: await map(event.input) };
  if (event.type === "activity.event") return { ...event, event: await mapParts(event.event, map) };
  if (event.type !== "activity.upsert" || !event.activity.attachments) return event;
  return { ...event, activity: { ...event.activity, attachments: await map(event.activity.attachments) } };
}

export async function blobKeys(events: readonly EventBody[]): Promise<string[]> {
  const keys = new Set<string>();
  for (const event of events) {
    await mapParts(event, (parts) => {
      for (const part of parts) if (part.type !== "text" && part.blob !== undefined) keys.add(part.blob);
      return parts;
    });
  }
  return [...keys];
}
