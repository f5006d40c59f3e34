import type { EventBody } from "@turnwise/transcript";
import type { Message } from "@turnwise/transcript/provider";
import type { Compaction, History } from "../log/history.ts";
import { tokensOf, tokensOfAll } from "../log/tokens.ts";
import { keptIn } from "./kept.ts";
import { type Summarizer, summarize } from "./summary.ts";
import { cleared, endOf, type View } from "./view.ts";

type Compacted = EventBody<"context.compacted">;

/**
 * Gives the event that brings a view well under `budget` tokens: first by clearing old tool results, then by summarizing.
 * The newest messages stay whole. Returns nothing if there was nothing to gain.
 */
export async function compact(
  history: History,
  { messages, seqs, tokens, compaction }: View,
  { budget, summarizer, lastResort }: { budget: number; summarizer: Summarizer | undefined; lastResort: boolean },
): Promise<Compacted | undefined> {
  const unchanged = repeated(compaction);
  const { through = 0, summary, clearedThrough, keptTokens = 0 } = unchanged;
  const clearing = (count: number): { event: Compacted; saved: number } => {
    const savings = messages.slice(0, count).map((message) => tokensOf(message) - tokensOf(cleared(message)));
    const upTo = Math.max(Math.floor(seqs[count - 1] ?? 0), clearedThrough ?? 0);
    const event = { ...unchanged, clearedThrough: upTo, cleared: savings.filter((saved) => saved > 0).length };
    return { event, saved: savings.reduce((sum, saved) => sum + saved, 0) };
  };

  // The last message comes before what is kept word for word, which is back once there is room for it.
  const mostKept = Math.max(0, Math.floor(budget - tokensOfAll(messages.slice(newestThatFit(messages, seqs, 0)))));
  const essentialsTo = (seq: number): number => keptIn(history, seq, Math.min(budget / 2, mostKept)).essentialTokens;
  const older = clearing(newestThatFit(messages, seqs, budget / 2));
  if (older.saved > 0 && tokens - older.saved <= budget * 0.75 && essentialsTo(endOf(compaction)) <= keptTokens)
    return older.event;

  const room = budget - essentialsTo(seqs.at(-2) ?? 0);
  const end = seqs[newestThatFit(messages, seqs, room / 2) - 1] ?? 0;
  if (end <= endOf(compaction)) {
    const all = lastResort ? clearing(messages.length) : undefined;
    if (all && all.saved > 0) return all.event;
    return keptTokens > mostKept ? { ...unchanged, keptTokens: mostKept } : undefined;
  }

  // Results that were cleared, and messages that were dropped, are summarized from the whole history.
  const old = history.after(through).filter(({ seq }) => seq <= end);
  const written = summarizer && (await summarize(summarizer, old, { summary, room }));
  const summarized = old.filter(({ seq }) => seq <= (written?.through ?? 0)).length;
  const dropped = old.length - summarized;
  return {
    ...unchanged,
    ...written,
    summarized,
    dropped,
    droppedThrough: dropped > 0 ? end : undefined,
    keptTokens: Math.min(mostKept, essentialsTo(end) + Math.floor(Math.max(room, 0) * (dropped > 0 ? 0.3 : 0.05))),
  };
}

/** The event that puts an earlier compaction in force again. */
export function repeated(earlier: Partial<Compaction> = {}): Compacted {
  const { through, summary, droppedThrough, clearedThrough, keptTokens } = earlier;
  const counts = { summarized: 0, dropped: 0, cleared: 0 };
  return { type: "context.compacted", through, summary, droppedThrough, clearedThrough, keptTokens, ...counts };
}

/** Where the kept messages start. The last message always stays, and a call is never parted from its results. */
function newestThatFit(messages: readonly Message[], seqs: readonly number[], budget: number): number {
  let start = messages.length;
  let used = 0;
  for (let index = messages.length - 1; index >= 0; index--) {
    used += tokensOf(messages[index] as Message);
    if (used > budget && start < messages.length) break;
    // An event can only name a whole `seq`, which the request to continue after a failover does not have.
    if (seqs[index] !== seqs[index - 1] && Number.isInteger(seqs[index - 1] ?? 0)) start = index;
  }
  return start;
}
