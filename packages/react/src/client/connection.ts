import { type ErrorInfo, errorInfo, isTurnwiseError } from "@turnwise/transcript";
import type { Frame } from "@turnwise/transcript/gateway";
import { readFrames } from "./frames.ts";
import { type Requester, unreachable } from "./http.ts";

/** One conversation's share of the connection. */
export interface Member {
  conversationId: string;
  /** Where it stands. Asked each time that the connection is made. */
  cursor(): Promise<string | undefined>;
  receive(frames: Frame[]): void;
  /** No more frames come for now. After `refused`, none comes until it joins again. */
  lost(connection: "connecting" | "reconnecting" | "refused", error?: ErrorInfo): void;
}

export interface Connection {
  /** Returns the function that leaves. */
  join(member: Member): () => void;
}

const refusals = new Set(["unauthorized", "forbidden", "not-found", "invalid-input"]);

/**
 * A browser allows six HTTP/1.1 connections to a host, over all its tabs. So a client's conversations share one, and a
 * hidden tab gives it up. When they change, it is made again from their cursors, so no server has to remember it.
 */
export function createConnection(request: Requester): Connection {
  const members = new Set<Member>();
  let current: AbortController | undefined;
  let timer: ReturnType<typeof setTimeout> | undefined;
  let failures = 0;

  /** The delay gathers the members that one render adds. */
  function connectIn(delayMs: number): void {
    clearTimeout(timer);
    timer = setTimeout(connect, delayMs);
  }

  function disconnect(): void {
    clearTimeout(timer);
    timer = undefined;
    current?.abort();
  }

  function onVisibility(): void {
    if (isHidden()) {
      disconnect();
      for (const member of members) member.lost("connecting");
    } else connectIn(0);
  }

  function leave(member: Member): void {
    if (!members.delete(member) || members.size > 0) return;
    disconnect();
    globalThis.document?.removeEventListener("visibilitychange", onVisibility);
  }

  function fail(failed: Member[], error: ErrorInfo | undefined): void {
    for (const member of failed.filter((each) => members.has(each))) {
      const isRefused = error !== undefined && refusals.has(error.code);
      if (isRefused) leave(member);
      else if (timer === undefined) connectIn(Math.min(250 * 2 ** failures++, 5000) * (0.5 + Math.random() / 2));
      member.lost(isRefused ? "refused" : "reconnecting", error);
    }
  }

  async function connect(): Promise<void> {
    disconnect();
    if (members.size === 0 || isHidden()) return;
    current = new AbortController();
    const { signal } = current;
    const joined = Map.groupBy([...members], ({ conversationId }) => conversationId);
    const conversations = await Promise.all(
      [...joined].map(async ([id, sharing]) => {
        const cursors = await Promise.all(sharing.map((member) => member.cursor()));
        // Two views of one conversation may stand at different places.
        return { id, cursor: cursors.length === 1 ? cursors[0] : undefined };
      }),
    );
    const silent = new Set(joined.keys());

    function receive(all: Frame[]): void {
      for (const [id, frames] of Map.groupBy(all, conversationOf)) {
        const sharing = (joined.get(id) ?? []).filter((member) => members.has(member));
        const failure = frames.find((frame) => frame.type === "error");
        if (failure) {
          joined.delete(id);
          fail(sharing, failure.error);
        } else for (const member of sharing) member.receive(frames);
        if (!failure || refusals.has(failure.error.code)) silent.delete(id);
      }
      if (silent.size === 0) failures = 0;
    }

    const failure = await readFrames(request, { conversations, signal }, receive).catch((error: unknown) =>
      errorInfo(isTurnwiseError(error) ? error : unreachable("The connection broke.", error)),
    );
    if (!signal.aborted) fail([...joined.values()].flat(), failure ?? undefined);
  }

  return {
    join(member) {
      members.add(member);
      globalThis.document?.addEventListener("visibilitychange", onVisibility);
      connectIn(0);
      return () => {
        leave(member);
        if (members.size > 0) connectIn(0);
      };
    },
  };
}

function isHidden(): boolean {
  return globalThis.document?.visibilityState === "hidden";
}

function conversationOf(frame: Frame): string {
  return (frame.type === "native_event" ? frame.event : frame).conversationId ?? "";
}
