/** The history as one model gets it. A compaction shortens it only for those that have no room for more. */
import type { Message } from "@turnwise/transcript/provider";
import type { Compaction, History } from "../log/history.ts";
import { tokensOfAll } from "../log/tokens.ts";
import { isLasting, type Kept, keptIn } from "./kept.ts";
import { quoted } from "./refusals.ts";

export interface View {
  messages: readonly Message[];
  seqs: readonly number[];
  tokens: number;
  /** Absent if this is the whole history. */
  compaction?: Compaction;
}

const MAX_TURNS_TO_TRUST_OVERFLOW = 16;

/** What stands in for the first `count` messages, and how many tokens that saves. */
interface Head extends Pick<View, "messages" | "seqs"> {
  count: number;
  saved: number;
}

/** Each is made once, since other caches go by the identity of its messages. */
const heads = new WeakMap<Compaction, Head>();

/** The compaction in force for a model, if any. `fits` says whether its window holds the whole history. */
export function compactionFor(
  { compactions, run }: History,
  { model, window, fits }: { model: string; window: number | undefined; fits: boolean },
): Compaction | undefined {
  // A service may report an overflow by mistake. So a compaction that only an overflow forced is kept for one turn
  // at first, and for twice as many each time from the fourth such turn on.
  const forced = compactions.filter((each) => each.model === model && each.window === undefined);
  const turns = Math.min(2 ** (new Set(forced.map((each) => each.run)).size - 3), MAX_TURNS_TO_TRUST_OVERFLOW);
  const trusted = forced.slice(-1).find((each) => run - each.run < turns);
  const isRoomy = (each: Compaction): boolean =>
    window === undefined ? each.model === undefined : !fits && (each.window ?? 0) >= window;
  return furthest(compactions.filter((each) => each === trusted || each.requested || isRoomy(each)));
}

/** The one that replaces the most messages, and of equals the last. */
export function furthest(compactions: readonly Compaction[]): Compaction | undefined {
  return compactions.toSorted((a, b) => endOf(a) - endOf(b)).at(-1);
}

/** The `seq` of the last message that is replaced. */
export function endOf({ through = 0, droppedThrough = through }: Partial<Compaction> = {}): number {
  return droppedThrough;
}

export function viewOf(history: History, compaction: Compaction | undefined): View {
  const whole = history.read();
  if (!compaction) return whole;
  const head = heads.get(compaction) ?? headOf(history, compaction);
  heads.set(compaction, head);
  return {
    messages: head.messages.concat(whole.messages.slice(head.count)),
    seqs: head.seqs.concat(whole.seqs.slice(head.count)),
    tokens: whole.tokens - head.saved,
    compaction,
  };
}

/** The tokens that a compaction in use saves. Unlike `viewOf`, it may be asked in the middle of a step. */
export function savedBy(compaction: Compaction | undefined): number {
  return (compaction && heads.get(compaction)?.saved) ?? 0;
}

function headOf(history: History, compaction: Compaction): Head {
  const whole = history.read();
  const { clearedThrough = 0, keptTokens = 0 } = compaction;
  const end = endOf(compaction);
  const messages = end > 0 ? [leadOf(compaction, keptIn(history, end, keptTokens).kept)] : [];
  const seqs = end > 0 ? [end] : [];
  const count =
    whole.seqs.findLastIndex(
      (seq, at) => seq <= end || (seq <= clearedThrough && whole.messages[at]?.role === "tool"),
    ) + 1;
  for (let index = whole.seqs.findLastIndex((seq) => seq <= end) + 1; index < count; index++) {
    messages.push(cleared(whole.messages[index] as Message));
    seqs.push(whole.seqs[index] ?? 0);
  }
  const left = tokensOfAll(messages) + tokensOfAll(whole.messages.slice(count));
  return { messages, seqs, count, saved: whole.tokens - left };
}

/** Each kept message is a part of its own, so that a service that refuses one still gets the summary and the others. */
function leadOf({ summary, droppedThrough }: Compaction, kept: readonly Kept[]): Message {
  const text = [
    summary && `A summary of the conversation so far:\n\n${summary}`,
    (!summary || droppedThrough) && "[Earlier messages were left out for lack of room.]",
    kept.length > 0 && "Some earlier messages follow word for word, oldest first. What was done for them is not shown.",
  ];
  const quotes = kept.map((each) => quoted(each, `[From ${each.from}]`));
  return { role: "user", parts: [{ type: "text", text: text.filter(Boolean).join("\n\n") }, ...quotes] };
}

export function cleared(message: Message): Message {
  if (message.role !== "tool" || isLasting(message)) return message;
  const { callId, name, isError } = message;
  return { role: "tool", callId, name, isError, text: "[This result was cleared to make room.]" };
}
