import { untilAborted } from "@turnwise/tools/gate";
import { type ErrorInfo, errorInfo, isTurnwiseError } from "@turnwise/transcript";
import type { Message, Provider } from "@turnwise/transcript/provider";
import { planReminder } from "../context/handoff.ts";
import { MediaAdapter } from "../context/media.ts";
import { endOf } from "../context/view.ts";
import { loadBlobs } from "../log/blobs.ts";
import { isOutOfReach, type Target } from "../targets.ts";
import { noteReset, stillSpent } from "./quota-wait.ts";
import { type Fit, Room } from "./room.ts";
import type { Run } from "./run.ts";
import { summarizerFor } from "./summarizer.ts";

/** The provider that had the conversation before this one. `error` is set if it failed. */
export interface Handover {
  from: string;
  error?: ErrorInfo;
}

/** One provider's attempt to produce a run's answer. */
export class Attempt<P extends Provider = Provider> {
  readonly run: Run;
  readonly target: Target<P>;
  readonly hasFallback: boolean;
  readonly media: MediaAdapter;
  readonly room: Room;
  /**
   * A change of provider that is not logged yet. Its event says how much history was carried over, which is known only
   * after the history has been fitted to this provider.
   */
  #handover: Handover | undefined;
  /** The last error that came from a model or an agent, and not from a plugin, a tool or the store. */
  #failure: { error: unknown; by: "provider" | "summarizer" | "rest" } | undefined;
  /** Set on an attempt made by `forStep`: the attempt that it is a step of. */
  #whole: Attempt<P> | undefined;

  constructor(run: Run, target: Target<P>, { hasFallback, handover }: { hasFallback: boolean; handover?: Handover }) {
    const { services, info } = run.turn;
    this.run = run;
    this.target = target;
    this.hasFallback = hasFallback;
    this.#handover = handover;
    this.media = new MediaAdapter(
      target.provider,
      (parts) => loadBlobs(services.store, info.conversationId, parts),
      (notice, part) => {
        if (!run.history.hasNoticed(notice.message, part)) run.scope.notice(notice);
      },
      run.signal,
    );
    const onFailure = (error: unknown): void => {
      this.#fail(error, "summarizer");
    };
    this.room = new Room(run, target, () => summarizerFor(run, target, { ...this.#handover, onFailure }));
  }

  /** With `waitForQuota`, throws instead of trying a provider whose quota is known to be used up. */
  assertNotSpent(): void {
    const { options, services } = this.run.turn;
    const until = options.waitForQuota && services.targets.rests.spentUntil(this.target);
    if (!until) return;
    this.#failure = { error: stillSpent(this.target.provider.id, until), by: "rest" };
    throw this.#failure.error;
  }

  /**
   * A copy of this attempt with plugins' changes for one step. If they chose another model, that model's failure does
   * not lead to a fallback.
   */
  forStep(run: Run, target: Target<P>): Attempt<P> {
    const hasFallback = this.hasFallback && target.reference === this.target.reference;
    const step = new Attempt(run, target, { hasFallback, handover: this.#handover });
    step.#whole = this;
    return step;
  }

  /** Calls the provider, and gives up on it when the run is stopped. */
  async call<Value>(work: (provider: P) => Value | Promise<Value>): Promise<Value> {
    try {
      this.run.signal.throwIfAborted();
      return await untilAborted(this.run.signal, work(this.target.provider));
    } catch (error) {
      this.#fail(error, "provider");
      throw error;
    }
  }

  /** Converts the attachments in these messages to forms that this provider accepts. */
  async adapt(messages: readonly Message[]): Promise<readonly Message[]> {
    return this.run.history.read().hasMedia ? this.media.adapt(messages) : messages;
  }

  /** Makes the history fit the provider's window, and logs a change of provider. */
  async prepareHistory(fit: Fit): Promise<void> {
    const { history, scope, turn, worker, depth } = this.run;
    await this.room.fit(fit);
    const isNewToIt = this.#handover || (fit.session === "new" && depth === 0);
    if (this.#handover) {
      const { seqs } = history.read();
      const { compaction } = this.room.read();
      const countTo = (end = 0): number => seqs.findLastIndex((seq) => seq <= end) + 1;
      const summarized = compaction?.summary ? countTo(compaction.through) : 0;
      const replaced = countTo(endOf(compaction));
      this.#logHandover({ carried: seqs.length - replaced, summarized, dropped: replaced - summarized });
    }
    const reminder = isNewToIt && !worker && planReminder(turn.port.ledger.plan);
    if (reminder) scope.write(reminder);
  }

  /**
   * Shrinks the request after a context overflow. The window is asked for again, since the error may have revealed it.
   * Resolves to false if the request cannot be made smaller.
   */
  async makeRoom(): Promise<boolean> {
    return this.room.shrink(await this.call((provider) => provider.contextTokens?.(this.target.model)));
  }

  /** Ends this attempt so that the next provider can go on. Throws the error if that would not help, or there is none. */
  failOver(error: unknown): Handover {
    const { scope, turn, signal } = this.run;
    signal.throwIfAborted();
    const failure = this.#failure;
    if (!failure || failure.error !== error || !isTurnwiseError(error) || !isOutOfReach(error.code)) throw error;
    if (failure.by === "provider") turn.services.targets.rest(this.target, error);
    noteReset(turn, error);
    if (!this.hasFallback) throw error;
    scope.endItems("discard");
    scope.close("interrupted");
    // This fallback failed before it logged its switch, so log the switch for it.
    if (this.#handover?.error) this.#logHandover({ carried: 0, summarized: 0, dropped: 0 });
    return { from: this.target.reference, error: turn.mask.value(errorInfo(error)) };
  }

  #fail(error: unknown, by: "provider" | "summarizer"): void {
    const owner = this.#whole?.target.reference === this.target.reference ? this.#whole : this;
    owner.#failure = { error, by };
  }

  #logHandover(counts: { carried: number; summarized: number; dropped: number }): void {
    if (this.#whole) this.#whole.#logHandover(counts);
    else if (this.#handover)
      this.run.scope.write({ type: "provider.switched", ...this.#handover, to: this.target.reference, ...counts });
    this.#handover = undefined;
  }
}
