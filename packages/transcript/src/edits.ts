import type { Entry, TurnState } from "./state.ts";
import type { Source } from "./values.ts";

const SEARCHES_BEFORE_MAP = 16;

/** What one call of `reduce` has copied so far, and may therefore write to, and where it has found things. */
export class Edits {
  readonly #owned = new Set<object>();
  /** The ids that a list may hold, and where each was last. Without them, an entry is sought among all the others. */
  readonly #places = new Map<Entry[], Map<string, number>>();
  readonly #sources = new Map<Source[], Map<string | undefined, number>>();
  /** Where the first `count` turns are, by id. Turns are only ever added, at the end. */
  readonly #turns = { count: 0, places: new Map<string, number>(), searches: 0 };
  /** All the turns before this one have ended. */
  #firstUnended = 0;

  /** Gives a value that may be written to: a copy, the first time that it is met. */
  own<Value extends object>(value: Value): Value {
    if (this.#owned.has(value)) return value;
    const copy = (Array.isArray(value) ? value.slice() : { ...value }) as Value;
    this.#owned.add(copy);
    return copy;
  }

  /** Finds an entry and makes it writable. Recent entries are the ones that change, so it looks from the end. */
  find(entries: Entry[], id: string): Entry | undefined {
    const places = this.#places.get(entries);
    let index = places?.get(id) ?? -1;
    if (!places || (index >= 0 && entries[index]?.id !== id)) index = entries.findLastIndex((entry) => entry.id === id);
    const entry = entries[index];
    if (entry) entries[index] = this.own(entry);
    else if (!places) this.#places.set(entries, new Map(entries.map((other, place) => [other.id, place])));
    this.note(entries, id, entry ? index : entries.length);
    return entry && entries[index];
  }

  /** -1 if there is none. One event is cheaper to place by a search, and many by a map. */
  indexOfTurn(turns: readonly TurnState[], id: string): number {
    const known = this.#turns;
    if (turns.at(-1)?.id === id) return turns.length - 1;
    if (known.searches++ < SEARCHES_BEFORE_MAP) return turns.findLastIndex((turn) => turn.id === id);
    for (; known.count < turns.length; known.count++)
      known.places.set((turns[known.count] as TurnState).id, known.count);
    return known.places.get(id) ?? -1;
  }

  /** The first turn that is queued and waits for no time. */
  nextToStart(turns: readonly TurnState[]): TurnState | undefined {
    while (turns[this.#firstUnended]?.endedAt !== undefined) this.#firstUnended++;
    for (let index = this.#firstUnended; index < turns.length; index++) {
      const turn = turns[index] as TurnState;
      if (turn.status === "queued" && turn.waitsUntil === undefined) return turn;
    }
    return undefined;
  }

  /** Adds sources to a list that has each once. One that is cited again keeps its place. */
  withSources(list: Source[], added: readonly Source[]): Source[] {
    const keyOf = ({ location, title }: Source): string | undefined => location ?? title;
    const sources = this.own(list);
    const places = this.#sources.get(sources) ?? new Map(sources.map((source, index) => [keyOf(source), index]));
    this.#sources.set(sources, places);
    for (const source of added) {
      const index = places.get(keyOf(source)) ?? sources.length;
      places.set(keyOf(source), index);
      sources[index] = source;
    }
    return sources;
  }

  /** For an entry that is added without having been sought. */
  note(entries: Entry[], id: string, place: number = entries.length): void {
    this.#places.get(entries)?.set(id, place);
  }
}
