import type { ToolSchema } from "@turnwise/transcript/plugin";
import { type PastedCall, parseBareCalls, parseTaggedCalls, tags } from "./call-formats.ts";
import { maxUndecidedChars } from "./think-tags.ts";

const bareStarts = ["{", "[", "```"];
const fences = ["```", "~~~"];
const lineStarts = [...tags, ...fences];

/**
 * Finds the calls that a weak model wrote as text. Bare JSON counts only as the whole answer; a tagged call must begin
 * a line outside a code fence, with nothing but calls after it. Text that may be a call is held back until the end,
 * and then passed on unchanged if it was not one.
 */
export class TextCalls {
  readonly #tools: readonly ToolSchema[];
  readonly #write: (text: string) => void;
  #state: "line-start" | "line" | "suspect" = "line-start";
  #held = "";
  #isFirst = true;
  #isFenced = false;

  constructor(tools: readonly ToolSchema[], write: (text: string) => void) {
    this.#tools = tools;
    this.#write = write;
  }

  push(text: string): void {
    for (const piece of text.split(/(?<=\n)/)) {
      if (this.#state === "line") this.#pass(piece);
      else this.#held += piece;
      if (this.#state === "line-start" && this.#held !== "") this.#judgeLine();
    }
  }

  /** With `recover` off, as when the answer was cut short or has real calls, all that was held is text. */
  end(recover: boolean): PastedCall[] {
    const held = this.#held;
    this.#held = "";
    if (recover && this.#state === "suspect") {
      const text = held.trim();
      const calls = (this.#isFirst && parseBareCalls(text)) || parseTaggedCalls(text, this.#tools);
      if (calls?.length && calls.every(({ name }) => this.#tools.some((tool) => tool.name === name))) return calls;
    }
    if (held !== "") this.#write(held);
    return [];
  }

  #judgeLine(): void {
    const line = this.#held.trimStart();
    const mayWait = this.#held.length < maxUndecidedChars;
    const begins = (start: string): boolean => line.startsWith(start);
    if ((!this.#isFenced && tags.some(begins)) || (this.#isFirst && bareStarts.some(begins))) {
      // A fence that names another language is code, and should stream.
      const isCode = /^```(?!json|tool)\w*\n/.test(line) && !line.startsWith("```\n");
      if (mayWait && line.startsWith("```") && !line.includes("\n")) return;
      if (!isCode) {
        this.#state = "suspect";
        return;
      }
    }
    if (mayWait && lineStarts.some((start) => start.length > line.length && start.startsWith(line))) return;
    if (fences.some(begins)) this.#isFenced = !this.#isFenced;
    const held = this.#held;
    this.#held = "";
    this.#isFirst = false;
    this.#pass(held);
  }

  #pass(text: string): void {
    this.#state = text.endsWith("\n") ? "line-start" : "line";
    this.#write(text);
  }
}
