/** One part of the history that a service refuses would fail every later turn too. This finds it and leaves it out. */
import type { ErrorCode, MediaPart, Part, TurnwiseError } from "@turnwise/transcript";
import type { Message } from "@turnwise/transcript/provider";
import { digest } from "../ids.ts";
import { REFUSED_NOTE, textOnly, withResultParts } from "./media.ts";

/** A part of a message that can be left out by itself. */
export interface Piece {
  /** Its message's `seq` and a digest of its content, so the same thing sent again is tried again. */
  key: string;
  kind: "text" | "attachment" | "attached-text" | "reasoning";
  /** What a notice calls it. */
  name: string;
}

/** What a provider is given, and the keys of the pieces that it has refused before. */
export interface Given {
  messages: readonly Message[];
  seqs: readonly number[];
  refused: ReadonlySet<string> | undefined;
}

/** Whether the service takes the history without these pieces. */
type Accepts = (leftOut: Piece[]) => Promise<boolean>;

/** The service turned this request away. */
const REFUSALS: readonly ErrorCode[] = ["bad-request", "history-refused", "media-refused", "unsupported"];
/** These seldom come from the history, but do when a server crashes on an image or a firewall blocks a phrase. */
const FAULTS: readonly ErrorCode[] = ["server-error", "bad-response", "not-signed-in", "unknown-model"];
/** Past this many, as with a model that takes no images, a group that is refused is not split any further. */
const MAX_FOUND_ONE_BY_ONE = 16;

/** For each set of refused pieces, so that a message keeps one identity from step to step. */
const reduced = new WeakMap<ReadonlySet<string>, WeakMap<Message, Message>>();

/** For a part that is quoted beside a summary: the original, and the `seq` of its message. */
const originals = new WeakMap<Part, { part: Part; seq: number }>();

/** A part of an earlier message, to stand in a later one. It is left out wherever its original is. */
export function quoted(original: { part: Part; seq: number }, heading: string): Part {
  const { part } = original;
  const quote = part.type === "text" ? { ...part, text: `${heading}\n${part.text}` } : part;
  originals.set(quote, original);
  return quote;
}

/** The messages, one for one, without what was refused and without `more`. */
export function withoutRefused({ messages, seqs, refused }: Given, more?: readonly Piece[]): readonly Message[] {
  const keys = more?.length ? new Set([...(refused ?? []), ...more.map(({ key }) => key)]) : refused;
  if (!keys) return messages;
  const cache = reduced.get(keys) ?? new WeakMap<Message, Message>();
  reduced.set(keys, cache);
  return messages.map((message, index) => {
    if (!cache.has(message))
      cache.set(
        message,
        without(message, seqs[index], ({ key }) => keys.has(key)),
      );
    return cache.get(message) as Message;
  });
}

/** Whether a request that failed like this, while `first` is being looked into, counts as refused. */
export function isRefusal({ code }: TurnwiseError, first: TurnwiseError): boolean {
  return code === first.code || REFUSALS.includes(code);
}

/** What to make the request again without, the cheapest guess first. It ends early if the history is not the cause. */
export async function* guesses(error: TurnwiseError, given: Given, accepts: Accepts): AsyncGenerator<Piece[]> {
  const { messages } = given;
  const before = messages[messages.findLastIndex(({ role }) => role === "user") - 1];
  // The message before got no reply, so that turn probably failed in the same way.
  const failsAgain = before !== undefined && before.role !== "assistant";
  const mayBeAnyPiece = REFUSALS.includes(error.code) || (failsAgain && FAULTS.includes(error.code));
  // Too many tokens are for compaction to mend, which loses less.
  const isTooManyBytes = error.code === "context-overflow" && /^(?!.*token).*(\b413\b|too.large)/is.test(error.message);
  if (!mayBeAnyPiece && !isTooManyBytes) return;

  const { recent, earlier } = suspectsIn(given);
  const all = [...recent, ...earlier];
  const attachments = ofKind("attachment", all);
  const reasoning = ofKind("reasoning", all);
  // The error's words may name the kind.
  if (error.code === "history-refused" && reasoning.length > 0) yield reasoning;
  else if (error.code === "media-refused" && attachments.length === 1) yield attachments;
  else if ((error.code === "media-refused" || isTooManyBytes) && attachments.length > 0 && (await accepts(attachments)))
    yield await narrow([attachments], accepts);

  if (!mayBeAnyPiece || all.length === 0 || !(await accepts(all))) return;
  // The error may have passed by itself.
  yield [];
  const likely = attachments.length > 0 ? attachments : recent;
  if (likely.length === 1 && error.code !== "media-refused") yield likely;
  // If the pieces are refused only together, the groups that come last here are the ones left out.
  const texts = [ofKind("text", earlier), ofKind("text", recent), ofKind("attached-text", all)];
  yield await narrow([...texts, ofKind("attachment", recent), ofKind("attachment", earlier), reasoning], accepts);
}

/** Puts the groups back one at a time, and halves one that is refused. Gives the pieces that could not be put back. */
async function narrow(groups: Piece[][], accepts: Accepts): Promise<Piece[]> {
  const found: Piece[] = [];
  for (let group = groups.shift(); group; group = groups.shift()) {
    if (group.length === 0 || (await accepts([...found, ...groups.flat()]))) continue;
    const half = Math.ceil(group.length / 2);
    if (group.length === 1 || found.length >= MAX_FOUND_ONE_BY_ONE) found.push(...group);
    else groups.unshift(group.slice(0, half), group.slice(half));
  }
  return found;
}

/** Newest first. `recent` came after the last reply. The user's newest text is never left out. */
function suspectsIn({ messages, seqs, refused }: Given): { recent: Piece[]; earlier: Piece[] } {
  const newest = messages.findLastIndex(({ role }) => role === "user");
  const replied = messages.findLastIndex(({ role }) => role === "assistant");
  const seen = new Set(refused);
  const pieces = messages.map((message, index) => {
    const own: Piece[] = [];
    without(message, seqs[index], (piece) => {
      if (!seen.has(piece.key)) own.push(piece);
      seen.add(piece.key);
      return false;
    });
    const words = index === newest ? own.findLast(({ kind }) => kind === "text") : undefined;
    return own.filter((piece) => piece !== words);
  });
  const [earlier, recent] = [pieces.slice(0, replied + 1), pieces.slice(replied + 1)];
  return { recent: recent.flat().reverse(), earlier: earlier.flat().reverse() };
}

function ofKind(kind: Piece["kind"], pieces: Piece[]): Piece[] {
  return pieces.filter((piece) => piece.kind === kind);
}

function mayBePdf({ mediaType, name = "" }: MediaPart): boolean {
  return /pdf/i.test(mediaType) || /\.pdf$/i.test(name);
}

/** Shows each piece of a message to `isOut`, and puts a note in place of those that it picks. */
function without(message: Message, seq: number | undefined, isOut: (piece: Piece) => boolean): Message {
  const out = (kind: Piece["kind"], name: string, content: string | undefined, at = seq): boolean =>
    !!content && isOut({ key: `${at}:${digest(`${kind} ${content}`)}`, kind, name });
  const note: Part = { type: "text", text: REFUSED_NOTE };
  const kept = (parts: readonly Part[], name: string): Part[] =>
    parts.map((given) => {
      const { part, seq: at } = originals.get(given) ?? { part: given, seq };
      if (part.type === "text") return out("text", name, part.text, at) ? note : given;
      const [called, content] = [part.name ?? `an attachment (${part.mediaType})`, part.blob ?? part.data];
      // A refused PDF goes as its text, so that text is a piece too.
      const hasText = mayBePdf(part) && !out("attached-text", `the text of ${called}`, content, at);
      if (!out("attachment", called, content, at)) return given;
      return hasText ? textOnly(part) : note;
    });
  if (message.role === "user") return { role: "user", parts: kept(message.parts, "a message") };
  if (message.role === "tool") {
    const parts: Part[] = [{ type: "text", text: message.text }, ...(message.attachments ?? [])];
    return withResultParts(message, kept(parts, `a result of ${message.name}`));
  }
  const text = out("text", "a reply", message.text) ? REFUSED_NOTE : message.text;
  const calls = message.calls.map((call) =>
    out("text", `a call of ${call.name}`, JSON.stringify(call.input)) ? { ...call, input: {} } : call,
  );
  const hasReasoning = message.vendor !== undefined || message.reasoning !== undefined;
  const losesReasoning = hasReasoning && out("reasoning", "earlier reasoning", "all");
  const isSame = !losesReasoning && text === message.text && calls.every((call, at) => call === message.calls[at]);
  // A vendor's data may repeat the text and the calls, or sign them, so it goes with either.
  return isSame ? message : { role: "assistant", text, calls };
}
