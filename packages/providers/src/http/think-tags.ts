type Write = (text: string) => void;

/** A model can loop on white space, which must not be held back, or looked through, without end. */
export const maxUndecidedChars = 256;

const opening = "<think>";
const closing = "</think>";

/** Routes a leading `<think>` block to reasoning, however its tags are split. A later one is the answer's own text. */
export class ThinkTags {
  readonly #content: Write;
  readonly #reasoning: Write;
  #state: "start" | "thinking" | "gap" | "answer" = "start";
  #held = "";

  constructor(content: Write, reasoning: Write) {
    this.#content = content;
    this.#reasoning = reasoning;
  }

  push(text: string): void {
    if (this.#state === "answer") this.#content(text);
    else if (this.#state === "start") this.#start(text);
    else if (this.#state === "thinking") this.#think(text);
    else this.#answer(text.trimStart());
  }

  end(): void {
    if (this.#held !== "") (this.#state === "thinking" ? this.#reasoning : this.#content)(this.#held);
    this.#held = "";
  }

  #start(piece: string): void {
    const text = this.#held + piece;
    const trimmed = text.trimStart();
    this.#held = "";
    if (trimmed.startsWith(opening)) {
      this.#state = "thinking";
      this.#think(trimmed.slice(opening.length));
    } else if (opening.startsWith(trimmed) && text.length < maxUndecidedChars) this.#held = text;
    else this.#answer(text);
  }

  #think(piece: string): void {
    const text = this.#held + piece;
    const close = text.indexOf(closing);
    const last = text.lastIndexOf("<");
    const end = close !== -1 ? close : last !== -1 && closing.startsWith(text.slice(last)) ? last : text.length;
    if (end > 0) this.#reasoning(text.slice(0, end));
    this.#held = close === -1 ? text.slice(end) : "";
    if (close === -1) return;
    this.#state = "gap";
    this.#answer(text.slice(close + closing.length).trimStart());
  }

  #answer(text: string): void {
    if (text === "") return;
    this.#state = "answer";
    this.#content(text);
  }
}

/**
 * Some chat templates put the opening tag in the prompt, so that only the closing one is seen. It counts after the end
 * of a line or a sentence, outside code and JSON: prose that speaks of the tag stays as it is.
 */
export function unopenedThought(answer: string): { reasoning: string; text: string } | undefined {
  const close = answer.indexOf(closing);
  if (close === -1) return undefined;
  const before = answer.slice(0, close);
  const isQuoted = before.includes(opening) || before.split("```").length % 2 === 0 || /^\s*[{[]/.test(before);
  if (isQuoted || !/^[\n.!?。]?$/.test(before.slice(-1))) return undefined;
  return { reasoning: before.trim(), text: answer.slice(close + closing.length).trimStart() };
}
