import { validatorFor } from "@turnwise/tools/gate";
import {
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
import { cancelled } from "../errors.ts";
import { checkSendOptions } from "../input.ts";
import type { Input, SendOptions } from "../options.ts";
import { Feed, type FeedOptions, restoreDeltas } from "./feed.ts";
import type { Caller, Runtime } from "./runtime.ts";
import { type Accepted, submitSteering } from "./submit.ts";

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
  /** The answer. Rejects if the turn failed, was cancelled, or stopped at a step or length limit. */
  text(): Promise<string>;
  /** Resolves once the request is made; `result` says how the turn ended. Never rejects. */
  cancel(): Promise<void>;
  /** Adds a message to the running turn. Rejects with `turn-ended` if it is too late. */
  steer(input: Input): Promise<void>;
}

/** A view of one turn in the log. It works the same whichever process runs the turn. */
export class TurnHandle<Output> implements Turn<Output> {
  readonly id: string;
  readonly queued: Promise<void>;
  readonly result: Promise<TurnResult<Output>>;
  readonly #runtime: Runtime;
  readonly #conversation: NewConversation;
  readonly #caller: Caller;
  readonly #accepted: Promise<Accepted>;
  readonly #feeds = new Set<Feed>();
  #failure: { error: unknown } | undefined;
  #cancelling: Promise<void> | undefined;
  #ended = false;

  constructor(
    runtime: Runtime,
    conversation: NewConversation,
    id: string,
    options: SendOptions,
    accept: () => Promise<Accepted>,
    /** Called, before `result` resolves, if the turn ends without having made its model the conversation's. */
    onModelUnused?: () => void,
  ) {
    this.id = id;
    this.#runtime = runtime;
    this.#conversation = conversation;
    this.#caller = { turnId: id, sent: false, tools: [], fail: (error) => this.#fail(error) };
    this.#accepted = runtime.inLine(conversation.id, () => this.#accept(accept, options));
    this.queued = this.#accepted.then(() => {});
    this.queued.catch(() => {});
    this.result = this.#collect(options.signal, onModelUnused);
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<TurnwiseEvent> {
    const { after, joined } = await this.#accepted;
    const feed = this.#follow(after);
    const missingBefore = restoreDeltas(after);
    let reachedEnd = false;
    try {
      for (;;) {
        for (const event of await feed.next()) {
          if (event.turnId !== this.id) continue;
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
      if (!reachedEnd && !joined) await this.cancel();
    }
  }

  async text(): Promise<string> {
    const { status, reason, text, error } = await this.result;
    if (status === "failed") throw TurnwiseError.from(error);
    if (status === "cancelled") throw cancelled();
    if (reason === "done" || reason === "refusal") return text;
    const problem = `The turn stopped at its ${reason === "length" ? "output" : "step"} limit.`;
    throw new TurnwiseError({
      code: "incomplete",
      problem,
      remedy: "Call continue(), or read `result.text` for what there is.",
    });
  }

  cancel(): Promise<void> {
    // A turn that is still being accepted is cancelled there, before it can start.
    this.#cancelling ??= this.#accepted.then(() => this.#requestCancel()).catch(() => {});
    return this.#cancelling;
  }

  steer(input: Input): Promise<void> {
    return this.#runtime.inLine(this.#conversation.id, async () => {
      this.#runtime.assertOpen();
      await submitSteering(this.#runtime, this.#conversation, this.id, input);
    });
  }

  async #accept(accept: () => Promise<Accepted>, options: SendOptions): Promise<Accepted> {
    checkSendOptions(options);
    const { signal, tools = [], output } = options;
    this.#caller.tools = tools.filter((tool) => typeof tool !== "string");
    this.#caller.validateOutput = output && validatorFor(output);
    const { callers, engine, store } = this.#runtime;
    const { id } = this.#conversation;
    // Registered first, because a driver that is already running takes the turn as soon as it is posted.
    this.#caller.sent = !this.#runtime.senderOf(id, this.id);
    callers.set(id, (callers.get(id) ?? new Set()).add(this.#caller));
    const accepted = await accept();
    if (accepted.joined) this.#caller.sent = false;
    const cancel = { type: "cancel", id: `cancel:${this.id}`, turnId: this.id } as const;
    if (!accepted.joined && (signal?.aborted || this.#cancelling)) await store.post(id, cancel);
    try {
      await engine.wake(id);
    } catch (error) {
      // The caller is about to hear that this failed, so it must not run when the scheduler is back.
      if (!accepted.joined) await store.post(id, cancel).catch(() => {});
      throw error;
    }
    return accepted;
  }

  async #requestCancel(): Promise<void> {
    if (!this.#ended) await cancelTurn(this.#runtime, this.#conversation.id, this.id);
  }

  async #collect(signal: AbortSignal | undefined, onModelUnused?: () => void): Promise<TurnResult<Output>> {
    const { callers, engine } = this.#runtime;
    const { id } = this.#conversation;
    const onAbort = (): void => void (this.#caller.sent && this.cancel());
    // One that is no signal is refused where the turn is accepted.
    signal?.addEventListener?.("abort", onAbort);
    // Folded once, at the end: each fold copies the turn's list of entries.
    const own: TurnwiseEvent[] = [];
    let state = emptyState();
    let feed: Feed | undefined;
    try {
      feed = this.#follow((await this.#accepted).after, { only: (event) => !isDelta(event) });
      for (let ended = false; !ended; ) {
        const events = await feed.next();
        for (const event of events) {
          if (event.turnId !== this.id) continue;
          own.push(event);
          ended ||= isTurnEnd(event);
        }
        // A process that stored an answer may lack the means to go on with the turn.
        const answered = events.some(({ type }) => type === "request.resolved");
        if (answered && !this.#runtime.options.scheduler && !engine.drivers.has(id)) await engine.wake(id);
      }
      state = reduce(state, own);
      return await this.#typed(resultOf(state.turns[0] as TurnState));
    } catch (error) {
      state = reduce(state, own);
      return resultOf({
        entries: [],
        usage: {},
        ...state.turns[0],
        status: "failed",
        error: errorInfo(error),
      }) as TurnResult<Output>;
    } finally {
      this.#ended = true;
      if (!state.model) onModelUnused?.();
      signal?.removeEventListener?.("abort", onAbort);
      feed?.close();
      if (callers.get(id)?.delete(this.#caller) && callers.get(id)?.size === 0) callers.delete(id);
    }
  }

  /** The log has the JSON that the model sent. The caller gets what its schema makes of that. */
  async #typed(result: TurnResult): Promise<TurnResult<Output>> {
    const validation =
      result.output === undefined ? undefined : await this.#caller.validateOutput?.(structuredClone(result.output));
    if (validation?.ok === false) throw invalidOutput(validation.problem);
    return (validation ? { ...result, output: validation.value } : result) as TurnResult<Output>;
  }

  #follow(after: number, options?: FeedOptions): Feed {
    const feed = new Feed(this.#runtime, this.#conversation.id, after, options);
    this.#feeds.add(feed);
    if (this.#failure) feed.close(this.#failure.error);
    return feed;
  }

  #fail(error: unknown): void {
    this.#failure = { error };
    for (const feed of this.#feeds) feed.close(error);
  }
}

export async function cancelTurn(runtime: Runtime, conversationId: string, turnId: string): Promise<void> {
  const running = runtime.engine.drivers.get(conversationId)?.current;
  if (running?.id === turnId && !running.signal.aborted) running.stop(cancelled());
  else await runtime.post(conversationId, { type: "cancel", id: `cancel:${turnId}`, turnId });
}
