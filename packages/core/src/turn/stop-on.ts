import type { EventBody } from "@turnwise/transcript";

/** Watches the events of a turn and its workers for a completed call of a tool that `stopOn` names. */
export class StopOn {
  /** No new step or call starts while this is set. A message that is added to the turn clears it. */
  isReached = false;
  readonly #names: readonly string[];
  readonly #underWay = new Set<string>();
  #settled = Promise.withResolvers<void>();

  constructor(names: readonly string[], earlier: readonly EventBody[]) {
    this.#names = names;
    for (const event of earlier) this.observe(event);
  }

  /** Resolves once such a call has completed, and the other calls that were under way have ended. */
  get settled(): Promise<void> {
    return this.#settled.promise;
  }

  observe(event: EventBody): void {
    if (event.type === "input.added" && event.origin !== "restart" && this.isReached) {
      this.isReached = false;
      if (this.#underWay.size === 0) this.#settled = Promise.withResolvers();
    }
    let inner = event;
    while (inner.type === "activity.event") inner = inner.event;
    if (inner.type !== "activity.upsert") return;
    const { id, kind, name, status } = inner.activity;
    if (kind !== "agent" && (status === "running" || status === "waiting")) this.#underWay.add(id);
    else this.#underWay.delete(id);
    this.isReached ||= status === "completed" && this.#names.includes(name);
    if (this.isReached && this.#underWay.size === 0) this.#settled.resolve();
  }
}
