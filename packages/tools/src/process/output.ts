import { stripVTControlCharacters } from "node:util";

/** Keeps the start and the end of a stream of text, in memory that does not grow with it. */
export class CappedOutput {
  readonly #half: number;
  #head = "";
  #tail = "";
  #length = 0;

  constructor(maxCharacters: number) {
    this.#half = maxCharacters / 2;
  }

  add(text: string): void {
    this.#length += text.length;
    const room = this.#half - this.#head.length;
    this.#head += text.slice(0, room);
    const rest = text.slice(room);
    this.#tail = (rest.length >= this.#half ? rest : this.#tail + rest).slice(-this.#half);
  }

  /** `advice` tells the reader how to see what was left out. */
  text(advice = ""): string {
    const omitted = this.#length - this.#head.length - this.#tail.length;
    if (omitted === 0) return clean(this.#head + this.#tail);
    return `${clean(this.#head)}\n[${`${omitted} characters left out. ${advice}`.trim()}]\n${clean(this.#tail)}`;
  }
}

/** Drops colours and control characters, and of a line that a progress bar rewrote, all but its last state. */
export function clean(text: string): string {
  return stripVTControlCharacters(text)
    .split("\n")
    .map((line) => line.split("\r").findLast((state) => state !== "") ?? "")
    .join("\n")
    .replace(/[^\P{Cc}\n\t]/gu, "")
    .toWellFormed();
}
