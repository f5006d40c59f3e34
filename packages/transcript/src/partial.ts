import type { TurnState } from "./state.ts";

/** A value of which any part may still be missing. Its strings may be cut short, and nothing in it is validated. */
export type DeepPartial<Value> = Value extends string
  ? string
  : Value extends readonly (infer Item)[]
    ? DeepPartial<Item>[]
    : Value extends object
      ? { [Key in keyof Value]?: DeepPartial<Value[Key]> }
      : Value;

/** As deep as the log lets any JSON nest. */
const MAX_DEPTH = 200;

/** For a turn with `output`: the answer so far, or all of it once the turn has completed. */
export function partialOutput<Output = unknown>(turn: TurnState | undefined): DeepPartial<Output> | undefined {
  if (!turn?.options.output) return undefined;
  if (turn.endedAt !== undefined) return turn.output as DeepPartial<Output> | undefined;
  // Text that came before a call, a repair or a failover is not the answer.
  const last = turn.entries.findLast((entry) =>
    entry.type === "marker" ? /^(input.added|provider.switched)$/.test(entry.event.type) : entry.type !== "reasoning",
  );
  return last?.type === "content" ? (parsePartial(last.text) as DeepPartial<Output>) : undefined;
}

/**
 * Reads JSON that is cut off, bare or in a code fence. An open string is kept as far as it goes. A number or a word
 * is left out until it ends, as is a key with no value. Text that does not begin as JSON gives `undefined`.
 */
export function parsePartial(text: string): unknown {
  const start = /^\s*(?=[[{"])|```(?:json)?\s+(?=[[{"])/i.exec(text);
  if (!start) return undefined;
  try {
    return JSON.parse(closed(text.slice(start.index + start[0].length)));
  } catch {
    return undefined;
  }
}

function closed(json: string): string {
  /** What closes each open object and array, innermost first. */
  let closers = "";
  /** How much of the text is whole once `closers` is added. */
  let whole = 0;
  let isKey = false;
  let inWord = false;
  for (let at = 0; at < json.length && closers.length <= MAX_DEPTH; at++) {
    const character = json[at] as string;
    if (inWord && /[\s,\]}]/.test(character)) [inWord, whole] = [false, at];
    if (character === '"') {
      const { end, isClosed } = stringFrom(json, at);
      if (!isClosed) return isKey ? json.slice(0, whole) + closers : `${json.slice(0, end)}"${closers}`;
      at = end;
      if (!isKey) whole = at + 1;
    } else if (character === "{" || character === "[") {
      isKey = character === "{";
      closers = (isKey ? "}" : "]") + closers;
      whole = at + 1;
    } else if (character === "}" || character === "]") [closers, whole] = [closers.slice(1), at + 1];
    else if (character === "," || character === ":") isKey = character === "," && closers[0] === "}";
    else if (character > " ") inWord = true;
    if (closers === "") break;
  }
  return json.slice(0, whole) + closers;
}

/** `end` is the closing quote, or else where the last whole character ends. */
function stringFrom(json: string, start: number): { end: number; isClosed: boolean } {
  let end = start + 1;
  for (let at = end; at < json.length; ) {
    if (json[at] === '"') return { end: at, isClosed: true };
    const length = json[at] !== "\\" ? 1 : json[at + 1] === "u" ? 6 : 2;
    const code = length === 6 ? Number.parseInt(json.slice(at + 2, at + 6), 16) : json.charCodeAt(at);
    at += length;
    const isHalfOfPair = code >= 0xd800 && code < 0xdc00;
    if (at <= json.length && !isHalfOfPair) end = at;
  }
  return { end, isClosed: false };
}
