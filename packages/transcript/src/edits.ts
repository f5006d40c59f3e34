import type { Entry } from "./state.ts";

/** What one call of `reduce` has copied so far, and may therefore write to. */
export class Edits {
  readonly #owned = new Set<object>();
  /** The ids that a list may hold. Without them, each new entry of a long turn would be sought among all the others. */
  readonly #ids = new Map<Entry[], Set<string>>();

  /** Gives a value that may be written to: a copy, the first time that it is met. */
  own<Value extends object>(value: Value): Value {
    if (this.#owned.has(value)) return value;
    const copy = (Array.isArray(value) ? value.slice() : { ...value }) as Value;
    this.#owned.add(copy);
    return copy;
  }

  /** Finds an entry and makes it writable. Recent entries are the ones that change, so it looks from the end. */
  find(entries: Entry[], id: string): Entry | undefined {
    const isNew = this.#ids.get(entries)?.has(id) === false;
    const index = isNew ? -1 : entries.findLastIndex((entry) => entry.id === id);
    const entry = entries[index];
    if (entry) entries[index] = this.own(entry);
    else if (!this.#ids.has(entries)) this.#ids.set(entries, new Set(entries.map((other) => other.id)));
    this.note(entries, id);
    return entry && entries[index];
  }

  /** For an entry that is added without having been sought. */
  note(entries: Entry[], id: string): void {
    this.#ids.get(entries)?.add(id);
  }
}
