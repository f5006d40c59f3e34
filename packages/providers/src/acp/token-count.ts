import { setTimeout } from "node:timers/promises";

/**
 * For an agent that takes half an answer for a whole one, and reports no tokens over ACP. A model's stream gives its
 * tokens last, so the session's own count does not grow when that stream stops short.
 */
export class TokenCount {
  readonly #read: () => Promise<number | undefined>;
  #before: number | undefined;

  constructor(read: () => Promise<number | undefined>) {
    this.#read = read;
  }

  /** Call it while the agent waits for us: before a prompt, and before each call. */
  async mark(): Promise<void> {
    this.#before = await this.#read();
  }

  /** Whether the model call since the mark stopped short. `counted` keeps the models whose servers give tokens. */
  async stoppedShort(model: string, counted: Set<string>): Promise<boolean> {
    // The first tokens of a session may be those of its title.
    if (!this.#before) return false;
    // The agent may not have written them yet.
    for (let tries = counted.has(model) ? 20 : 0; (await this.#read()) === this.#before; tries--) {
      if (tries === 0) return counted.delete(model);
      await setTimeout(50);
    }
    counted.add(model);
    return false;
  }
}
