import { setTimeout as sleep } from "node:timers/promises";
import {
  type DeepPartial,
  emptyState,
  errorInfo,
  isDelta,
  isTurnEnd,
  isTurnwiseError,
  reduce,
  resultOf,
  type TurnResult,
  type TurnState,
  TurnwiseError,
  type TurnwiseEvent,
} from "@turnwise/transcript";
import type { NewConversation } from "@turnwise/transcript/store";
import { invalidOutput } from "../context/output.ts";
import { cancelled, cancelledBy, causeOfCancel, incomplete, interrupted, timedOut } from "../errors.ts";
import { currentHold, type Hold, mayWait, waitsForItself } from "../holds.ts";
import { longId } from "../ids.ts";
import { findCommand } from "../log/lookup.ts";
import type { Input, SendOptions } from "../options.ts";
import type { Caller } from "../schedule/senders.ts";
import { ignoring } from "../stores/errors.ts";
import { Feed, type FeedOptions, restoreDeltas } from "./feed.ts";
import { submitSteering } from "./interject.ts";
import { partialsOf } from "./partials.ts";
import type { Runtime } from "./runtime.ts";
import { type Accepted, type Signals, type Submission, submit } from "./submit.ts";

/** A tool or hook that reads `result` and returns within this time was not waiting for it. */
const OWN_WAIT_MS = 50;
const STUCK_MS = 500;

/**
 * One turn's events, from its first to its last. The turn runs whether or not anyone iterates, but leaving the loop
 * early cancels it, unless you only joined it. The loop throws only when the turn, or its ending, cannot be stored.
 */
export interface Turn<Output = unknown> extends AsyncIterable<TurnwiseEvent> {
  readonly id: string;
  /** Resolves once the store has the turn, and rejects if it was refused. Nobody has to await it. */
  readonly queued: Promise<void>;
  /** Never rejects. */
  readonly result: Promise<TurnResult<Output>>;
  /** The answer. Rejects if the turn failed, was cancelled, or was cut short by a limit or a content filter. */
  text(): Promise<string>;
  /**
   * With `output`: the answer so far, each time that it grows. It is not validated, and starts again after a repair or
   * a failover. The loop ends with the turn, whatever its `result`, and leaving it early cancels as the turn's own does.
   */
  partials(): AsyncIterable<DeepPartial<Output>>;
  /** Resolves once the cancel is stored, and rejects if it cannot be. `result` says how the turn ended. */
  cancel(): Promise<void>;
  /** Adds a message to the running turn. Rejects with `turn-ended` if it is too late. */
  steer(input: Input): Promise<void>;
  /** Goes on with this turn's options, context and type of output, even if other turns have run since. */
  continue(options?: Omit<SendOptions, "output">): Turn<Output>;
}

interface HandleOptions {
  id: string;
  conversation: NewConversation;
  signal?: AbortSignal;
  /** Set if this handle sends a new turn. Unset if it might only be joining one that already exists. */
  isNew?: boolean;
  /** Posts the turn, or finds it. */
  accept(caller: Caller, signals: Signals): Promise<Accepted>;
  /** Called before `result` resolves. `stuck` is whether the turn's model became the conversation's. */
  onEnd?(stuck: boolean): void;
  continue?(options?: SendOptions): Turn;
}

/** Sends a turn without a `Conversation` handle. */
export function sendOnce(runtime: Runtime, submission: Submission): Turn {
  const { conversation, options } = submission;
  const accept: HandleOptions["accept"] = (caller, signals) => submit(runtime, submission, caller, signals);
  return new TurnHandle(runtime, { id: longId(), conversation, signal: options.signal, accept });
}

/** A view of one turn in the log. It works the same whichever process runs the turn. */
export class TurnHandle<Output> implements Turn<Output> {
  readonly id: string;
  readonly #runtime: Runtime;
  readonly #options: HandleOptions;
  readonly #conversationId: string;
  readonly #caller: Caller;
  /** The tool or hook that made this handle, which must not wait for a turn that waits for it. */
  readonly #madeIn: Hold | undefined;
  readonly #accepted = Promise.withResolvers<Accepted>();
  readonly #result: Promise<TurnResult<Output>>;
  readonly #feeds = new Set<Feed>();
  /** Keeps a turn that is not yet posted from ever starting. */
  readonly #stop = new AbortController();
  /** Why this handle stopped following the turn before its ending. The turn itself may go on. */
  #failure: { error: unknown } | undefined;
  /** Set just before `result` resolves. */
  #settled = false;
  /** Set while this send waits for the conversation's earlier calls. */
  #isInLine = true;

  constructor(runtime: Runtime, options: HandleOptions) {
    this.id = options.id;
    this.#runtime = runtime;
    this.#options = options;
    this.#conversationId = options.conversation.id;
    this.#caller = { turnId: this.id, sent: false, fail: (error) => this.#fail(error) };
    this.#madeIn = currentHold(runtime.store);
    this.#result = this.#collect();
    this.#accept().then(this.#accepted.resolve, this.#accepted.reject);
  }

  get queued(): Promise<void> {
    if (this.#madeIn?.blocks === "line") this.#refuseOwnWait();
    return handled(this.#accepted.promise.then(() => {}));
  }

  get result(): Promise<TurnResult<Output>> {
    this.#refuseOwnWait();
    return this.#result;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<TurnwiseEvent> {
    this.#refuseOwnWait();
    const { after, joined } = await this.#accepted.promise;
    const feed = this.#follow(after, { only: (event) => event.turnId === this.id });
    const missingBefore = restoreDeltas(after);
    let reachedEnd = false;
    try {
      for (;;) {
        for (const event of await feed.next()) {
          const missing = missingBefore(event);
          if (missing) yield missing;
          reachedEnd = isTurnEnd(event);
          yield event;
          if (reachedEnd) return;
        }
      }
    } catch (error) {
      reachedEnd = true;
      if (!isTurnwiseError(error, "closed")) throw error;
    } finally {
      feed.close();
      this.#feeds.delete(feed);
      if (!reachedEnd && !joined) await this.cancel().catch(ignoring("closed"));
    }
  }

  async text(): Promise<string> {
    const { status, reason, text, error } = await this.result;
    if (status === "failed") throw TurnwiseError.from(error);
    if (status === "cancelled") throw reason === "timeout" ? timedOut() : cancelled();
    if (reason !== "done") throw incomplete(reason);
    return text;
  }

  partials(): AsyncIterable<DeepPartial<Output>> {
    return partialsOf(this) as AsyncIterable<DeepPartial<Output>>;
  }

  cancel(): Promise<void> {
    return this.#cancel(cancelled());
  }

  #cancel(reason: TurnwiseError): Promise<void> {
    this.#stopEarly(reason);
    const store = async (): Promise<void> => {
      if (this.#failure) this.#runtime.assertOpen();
      else if (this.#settled) return;
      await this.#runtime.engine.cancel(this.#conversationId, this.id, reason);
    };
    // A turn that was refused has nothing to cancel.
    return handled(this.#accepted.promise.then(store, () => {}));
  }

  steer(input: Input): Promise<void> {
    return this.#runtime.inLine(this.#conversationId, (signal) =>
      submitSteering(this.#runtime, this.#options.conversation, { turnId: this.id, input, signal }),
    );
  }

  continue(options?: Omit<SendOptions, "output">): Turn<Output> {
    return this.#options.continue?.(options) as Turn<Output>;
  }

  async #accept(): Promise<Accepted> {
    const { engine } = this.#runtime;
    this.#runtime.assertOpen();
    return engine.work.inLine(this.#conversationId, async (interrupt) => {
      this.#isInLine = false;
      const accepted = await this.#options.accept(this.#caller, { cancel: this.#stop.signal, interrupt });
      this.#caller.accepted = true;
      await engine.wake(this.#conversationId).catch(async (error) => {
        // The caller is about to hear that this failed, so it must not run when the scheduler is back.
        if (!accepted.joined) await engine.stops.post(this.#conversationId, this.id, errorInfo(error));
        throw error;
      });
      return accepted;
    });
  }

  async #collect(): Promise<TurnResult<Output>> {
    const leave = this.#runtime.engine.senders.add(this.#conversationId, this.#caller);
    const unlisten = this.#cancelOn(this.#options.signal);
    // Folded once, at the end: each fold copies the turn's list of entries.
    const events: TurnwiseEvent[] = [];
    const failure = await this.#readToEnd(events).catch((error) => (this.#failure = { error }));
    const { turns, model } = reduce(emptyState(), events);
    const failed = (error: unknown): TurnResult =>
      resultOf({
        entries: [],
        usage: {},
        ...turns[0],
        ...(isTurnwiseError(error, "cancelled")
          ? { status: "cancelled", ...causeOfCancel(errorInfo(error)) }
          : { status: "failed", error: errorInfo(this.#caller.cutOff ? interrupted() : error) }),
      });
    const result = failure ? failed(failure.error) : await this.#typed(resultOf(turns[0] as TurnState)).catch(failed);
    this.#settled = true;
    this.#options.onEnd?.(model !== undefined);
    unlisten();
    leave();
    return result as TurnResult<Output>;
  }

  /** Adds the turn's events, without deltas, to `own`. */
  async #readToEnd(own: TurnwiseEvent[]): Promise<void> {
    const { engine, options } = this.#runtime;
    const id = this.#conversationId;
    // Other turns' events do not wake this reader, since many may be queued.
    const only = (event: TurnwiseEvent): boolean =>
      event.turnId === this.id ? !isDelta(event) : event.type === "request.resolved";
    const feed = this.#follow((await this.#accepted.promise).after, { only });
    try {
      for (;;) {
        const events = await feed.next();
        for (const event of events) if (event.turnId === this.id) own.push(event);
        // The process that stored an answer may lack the providers or tools to go on with the turn.
        const answered = events.some(({ type }) => type === "request.resolved");
        if (answered && !options.scheduler && !engine.drivers.has(id)) await engine.wake(id);
        if (events.some((event) => event.turnId === this.id && isTurnEnd(event))) return;
      }
    } finally {
      feed.close();
    }
  }

  /**
   * Cancels a turn that is not posted yet. If it is stuck behind another call's hook, its caller is failed early. The
   * turn is still stored as cancelled later.
   */
  #stopEarly(reason: TurnwiseError): void {
    this.#stop.abort(reason);
    if (!this.#isInLine || !this.#options.isNew) return;
    setTimeout(() => this.#isInLine && this.#fail(this.#stop.signal.reason), STUCK_MS);
  }

  /** The signal of a caller who only joined the turn cancels nothing. */
  #cancelOn(signal: AbortSignal | undefined): () => void {
    const cancel = (): void => {
      const reason = cancelledBy(signal?.reason);
      this.#stopEarly(reason);
      handled(this.#accepted.promise.then(({ joined }) => (joined ? undefined : this.#cancel(reason))));
    };
    // `signal` may be any value here. `submit` refuses one that is not an AbortSignal.
    if (signal?.aborted) cancel();
    else signal?.addEventListener?.("abort", cancel);
    return () => signal?.removeEventListener?.("abort", cancel);
  }

  /** The log has the JSON that the model sent. The caller gets what its schema makes of that. */
  async #typed(result: TurnResult): Promise<TurnResult> {
    const { output } = result;
    const validation =
      output === undefined ? undefined : await this.#caller.given?.validateOutput?.(structuredClone(output));
    if (validation?.ok === false) throw invalidOutput(validation.problem);
    return (validation ? { ...result, output: validation.value } : result) as TurnResult;
  }

  /** Breaks a deadlock: fails the turn if it is queued behind the tool or hook that sent it and now waits for it. */
  #refuseOwnWait(): void {
    const hold = this.#madeIn;
    const { engine, store } = this.#runtime;
    const id = this.#conversationId;
    if (!hold || mayWait(hold, id, this.#result)) return;
    const refuse = async (): Promise<void> => {
      await sleep(OWN_WAIT_MS);
      // A turn that has ended waits for nothing.
      const isWaiting = async (): Promise<boolean> => (await findCommand(store, id, "send", this.id)) !== undefined;
      if (hold.blocks === "turn" && !(await this.#accepted.promise.then(isWaiting, () => false))) return;
      if (this.#settled || mayWait(hold, id, this.#result)) return;
      const error = waitsForItself();
      this.#stop.abort(error);
      if (this.#caller.sent) await engine.stops.post(id, this.id, errorInfo(error));
      this.#fail(error);
    };
    engine.work.inBackground(refuse());
  }

  #follow(after: number, options?: FeedOptions): Feed {
    const feed = new Feed(this.#runtime, this.#conversationId, after, { ...options, followsTurn: true });
    this.#feeds.add(feed);
    if (this.#failure) feed.close(this.#failure.error);
    return feed;
  }

  #fail(error: unknown): void {
    this.#failure = { error };
    this.#accepted.reject(error);
    for (const feed of this.#feeds) feed.close(error);
  }
}

/** Nobody has to await this promise: if it rejects, the process does not crash. */
function handled<Value>(promise: Promise<Value>): Promise<Value> {
  promise.catch(() => {});
  return promise;
}
