/**
 * Waking up to read a socket costs more than all that is then done with one small delta. So a reply that comes in
 * many small pieces is left with the system for a moment, and read several pieces at a time.
 */
import type { IncomingMessage } from "node:http";

/** The time between two reads of one reply. It grows with their number, to keep to `READS_A_SECOND` in all. */
const SHORTEST_ROUND_MS = 12;
const LONGEST_ROUND_MS = 200;
const READS_A_SECOND = 5000;
/** A reply's first pieces are never held back, and nor are those after a pause. */
const FREE_READS = 8;
/** After a larger read, more is probably waiting. */
const SMALL_READ_BYTES = 8192;

/** `pause()` would go on reading into a buffer, so this uses the handle, as Node's own HTTP server does. */
interface Handle {
  readStart?(): void;
  readStop?(): void;
}

let openReplies = 0;

function roundMsNow(): number {
  const neededMs = Math.round((openReplies * 1000) / READS_A_SECOND);
  return Math.min(LONGEST_ROUND_MS, Math.max(SHORTEST_ROUND_MS, neededMs));
}

/** Paces the reads of `response` until it closes. A reply that is slower than the rounds is read as it comes. */
export function readInRounds(response: IncomingMessage): void {
  const socket: IncomingMessage["socket"] & { _handle?: Handle | null } = response.socket;
  let quickReads = 0;
  /** A read before this time is a quick one. */
  let quickUntil = 0;
  let timer: NodeJS.Timeout | undefined;

  function pause(roundMs: number): void {
    socket._handle?.readStop?.();
    timer ??= setTimeout(resume, roundMs);
  }

  function resume(): void {
    if (!timer) return;
    clearTimeout(timer);
    timer = undefined;
    // A busy process resumes late, and that says nothing of the reply's speed.
    quickUntil = Date.now() + roundMsNow() / 2;
    socket._handle?.readStart?.();
  }

  function onRead({ length }: Buffer): void {
    const roundMs = roundMsNow();
    const now = Date.now();
    quickReads = length < SMALL_READ_BYTES && now < quickUntil ? quickReads + 1 : 0;
    if (quickReads > FREE_READS && !response.complete) pause(roundMs);
    else resume();
    quickUntil = now + 1.5 * roundMs;
  }

  openReplies++;
  socket.on("data", onRead);
  response.once("close", () => {
    openReplies--;
    socket.off("data", onRead);
    resume();
  });
}
