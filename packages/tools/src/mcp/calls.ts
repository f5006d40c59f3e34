import { AsyncLocalStorage } from "node:async_hooks";
import { settlesWithin } from "@turnwise/process";
import type { Question } from "@turnwise/transcript";
import type { ToolContext } from "@turnwise/transcript/plugin";

interface Call {
  context: ToolContext;
  timer: NodeJS.Timeout;
  /** Whether it ended with a result. */
  ended: Promise<boolean>;
}

export interface CallHooks {
  signal: AbortSignal;
  onProgress(): void;
  /** Wraps the request itself, so that a question on its own HTTP stream is known to be about it. */
  asOwn<Result>(send: () => Result): Result;
}

/** How long a question waits for other conversations' calls to end. Servers give up on one after about a minute. */
const NARROWING_MS = 10_000;

/** The calls in flight on one server. Each may be silent for only so long, except while the user is being asked. */
export class Calls {
  readonly #calls = new Set<Call>();
  readonly #sender = new AsyncLocalStorage<Call>();
  readonly #idleMs: number;
  #openQuestions = 0;

  constructor(idleMs: number) {
    this.#idleMs = idleMs;
  }

  async track<Result>(context: ToolContext, send: (hooks: CallHooks) => Promise<Result>): Promise<Result> {
    context.signal.throwIfAborted();
    // The SDK never removes its listener, and would report a finished call as cancelled if this aborted later.
    const controller = new AbortController();
    const cancel = (): void => controller.abort(context.signal.reason);
    const timer = setTimeout(() => {
      if (this.#openQuestions > 0) timer.refresh();
      else controller.abort(new DOMException("The server was silent for too long", "TimeoutError"));
    }, this.#idleMs);
    const ending = Promise.withResolvers<boolean>();
    const call = { context, timer, ended: ending.promise };
    context.signal.addEventListener("abort", cancel);
    this.#calls.add(call);
    let hasResult = false;
    try {
      const asOwn: CallHooks["asOwn"] = (request) => this.#sender.run(call, request);
      const result = await send({ signal: controller.signal, onProgress: () => timer.refresh(), asOwn });
      hasResult = true;
      return result;
    } finally {
      clearTimeout(timer);
      context.signal.removeEventListener("abort", cancel);
      this.#calls.delete(call);
      ending.resolve(hasResult);
      // Before Node 24, an enabled store slows every promise in the process.
      if (this.#calls.size === 0) this.#sender.disable();
    }
  }

  /** Puts a question to the conversation that it is for, or to nobody. `signal` aborts if the server withdraws it. */
  async ask(questions: Question[], signal: AbortSignal): Promise<string[][] | undefined> {
    this.#openQuestions++;
    try {
      const call = this.#sender.getStore() ?? (await this.#byElimination());
      return call && this.#calls.has(call) && !signal.aborted ? await call.context.ask(questions) : undefined;
    } finally {
      this.#openQuestions--;
      for (const { timer } of this.#calls) timer.refresh();
    }
  }

  /** On a shared stream a question names no call. But its call waits for the answer, while the others end. */
  async #byElimination(): Promise<Call | undefined> {
    const giveUpAt = Date.now() + NARROWING_MS;
    const candidates = new Set(this.#calls);
    while (new Set([...candidates].map(({ context }) => context.conversationId)).size > 1) {
      const next = Promise.race([...candidates].map(async (call) => ({ call, hasResult: await call.ended })));
      if (!(await settlesWithin(next, Math.max(0, giveUpAt - Date.now())))) return undefined;
      const { call, hasResult } = await next;
      // A call that was cancelled or failed may be the one that asked.
      if (!hasResult) return undefined;
      candidates.delete(call);
    }
    return [...candidates].findLast((call) => this.#calls.has(call));
  }
}
