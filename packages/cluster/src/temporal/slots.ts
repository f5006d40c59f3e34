/** Limits how many conversations a worker advances at once, whether they came as offers or as activities. */
export class Slots {
  readonly #max: number;
  /** How many calls are advancing each conversation. They share one slot. */
  readonly #running = new Map<string, number>();
  readonly #waiting: (() => void)[] = [];

  constructor(max: number) {
    this.#max = max;
  }

  hasRoom(conversationId = ""): boolean {
    return this.#running.size < this.#max || this.#running.has(conversationId);
  }

  async run<Value>(conversationId: string, work: () => Promise<Value>): Promise<Value> {
    while (!this.hasRoom(conversationId)) await new Promise<void>((resolve) => this.#waiting.push(resolve));
    this.#count(conversationId, 1);
    try {
      return await work();
    } finally {
      this.#count(conversationId, -1);
      // All of them, since the first may only join a slot that is in use.
      for (const wake of this.#waiting.splice(0)) wake();
    }
  }

  #count(conversationId: string, change: number): void {
    const count = (this.#running.get(conversationId) ?? 0) + change;
    if (count === 0) this.#running.delete(conversationId);
    else this.#running.set(conversationId, count);
  }
}
