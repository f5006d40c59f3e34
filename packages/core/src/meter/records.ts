/** Who spent what. Deleting a conversation leaves a hidden record of its figures, so that no limit or bill is reset. */
import type { EventBody, JsonObject, TurnwiseEvent } from "@turnwise/transcript";
import type { Identify, PluginHost, Subjects } from "@turnwise/transcript/plugin";
import type { ConversationInfo } from "@turnwise/transcript/store";
import { digest } from "../ids.ts";
import { pagesOf } from "../pages.ts";
import { chargeIn } from "./spend.ts";

type Store = PluginHost["store"];

/** In a record's metadata: the subjects of each turn, and the conversation that the record stands for. */
const SPENT_BY = "turnwise.spentBy";
const SPENT_IN = "turnwise.spentIn";

export interface Payer {
  conversation?: string;
  owner?: string;
  organization?: string;
}

/** Those with no name are one user between them, so that leaving it out is no way round a limit. */
export const identifyByDefault: Identify = ({ owner, actor, metadata }) => ({
  user: actor ?? owner ?? "",
  organization: organizationIn(metadata),
});

function organizationIn({ organization }: JsonObject = {}): string | undefined {
  return organization === undefined ? undefined : String(organization);
}

export function payerOf({ id, owner, hidden, metadata }: ConversationInfo): Payer {
  // The records of version 0.1 have only subjects.
  if (hidden && metadata?.[SPENT_BY]) return (metadata[SPENT_IN] ?? {}) as Payer;
  return { conversation: id, owner, organization: organizationIn(metadata) };
}

export async function subjectsOf(store: Store, identify: Identify, event: TurnwiseEvent): Promise<Subjects> {
  const { conversationId, turnId = "" } = event;
  const { owner, metadata = {}, hidden } = (await store.get(conversationId, { lists: false })) ?? {};
  const recorded = hidden && (metadata[SPENT_BY] as Record<string, Subjects> | undefined)?.[turnId];
  if (recorded) return recorded;
  const [queued] = (await store.scan({ types: ["turn.queued"], conversationId, turnId, limit: 1 })).items;
  return identify({ owner, metadata, actor: queued?.type === "turn.queued" ? queued.options.actor : undefined });
}

/** The model calls that used something and the starts of turns, latest first. A direct tool call names no model. */
export async function* meteredEvents(
  store: Store,
  where: { since?: number; conversationId?: string },
): AsyncGenerator<TurnwiseEvent> {
  const types = ["turn.started", "step.completed", "activity.event"] as const;
  for await (const page of pagesOf((cursor) => store.scan({ ...where, types: [...types], cursor, limit: 1000 })))
    yield* page.filter((event) =>
      event.type === "turn.started" ? !event.copied && event.model.length > 0 : chargeIn(event),
    );
}

/** The model of a call, a sub-agent's too. */
export function modelIn(event: TurnwiseEvent): string {
  let body: EventBody = event;
  while (body.type === "activity.event") body = body.event;
  return body.type === "step.completed" ? body.model : "";
}

/** Copies the figures, and no content, out of a conversation that is being deleted. */
export async function recordSpending(
  store: Store,
  conversation: ConversationInfo,
  identify: Identify = identifyByDefault,
): Promise<void> {
  const { id: conversationId, revision, lastSeq, hidden, metadata = {}, owner } = conversation;
  if (hidden && metadata[SPENT_BY]) return;
  const actors = new Map<string | undefined, string | undefined>();
  for await (const page of pagesOf((cursor) =>
    store.scan({ types: ["turn.queued"], conversationId, cursor, limit: 1000 }),
  ))
    for (const event of page) if (event.type === "turn.queued") actors.set(event.turnId, event.options.actor);

  // A delete that is tried again finds its record.
  const id = digest(JSON.stringify([SPENT_IN, conversationId, revision, lastSeq]));
  const spentBy: Record<string, Subjects> = {};
  const events: TurnwiseEvent[] = [];
  for await (const event of meteredEvents(store, { conversationId })) {
    const { turnId = "", seq, at } = event;
    spentBy[turnId] ??= identify({ owner, metadata, actor: actors.get(turnId) });
    const usage = chargeIn(event);
    const body = usage
      ? { type: "step.completed" as const, step: 0, model: modelIn(event), usage }
      : { type: "turn.started" as const, model: [""] };
    events.push({ ...body, conversationId: id, turnId, seq, at });
  }
  if (events.length === 0) return;
  await store.create(
    {
      id,
      hidden: true,
      metadata: JSON.parse(JSON.stringify({ [SPENT_BY]: spentBy, [SPENT_IN]: payerOf(conversation) })),
    },
    { events: events.sort((a, b) => a.seq - b.seq), summary: { status: "idle", requests: [] } },
  );
}
