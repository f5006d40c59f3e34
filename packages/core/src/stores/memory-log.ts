import { isDelta, isTurnEnd, type TurnwiseEvent } from "@turnwise/transcript";
import { frozen } from "../frozen.ts";
import { countLeading } from "../sorted.ts";
import { saidIn, wordsIn } from "./search.ts";

/** One conversation's events in memory. They are shared with the writer and with readers, never copied. */
export class MemoryLog {
  readonly events: TurnwiseEvent[] = [];
  /** The `seq` of each open turn's first delta, so that pruning costs the length of the turn and not of the log. */
  readonly #firstDeltas = new Map<string, number>();
  /** The words of the events up to `seq`. Only a search brings it up to date. */
  readonly #said = { seq: 0, words: "" };

  constructor(events: TurnwiseEvent[]) {
    this.append(events);
  }

  append(events: TurnwiseEvent[]): void {
    for (const event of events) {
      this.events.push(frozen(event));
      // V8 keeps a text that was merged from deltas as its pieces, at ten times the size, until something reads it.
      if ("text" in event) Buffer.byteLength(event.text);
      const { turnId } = event;
      if (turnId === undefined) continue;
      if (isTurnEnd(event)) this.#prune(turnId);
      else if (isDelta(event) && !this.#firstDeltas.has(turnId)) this.#firstDeltas.set(turnId, event.seq);
    }
  }

  read(after: number, limit: number): TurnwiseEvent[] {
    const start = this.#indexAfter(after);
    return this.events.slice(start, start + limit);
  }

  /** The words of all that was said, with spaces between them. */
  get words(): string {
    const said = this.#said;
    const fresh = this.read(said.seq, Infinity);
    if (fresh.length > 0) said.words += ` ${wordsIn(fresh.map(saidIn).join("\n")).join(" ")}`;
    said.seq = fresh.at(-1)?.seq ?? said.seq;
    return said.words;
  }

  #prune(turnId: string): void {
    const firstDelta = this.#firstDeltas.get(turnId);
    if (firstDelta === undefined) return;
    this.#firstDeltas.delete(turnId);
    for (const event of this.events.splice(this.#indexAfter(firstDelta - 1))) {
      if (event.turnId !== turnId || !isDelta(event)) this.events.push(event);
    }
  }

  #indexAfter(seq: number): number {
    return countLeading(this.events, (event) => event.seq <= seq);
  }
}
