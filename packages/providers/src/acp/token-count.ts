import { setTimeout } from "node:timers/promises";

export interface SessionTokens {
  output: number | undefined;
  /** Whether the only call that gave tokens is the one for the session's title. Absent until that can be told. */
  isTitleOnly?: boolean | undefined;
}

/** The agent may not have written its figures yet, so they are read this often, 50 ms apart. */
const TRIES = 20;

/**
 * For an agent that takes half an answer for a whole one, and reports no tokens over ACP. A model's stream gives its
 * tokens last, so the session's own count does not grow when that stream stops short.
 */
export class TokenCount {
  readonly #read: () => Promise<SessionTokens | undefined>;
  #before: number | undefined;

  constructor(read: () => Promise<SessionTokens | undefined>) {
    this.#read = read;
  }

  /** Call it while the agent waits for us: before a prompt, and before each call. */
  async mark(): Promise<void> {
    this.#before = (await this.#read())?.output;
  }

  /** Whether the model call since the mark stopped short. `counted` keeps the models whose servers give tokens. */
  async stoppedShort(model: string, counted: Set<string>): Promise<boolean> {
    if (!this.#before) return this.#firstStoppedShort();
    for (let tries = counted.has(model) ? TRIES : 0; (await this.#read())?.output === this.#before; tries--) {
      if (tries === 0) return counted.delete(model);
      await setTimeout(50);
    }
    counted.add(model);
    return false;
  }

  /** The same model makes the title, so the title's tokens show that a whole answer would have had some. */
  async #firstStoppedShort(): Promise<boolean> {
    for (let tries = TRIES; ; tries--) {
      const tokens = await this.#read();
      if (!tokens || tokens.isTitleOnly === false || tries === 0) return tokens?.isTitleOnly === true;
      await setTimeout(50);
    }
  }
}
