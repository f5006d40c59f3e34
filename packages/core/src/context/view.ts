/** The history as one model gets it. A compaction shortens it only for those that have no room for more. */
import type { Part } from "@turnwise/transcript";
import type { Message } from "@turnwise/transcript/provider";
import type { Compaction, History } from "../log/history.ts";
import { tokensInParts, tokensOfAll } from "../log/tokens.ts";
import { quoted } from "./refusals.ts";

export interface View {
  messages: readonly Message[];
  seqs: readonly number[];
  tokens: number;
  /** Absent if this is the whole history. */
  compaction?: Compaction;
}

/** Results that hold a skill's instructions or the user's answers, under our names for those tools and agents' own. */
const LASTING_RESULT = /^(skill(_load)?|ask_user|askuserquestion|question|request_user_input)$/i;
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
  for (const [index, message] of whole.messages.slice(0, count).entries()) {
    const seq = whole.seqs[index] ?? 0;
    if (seq <= end) continue;
    messages.push(cleared(message));
    seqs.push(seq);
  }
  return { messages, seqs, count, saved: tokensOfAll(whole.messages.slice(0, count)) - tokensOfAll(messages) };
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

interface Kept {
  from: string;
  part: Part;
  seq: number;
}

/**
 * What stays word for word of the messages up to `end`, as far as `room` tokens go. The essentials come first: the
 * user's first message and latest, skills, and answers. Then the user's other messages, shortest first, since
 * a short message is often a rule.
 */
export function keptIn(history: History, end: number, room: number): { kept: Kept[]; essentialTokens: number } {
  const { messages, seqs } = history.read();
  const said = history.inputs.map(({ parts, seq }) => parts.map((part) => ({ from: "the user", part, seq })));
  // A skill's extra files can be read again, so they are not kept.
  const calls = messages.flatMap((message) => (message.role === "assistant" ? message.calls : []));
  const fileReads = new Set(calls.filter(({ input }) => Object(input).file).map(({ id }) => id));
  const results = messages.flatMap((message, index): Kept[] =>
    message.role === "tool" && isLasting(message) && !fileReads.has(message.callId)
      ? [{ from: `the tool ${message.name}`, part: { type: "text", text: message.text }, seq: seqs[index] ?? 0 }]
      : [],
  );
  const weigh = (list: Kept[]): (Kept & { tokens: number })[] =>
    list.filter(({ seq }) => seq <= end).map((each) => ({ ...each, tokens: tokensInParts([each.part]) + 5 }));
  const bySize = (list: Kept[]): ReturnType<typeof weigh> => weigh(list).sort((a, b) => a.tokens - b.tokens);
  const essentials = [...bySize([...(said[0] ?? []), ...(said.at(-1) ?? [])]), ...weigh(results.reverse())];
  const others = bySize(said.flat().filter(({ part }) => part.type === "text"));

  const kept = new Map<unknown, Kept>();
  let used = 0;
  const take = (candidates: ReturnType<typeof weigh>): number => {
    for (const each of candidates) {
      const key = each.part.type === "text" ? each.part.text : each.part;
      if (kept.has(key) || used + each.tokens > room) continue;
      kept.set(key, each);
      used += each.tokens;
    }
    return used;
  };
  const essentialTokens = take(essentials);
  take(others);
  return { kept: [...kept.values()].sort((a, b) => a.seq - b.seq), essentialTokens };
}

export function isLasting(message: Message): boolean {
  return message.role === "tool" && !message.isError && LASTING_RESULT.test(message.name);
}

export function cleared(message: Message): Message {
  if (message.role !== "tool" || isLasting(message)) return message;
  const { callId, name, isError } = message;
  return { role: "tool", callId, name, isError, text: "[This result was cleared to make room.]" };
}
