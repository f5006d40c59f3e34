/** The history as one model gets it. A compaction shortens it only for those that have no room for more. */
import type { Part } from "@turnwise/transcript";
import type { Message } from "@turnwise/transcript/provider";
import type { Compaction, History } from "../log/history.ts";
import { tokensInParts, tokensOfAll } from "../log/tokens.ts";
import { withoutRefused } from "./refusals.ts";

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

/** What stands in for the first `count` messages. It is made once, so that its messages keep their identity. */
const heads = new WeakMap<Compaction, View & { count: number; saved: number }>();

/** The compaction in force for a model, if any. `fits` says whether its window holds the whole history. */
export function compactionFor(
  { compactions, run }: History,
  { model, window, fits }: { model: string; window: number | undefined; fits: boolean },
): Compaction | undefined {
  // An overflow may be a mistake, or pass, so the next turn tries the longer history again: less often, if it recurs.
  const forced = compactions.filter((each) => each.model === model && each.window === undefined);
  const turns = Math.min(2 ** (new Set(forced.map((each) => each.run)).size - 3), MAX_TURNS_TO_TRUST_OVERFLOW);
  const trusted = forced.slice(-1).find((each) => run - each.run < turns);
  const isRoomy = (each: Compaction): boolean =>
    window === undefined ? each.model === undefined : !fits && (each.window ?? 0) >= window;
  return furthest(compactions.filter((each) => each === trusted || isRoomy(each)));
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

function headOf(history: History, compaction: Compaction): View & { count: number; saved: number } {
  const whole = history.read();
  const { clearedThrough = 0, keptTokens = 0 } = compaction;
  const end = endOf(compaction);
  const refused = history.refused.get(compaction.model ?? "");
  const kept = keptIn(history, end, keptTokens).kept.filter(({ part, seq }) => {
    const [left] = withoutRefused({ messages: [{ role: "user", parts: [part] }], seqs: [seq], refused });
    return left?.role === "user" && left.parts[0] === part;
  });
  const messages = end > 0 ? [leadOf(compaction, kept)] : [];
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
  const tokens = tokensOfAll(messages);
  return { messages, seqs, tokens, count, saved: tokensOfAll(whole.messages.slice(0, count)) - tokens };
}

function leadOf({ summary, droppedThrough }: Compaction, kept: readonly Kept[]): Message {
  const text = [
    summary && `A summary of the conversation so far:\n\n${summary}`,
    (!summary || droppedThrough) && "[Earlier messages were left out for lack of room.]",
    kept.length > 0 && "Some earlier messages follow word for word, oldest first. What was done for them is not shown.",
    ...kept.map(({ from, part }) => `[From ${from}]\n${part.type === "text" ? part.text : "(attached below)"}`),
  ];
  const media = kept.flatMap(({ part }) => (part.type === "text" ? [] : part));
  return { role: "user", parts: [{ type: "text", text: text.filter(Boolean).join("\n\n") }, ...media] };
}

interface Kept {
  from: string;
  part: Part;
  seq: number;
}

/**
 * What stays word for word of the messages up to `end`, as far as `room` tokens go. The essentials come first: the
 * user's first message and latest, skills, and answers. Then the user's other messages, shortest first, as rules are.
 */
export function keptIn(history: History, end: number, room: number): { kept: Kept[]; essentialTokens: number } {
  const { messages, seqs } = history.read();
  const said = history.inputs.map(({ parts, seq }) => parts.map((part) => ({ from: "the user", part, seq })));
  // The files that come with a skill are for looking things up in.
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
