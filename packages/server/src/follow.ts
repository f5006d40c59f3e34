import { emptyState, isTurnEnd, type TurnwiseEvent } from "@turnwise/transcript";
import type { Frame } from "@turnwise/transcript/gateway";
import type { ConversationInfo } from "@turnwise/transcript/store";
import type { Access } from "./access.ts";
import { noLongerWanted } from "./http/errors.ts";
import type { Outlet } from "./http/sse.ts";
import { summarize } from "./notes.ts";

/** Where a client stands. A cursor with no revision is taken on trust. */
interface Cursor {
  revision?: string;
  seq: number;
}

/** An id of ours is `revision:seq`. A bare `seq` will do too. */
export function parseCursor(id: string | null | undefined): Cursor | undefined {
  const [, revision, seq] = /^(?:(.+):)?(\d{1,15})$/.exec(id ?? "") ?? [];
  return seq === undefined ? undefined : { revision, seq: Number(seq) };
}

export function frame(value: Frame, id?: string): string {
  return `${id === undefined ? "" : `id: ${id}\n`}event: ${value.type}\ndata: ${JSON.stringify(value)}\n\n`;
}

/** A live event is one object for all of its watchers, so it is made into text once. */
const eventFrames = new WeakMap<TurnwiseEvent, string>();

export function eventFrame(event: TurnwiseEvent, revision: string): string {
  const text = eventFrames.get(event) ?? frame({ type: "native_event", event }, `${revision}:${event.seq}`);
  eventFrames.set(event, text);
  return text;
}

/**
 * A snapshot, a replay of what the client missed, then live events. It begins again with a new snapshot when the
 * conversation is created, changed, redacted or deleted, and checks each time that the caller may view it. The host's
 * `may` can change its mind, so it is also asked at each new message, request and ending.
 */
export async function follow(
  access: Access,
  id: string,
  from: Cursor | undefined,
  { signal, send }: Outlet,
  label?: { conversationId: string },
): Promise<void> {
  const chat = access.app.conversation({ id });
  let cursor = from;
  while (!signal.aborted) {
    const round = new AbortController();
    const again = (): void => round.abort(noLongerWanted);
    const unsubscribe = access.changes.on(id, again);
    signal.addEventListener("abort", again);
    try {
      const info = await access.find(id);
      if (!info) {
        await send(frame({ type: "snapshot", ...label, state: emptyState() }, ""));
        cursor = undefined;
        // Whoever creates it may be someone else, so nothing of it is sent before the next round's check.
        for await (const _ of chat.watch({ signal: round.signal })) again();
      } else {
        const { revision } = info;
        const good = cursor && (cursor.revision ?? revision) === revision && cursor.seq <= info.lastSeq;
        const state = good ? undefined : await chat.state();
        if (state && (await access.find(id))?.revision !== revision) continue;
        cursor = { revision, seq: state?.cursor ?? cursor?.seq ?? 0 };
        const conversation = summarize(info);
        await send(frame({ type: "snapshot", ...label, conversation, state }, `${revision}:${cursor.seq}`));
        for await (const event of chat.watch({ after: cursor.seq, signal: round.signal })) {
          const isLive = event.seq > info.lastSeq;
          const now = isLive && changesSummary(event) ? await infoAfter(event, access) : info;
          if (
            now?.revision !== revision ||
            (isLive && access.permissions.hasRules && (await isNowHidden(event, access)))
          )
            again();
          if (!now || round.signal.aborted) break;
          cursor.seq = event.seq;
          const summary = now === info ? "" : frame({ type: "conversation", ...label, conversation: summarize(now) });
          const backlog = send(eventFrame(event, revision) + summary);
          if (backlog) await backlog;
        }
      }
      // The watch ended by itself. Unless the log was replaced, the orchestrator is closing.
      if (!round.signal.aborted && (await access.find(id))?.revision === info?.revision) return;
    } finally {
      unsubscribe();
      signal.removeEventListener("abort", again);
    }
  }
}

const infos = new WeakMap<TurnwiseEvent, Promise<ConversationInfo | undefined>>();

/** One read for all of an event's watchers. A watcher that finds the revision it began with has the same owner too. */
function infoAfter(event: TurnwiseEvent, { app }: Access): Promise<ConversationInfo | undefined> {
  const info = infos.get(event) ?? app.conversations.get(event.conversationId);
  infos.set(event, info);
  return info;
}

async function isNowHidden(event: TurnwiseEvent, access: Access): Promise<boolean> {
  const isMessage = event.type === "turn.queued" || event.type === "input.added";
  if (!isMessage && !changesSummary(event)) return false;
  const info = await infoAfter(event, access);
  return !info || !(await access.permissions.may("view", info));
}

function changesSummary(event: TurnwiseEvent): boolean {
  return isTurnEnd(event) || event.type === "turn.started" || event.type.startsWith("request.");
}
