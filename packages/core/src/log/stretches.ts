/** A history's messages, cut into stretches that are small enough to encode without holding the event loop. */
import { isDeepStrictEqual } from "@turnwise/tools/gate";
import type { Part } from "@turnwise/transcript";
import type { Message } from "@turnwise/transcript/provider";
import type { History } from "./history.ts";
import { tokensOf } from "./tokens.ts";

/** About 200 kB of text. */
const STRETCH_TOKENS = 60_000;

/** Most messages are only text, and are quicker to parse as that: the assistant's as a string, the user's in a list. */
type Row = Message | string | [string];

/** The messages and inputs with a `seq` above `after`, and up to `through`. */
export interface Stretch {
  after: number;
  through: number;
  messages: Row[];
  seqs: number[];
  /** Most inputs are the last parts of a message, and are given as its index and their count. */
  inputs: ([seq: number, message: number, count: number] | [seq: number, parts: Part[]])[];
}

export function* stretchesOf(history: History, from: number, to: number): Generator<Stretch> {
  const { messages, seqs } = history.read();
  const { inputs } = history;
  const countTo = (end: number): number => seqs.findLastIndex((seq) => seq <= end) + 1;
  const [first, last] = [countTo(from), countTo(to)];
  let nextInput = inputs.findLastIndex(({ seq }) => seq <= from) + 1;
  for (let after = from, start = first; after < to; ) {
    let end = start;
    for (let tokens = 0; end < last && (tokens < STRETCH_TOKENS || seqs[end] === seqs[end - 1]); end++)
      tokens += tokensOf(messages[end] as Message);
    const through = end < last ? (seqs[end - 1] as number) : to;
    const own = messages.slice(start, end);
    const firstInput = nextInput;
    while ((inputs[nextInput]?.seq ?? Infinity) <= through) nextInput++;
    const linked = linkedTo(own, inputs.slice(firstInput, nextInput));
    yield { after, through, messages: own.map(rowOf), seqs: seqs.slice(start, end), inputs: linked };
    [after, start] = [through, end];
  }
}

export function restoreStretch(history: History, { messages: rows, seqs, inputs }: Stretch): void {
  const messages = rows.map(messageOf);
  const typed = inputs.map((input) => {
    if (input.length === 2) return { parts: input[1], seq: input[0] };
    const { parts } = messages[input[1]] as Extract<Message, { role: "user" }>;
    return { parts: parts.length === input[2] ? parts : parts.slice(-input[2]), seq: input[0] };
  });
  history.restore(messages, seqs, typed);
}

function rowOf(message: Message): Row {
  const text = message.role === "user" ? (message.parts[0] as { text?: string } | undefined)?.text : message.text;
  if (text === undefined) return message;
  const row: Row = message.role === "user" ? [text] : text;
  return isDeepStrictEqual(messageOf(row), message) ? row : message;
}

function messageOf(row: Row): Message {
  if (typeof row === "string") return { role: "assistant", text: row, calls: [] };
  return Array.isArray(row) ? { role: "user", parts: [{ type: "text", text: row[0] }] } : row;
}

/** An input shares its parts with its message, and what is known of an attachment goes by that identity. */
function linkedTo(messages: readonly Message[], inputs: History["inputs"]): Stretch["inputs"] {
  const byLastPart = new Map<Part | undefined, { index: number; parts: readonly Part[] }>();
  for (const [index, message] of messages.entries())
    if (message.role === "user") byLastPart.set(message.parts.at(-1), { index, parts: message.parts });
  return inputs.map(({ parts, seq }) => {
    const message = parts.length > 0 ? byLastPart.get(parts.at(-1)) : undefined;
    const isItsEnd = message && parts.every((part, at) => part === message.parts.at(at - parts.length));
    return isItsEnd ? [seq, message.index, parts.length] : [seq, parts];
  });
}
