import type { OpenRequest } from "@turnwise/transcript";
import type { SummaryUpdate } from "@turnwise/transcript/store";
import { type Lists, listsOf, type WaitingTurn } from "../stores/listed.ts";

/** The open requests and the waiting turns that a summary lists, and which of them the store has yet to hear of. */
export class SummaryLists {
  private readonly requests = new Map<string, OpenRequest>();
  private readonly turns = new Map<string, WaitingTurn>();
  #mayEdit = false;
  /** The ids that changed since `take`. It is unset until the store has been given the whole lists once. */
  #changed: Set<string> | undefined;

  get hasRequests(): boolean {
    return this.requests.size > 0;
  }

  /** When the first of the turns is due, or `Infinity`. */
  get firstDue(): number {
    let first = Infinity;
    for (const { until } of this.turns.values()) first = Math.min(first, until);
    return first;
  }

  /** Call this if the store takes edits of a summary. */
  allowEdits(): void {
    this.#mayEdit = true;
  }

  putRequest(request: OpenRequest): void {
    this.requests.set(request.id, request);
    this.#changed?.add(request.id);
  }

  putTurn(turnId: string, until: number): void {
    this.turns.set(turnId, { turnId, until });
    this.#changed?.add(turnId);
  }

  remove(id: string): void {
    if (this.requests.delete(id) || this.turns.delete(id)) this.#changed?.add(id);
  }

  /** The lists for the next summary to be stored. */
  take(): Lists & Pick<SummaryUpdate, "removed"> {
    const changed = this.#changed && [...this.#changed];
    if (this.#mayEdit) this.#changed = new Set();
    if (!changed) return listsOf([...this.requests.values(), ...this.turns.values()]);
    return {
      ...listsOf(changed.flatMap((id) => this.requests.get(id) ?? this.turns.get(id) ?? [])),
      removed: changed.filter((id) => !this.requests.has(id) && !this.turns.has(id)),
    };
  }
}
