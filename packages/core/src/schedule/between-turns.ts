/**
 * Stores what an agent does between turns. It queues behind the conversation's other calls, so it is stored in order
 * and never in the middle of a redaction.
 */

import type { Activity } from "@turnwise/transcript";
import type { Command } from "@turnwise/transcript/store";
import { longId } from "../ids.ts";
import { type ConversationHead, findHead } from "../log/lookup.ts";
import { allPages } from "../pages.ts";
import type { BetweenTurns, Outlasting } from "../turn/agent/link.ts";
import { screenReported } from "../turn/agent/screening.ts";
import { turnInfo } from "../turn/info.ts";
import { type Services, secretMask } from "../turn/services.ts";
import { inheritanceIn } from "./continuation.ts";
import type { Senders } from "./senders.ts";
import type { Work } from "./work.ts";

interface Poster {
  services: Services;
  senders: Senders;
  work: Work;
  closing: AbortSignal;
  post(conversationId: string, command: Command): Promise<unknown>;
}

export function betweenTurns(poster: Poster, conversationId: string): BetweenTurns {
  const { services, senders, work, closing } = poster;
  const postInLine = (
    make: (conversation: ConversationHead, signal: AbortSignal) => Promise<Command | undefined>,
  ): void =>
    work.inBackground(
      work.inLine(conversationId, async (signal) => {
        const conversation = await findHead(services.store, conversationId);
        const command = conversation && (await make(conversation, signal));
        if (command) await poster.post(conversationId, command);
      }),
    );

  return {
    wake(reference) {
      if (closing.aborted) return;
      postInLine(async (conversation) => {
        const { options, given } = await inheritanceIn(services.store, senders, conversation);
        const id = longId();
        senders.remember(conversation, id, given);
        // `auto` is not inherited, because an earlier turn may have started this agent outside the sandbox.
        const { auto: _auto, ...asking } = options;
        const event = { type: "turn.queued" as const, input: [], options: { ...asking, model: [reference] } };
        return { type: "send", id, event: { ...event, origin: "agent" }, context: given.context };
      });
    },
    endActivity: (earlier, changes) =>
      postInLine(async (conversation, signal) => {
        const { turnId, step, revision } = earlier;
        const activity =
          conversation.revision === revision
            ? { ...earlier.activity, ...(await screened(poster, conversation, earlier, changes, signal)) }
            : await withStatusOnly(services, conversationId, earlier, changes.status);
        return (
          activity && { type: "record", id: longId(), turnId, events: [{ type: "activity.upsert", step, activity }] }
        );
      }),
  };
}

async function screened(
  { services, senders }: Poster,
  conversation: ConversationHead,
  { turnId }: Outlasting,
  changes: Partial<Activity>,
  signal: AbortSignal,
): Promise<Partial<Activity>> {
  // Diffs are dropped. No turn is running, so there is no policy to say whether their files may be read.
  const { diffs: _diffs, ...masked } = secretMask(services).value(changes);
  const info = turnInfo(services, conversation, {
    turnId,
    signal,
    context: structuredClone(senders.givenTo(conversation, turnId).context),
  });
  return { ...masked, ...(await screenReported(services, info, masked)) };
}

/**
 * The stored activity with only its status changed. This is used after a redaction, when the copy in memory and the new
 * output may still hold the erased text.
 */
async function withStatusOnly(
  { store }: Services,
  conversationId: string,
  { turnId, activity }: Outlasting,
  status: Activity["status"],
): Promise<Activity | undefined> {
  const upserts = await allPages((cursor) =>
    store.scan({ types: ["activity.upsert"], conversationId, turnId, cursor }),
  );
  const latest = upserts.find((event) => event.type === "activity.upsert" && event.activity.id === activity.id);
  return latest?.type === "activity.upsert" ? { ...latest.activity, status } : undefined;
}
