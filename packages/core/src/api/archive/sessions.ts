import { type EventBody, messageOf, type TurnwiseEvent } from "@turnwise/transcript";
import type { Provider } from "@turnwise/transcript/provider";
import { eachPaced } from "../../pace.ts";
import { innermost } from "../audit.ts";

/** What `delete`, `redact` and `app.erase` could not reach. Most entries are an agent's session. */
export interface Erasure {
  left: {
    /**
     * `copied`: the session is the user's own, or that of the conversation that this one was copied from.
     * `damaged`: part of the log could not be read, so there may be sessions that are not named.
     * `not-merged`: the isolated folder in `files`, which has work that the project has not.
     * `not-text`: an attachment, such as an image, that `redact` cannot search.
     * `running`: someone else's conversation has a turn under way. The erasure is stored, and is done after its step.
     * `snapshots`: the `files` that a redacted turn changed. Their snapshots are erased only by `delete`.
     */
    reason:
      | "copied"
      | "not-configured"
      | "unsupported"
      | "failed"
      | "files-remain"
      | "damaged"
      | "not-text"
      | "not-merged"
      | "running"
      | "snapshots";
    /** From `app.erase`: where it is. */
    conversationId?: string;
    provider?: string;
    sessionId?: string;
    /** With `not-text`: the turn that has the attachment. */
    turnId?: string;
    /** With `files-remain` and `not-text`: those that may still hold some of the text. */
    files?: string[];
    /** With `failed`: what went wrong. */
    message?: string;
  }[];
}

/** `own` has the ids of the sessions that were made for the conversation. */
export type Erased = Erasure & { own: string[] };

/** One result for the conversations of a chat, whose logs name each other's sessions. */
export function merged(results: Erased[]): Erasure {
  const own = new Set<string | undefined>(results.flatMap(({ own }) => own));
  return {
    left: results
      .flatMap(({ left }) => left)
      .filter(({ reason, sessionId }) => reason !== "copied" || !own.has(sessionId)),
  };
}

/** Erases each session that Turnwise made for this log, sub-agents' and workers' too. They must be closed. */
export async function eraseSessions(
  providers: readonly Provider[],
  log: readonly TurnwiseEvent[],
  cwd = process.cwd(),
): Promise<Erased> {
  const sessions = new Map<string, EventBody<"session.bound"> & { copied: boolean }>();
  await eachPaced(log, (event) => {
    const bound = innermost(event);
    if (bound.type !== "session.bound") return;
    sessions.set(`${bound.provider}/${bound.sessionId}`, { ...bound, copied: event.copied === true });
  });
  const left: Erasure["left"] = [];
  for (const { provider, sessionId, state, copied } of sessions.values()) {
    const agent = providers.find(({ id }) => id === provider);
    const session = { provider, sessionId };
    if (copied) left.push({ ...session, reason: "copied" });
    else if (agent?.kind !== "agent") left.push({ ...session, reason: "not-configured" });
    else if (!agent.erase) left.push({ ...session, reason: "unsupported" });
    else {
      try {
        const files = await agent.erase({ sessionId, cwd, state });
        if (files.length > 0) left.push({ ...session, reason: "files-remain", files });
      } catch (error) {
        left.push({ ...session, reason: "failed", message: messageOf(error) });
      }
    }
  }
  return { left, own: [...sessions.values()].flatMap(({ copied, sessionId }) => (copied ? [] : sessionId)) };
}
