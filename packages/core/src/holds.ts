/**
 * Turnwise waits for the host's tools and hooks. If one of them waits for Turnwise in turn, neither ever ends.
 * So the host's code runs inside a hold, which says what is waiting for it, and a call that would wait for itself
 * can be refused.
 */
import { AsyncLocalStorage } from "node:async_hooks";
import type { Store } from "@turnwise/transcript/store";
import { conflict } from "./errors.ts";

export interface Hold {
  store: Store;
  conversationId: string;
  /** What waits for the code: the running turn, the conversation's later calls, or only `close()` and erasing. */
  blocks: "turn" | "line" | "cleanup";
  /** Once this aborts, nothing waits any more. */
  signal?: AbortSignal;
  /** Called if the code joins its own conversation's line. */
  onLine?(): void;
  ended?: boolean;
}

const current = new AsyncLocalStorage<Hold | undefined>();
/** Which conversations' turns each hold is waiting for. */
const waits = new Set<{ hold: Hold; conversationId: string }>();

export async function holding<Value>(hold: Hold, work: () => Value | Promise<Value>): Promise<Value> {
  try {
    return await current.run(hold, work);
  } finally {
    hold.ended = true;
  }
}

/** Runs code that nothing waits for, such as a listener. */
export function outsideHolds(work: () => void): void {
  if (current.getStore()) current.run(undefined, work);
  else work();
}

/** The hold that the calling code runs in, if something on this store still waits for it. */
export function currentHold(store: Store): Hold | undefined {
  const hold = current.getStore();
  return hold?.store === store && isOpen(hold) ? hold : undefined;
}

/** Notes that a hold waits for a conversation's turn until `done`. Returns `false` if that wait could never end. */
export function mayWait(hold: Hold, conversationId: string, done: Promise<unknown>): boolean {
  if (!isOpen(hold) || hold.blocks === "cleanup") return true;
  if (leadsTo(hold, conversationId)) return false;
  const wait = { hold, conversationId };
  waits.add(wait);
  void done.then(() => waits.delete(wait));
  return true;
}

export function waitsForItself(): Error {
  return conflict(
    "A tool or hook waited for its own conversation, which is waiting for that tool or hook.",
    "Make the call without waiting for it, or use another conversation.",
  );
}

/** Whether the conversation waits for the hold, directly or through other conversations. */
function leadsTo(target: Hold, conversationId: string): boolean {
  if (conversationId === target.conversationId) return true;
  return [...waits].some(
    ({ hold, conversationId: next }) =>
      hold.store === target.store && hold.conversationId === conversationId && isOpen(hold) && leadsTo(target, next),
  );
}

function isOpen({ ended, signal }: Hold): boolean {
  return !ended && !signal?.aborted;
}
