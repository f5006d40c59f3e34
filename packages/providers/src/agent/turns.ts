import { settlesWithin } from "@turnwise/process";
import { type FinishReason, messageOf, TurnwiseError } from "@turnwise/transcript";

export type Outcome = { reason?: FinishReason };

export interface TurnHandlers<Frame> {
  /** Whether a frame shows that the agent has started to work. */
  begins(frame: Frame): boolean;
  handle(frame: Frame): void;
  /** The agent began a turn that nobody prompted. */
  wake(): void;
}

/** A session's running turn. When the agent starts one by itself, its frames wait here until somebody takes it up. */
export class Turns<Frame> {
  readonly #handlers: TurnHandlers<Frame>;
  #current: PromiseWithResolvers<Outcome> | undefined;
  #held: Frame[] | undefined;
  #failure: Error | undefined;

  constructor(handlers: TurnHandlers<Frame>) {
    this.#handlers = handlers;
  }

  /** The running turn's outcome, if one runs. */
  get running(): Promise<Outcome> | undefined {
    return this.#current?.promise;
  }

  get waiting(): boolean {
    return this.#held !== undefined;
  }

  receive(frame: Frame): void {
    if (this.#held) {
      this.#held.push(frame);
    } else if (!this.#current && this.#handlers.begins(frame)) {
      this.#held = [frame];
      this.#handlers.wake();
    } else {
      this.#handle(frame);
    }
  }

  /** Opens a turn, calls `start`, then hands over what was held. A rejection from `start` fails the turn. */
  run(start?: () => Promise<void>): Promise<Outcome> {
    if (this.#failure) return Promise.reject(this.#failure);
    const turn = Promise.withResolvers<Outcome>();
    const held = this.#held ?? [];
    this.#current = turn;
    this.#held = undefined;
    start?.().catch((error) => this.#current === turn && this.finish(error));
    for (const frame of held) this.receive(frame);
    return turn.promise;
  }

  finish(outcome: Outcome | Error): void {
    if (outcome instanceof Error) this.#current?.reject(outcome);
    else this.#current?.resolve(outcome);
    this.#current = undefined;
  }

  /** Calls `stop` if a turn runs, and waits for its end. `false` means that the agent did not stop in time. */
  async cancel(stop: () => void, timeoutMs = 15_000): Promise<boolean> {
    const turn = this.#current;
    if (!turn) return true;
    stop();
    await settlesWithin(turn.promise, timeoutMs);
    if (this.#current !== turn) return true;
    this.finish({});
    return false;
  }

  /** Fails the running turn, and every later one. */
  end(error: Error): void {
    this.#failure ??= error;
    this.finish(error);
  }

  /** A frame that we misread fails its own turn, not the process, which other sessions may share. */
  #handle(frame: Frame): void {
    try {
      this.#handlers.handle(frame);
    } catch (cause) {
      const problem = `The agent sent a message that could not be read: ${messageOf(cause)}.`;
      this.finish(new TurnwiseError({ code: "bad-response", problem, remedy: "Run `turnwise doctor`.", cause }));
    }
  }
}
