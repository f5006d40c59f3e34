import type { ModelEvent } from "@turnwise/transcript/provider";

type Delta = Extract<ModelEvent, { type: "content.delta" | "reasoning.delta" | "call.delta" }>;

/**
 * Passes on a model's events in order, and joins the deltas that come in one tick, as those of one read of a socket do.
 * The journal would merge them too, but only after each had gone through the whole turn.
 */
export class JoinedDeltas {
  readonly #passOn: (event: ModelEvent) => void;
  /** The last delta that was passed on in this tick, and the texts that have followed it. */
  #first: Delta | undefined;
  #texts: string[] = [];
  #failure: { error: unknown } | undefined;

  constructor(passOn: (event: ModelEvent) => void) {
    this.#passOn = passOn;
  }

  add(event: ModelEvent): void {
    const first = this.#first;
    if (first && follows(event, first)) return void this.#texts.push(event.text);
    this.flush();
    this.#passOn(event);
    if (!isDelta(event) || event.text === "") return;
    this.#first = { ...event };
    process.nextTick(this.#flushAtEndOfTick);
  }

  /** Passes on what is held. It throws if that fails, or failed at the end of an earlier tick. */
  flush(): void {
    if (this.#failure) throw this.#failure.error;
    const first = this.#first;
    this.#first = undefined;
    if (first && this.#texts.length > 0) this.#passOn({ ...first, text: this.#texts.splice(0).join("") });
  }

  readonly #flushAtEndOfTick = (): void => {
    try {
      this.flush();
    } catch (error) {
      this.#failure = { error };
    }
  };
}

function isDelta(event: ModelEvent): event is Delta {
  return event.type === "content.delta" || event.type === "reasoning.delta" || event.type === "call.delta";
}

function follows(event: ModelEvent, first: Delta): event is Delta {
  if (event.type === "call.delta") return first.type === "call.delta" && event.index === first.index;
  return event.type === first.type;
}
