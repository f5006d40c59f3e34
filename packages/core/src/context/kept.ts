/** What stays word for word beside a summary. */
import type { Part } from "@turnwise/transcript";
import type { Message } from "@turnwise/transcript/provider";
import type { History } from "../log/history.ts";
import { tokensInParts } from "../log/tokens.ts";
import { countLeading } from "../sorted.ts";

/** Results that hold a skill's instructions or the user's answers, under our names for those tools and agents' own. */
const LASTING_RESULT = /^(skill(_load)?|ask_user|askuserquestion|question|request_user_input)$/i;

export interface Kept {
  from: string;
  part: Part;
  seq: number;
  tokens: number;
}

/** What might be kept of a history's first `messages` and `inputs`. Each is looked at once. */
interface Candidates {
  messages: number;
  inputs: number;
  /** The ids of calls that read a skill's extra files. Those can be read again, so they are not kept. */
  fileReads: Set<string>;
  /** Oldest first. */
  results: Kept[];
  /** Each distinct text of the user's, shortest first. */
  said: Kept[];
  texts: Set<string>;
}

const candidates = new WeakMap<History, Candidates>();

/**
 * What stays word for word of the messages up to `end`, as far as `room` tokens go. The essentials come first: the
 * user's first message and latest, skills, and answers. Then the user's other messages, shortest first, since
 * a short message is often a rule.
 */
export function keptIn(history: History, end: number, room: number): { kept: Kept[]; essentialTokens: number } {
  const { results, said } = candidatesIn(history);
  const kept = new Map<unknown, Kept>();
  let used = 0;
  const take = (each: Kept): void => {
    const key = each.part.type === "text" ? each.part.text : each.part;
    if (each.seq > end || kept.has(key) || used + each.tokens > room) return;
    kept.set(key, each);
    used += each.tokens;
  };
  const firstAndLatest = [...history.inputs.slice(0, 1), ...history.inputs.slice(-1)].flatMap(partsOf);
  for (const each of [...firstAndLatest.sort((a, b) => a.tokens - b.tokens), ...results.toReversed()]) take(each);
  const essentialTokens = used;
  for (const each of said) {
    if (used + each.tokens > room) break;
    take(each);
  }
  return { kept: [...kept.values()].sort((a, b) => a.seq - b.seq), essentialTokens };
}

export function isLasting(message: Message): boolean {
  return message.role === "tool" && !message.isError && LASTING_RESULT.test(message.name);
}

function candidatesIn(history: History): Candidates {
  const { messages, seqs } = history.read();
  const known: Candidates = candidates.get(history) ?? {
    messages: 0,
    inputs: 0,
    fileReads: new Set(),
    results: [],
    said: [],
    texts: new Set(),
  };
  candidates.set(history, known);
  const { fileReads, results, said, texts } = known;
  for (; known.messages < messages.length; known.messages++) {
    const message = messages[known.messages] as Message;
    if (message.role === "assistant")
      for (const { id, input } of message.calls) if (Object(input).file) fileReads.add(id);
    if (message.role === "tool" && isLasting(message) && !fileReads.has(message.callId))
      results.push(
        weighed(`the tool ${message.name}`, { type: "text", text: message.text }, seqs[known.messages] ?? 0),
      );
  }
  // The latest input may yet be expanded, and is among the essentials anyway.
  const inputs = history.inputs.slice(known.inputs, -1);
  known.inputs += inputs.length;
  for (const each of inputs.flatMap(partsOf)) {
    if (each.part.type !== "text" || texts.has(each.part.text)) continue;
    texts.add(each.part.text);
    const place = countLeading(said, ({ tokens }) => tokens <= each.tokens);
    said.splice(place, 0, each);
  }
  return known;
}

function partsOf({ parts, seq }: History["inputs"][number]): Kept[] {
  return parts.map((part) => weighed("the user", part, seq));
}

function weighed(from: string, part: Part, seq: number): Kept {
  return { from, part, seq, tokens: tokensInParts([part]) + 5 };
}
