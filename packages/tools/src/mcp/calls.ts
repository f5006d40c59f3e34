import type { Question } from "@turnwise/transcript";
import type { ToolContext } from "@turnwise/transcript/plugin";

interface Call {
  context: ToolContext;
  timer: NodeJS.Timeout;
}

/** The calls in flight on one server. Each may be silent for only so long, except while the user is being asked. */
export class Calls {
  readonly #calls = new Set<Call>();
  readonly #idleMs: number;
  #openQuestions = 0;

  constructor(idleMs: number) {
    this.#idleMs = idleMs;
  }

  async track<Result>(
    context: ToolContext,
    send: (signal: AbortSignal, onProgress: () => void) => Promise<Result>,
  ): Promise<Result> {
    context.signal.throwIfAborted();
    // The SDK never removes its listener, and would report a finished call as cancelled if this aborted later.
    const controller = new AbortController();
    const cancel = (): void => controller.abort(context.signal.reason);
    const timer = setTimeout(() => {
      if (this.#openQuestions > 0) timer.refresh();
      else controller.abort(new DOMException("The server was silent for too long", "TimeoutError"));
    }, this.#idleMs);
    const call = { context, timer };
    context.signal.addEventListener("abort", cancel);
    this.#calls.add(call);
    try {
      return await send(controller.signal, () => timer.refresh());
    } finally {
      clearTimeout(timer);
      context.signal.removeEventListener("abort", cancel);
      this.#calls.delete(call);
    }
  }

  /** The protocol does not say which call a question is about, so it is put only when that leaves one conversation. */
  async ask(questions: Question[]): Promise<string[][] | undefined> {
    const contexts = [...this.#calls].map(({ context }) => context);
    if (new Set(contexts.map(({ conversationId }) => conversationId)).size !== 1) return undefined;
    this.#openQuestions++;
    try {
      return await contexts.at(-1)?.ask(questions);
    } finally {
      this.#openQuestions--;
      for (const { timer } of this.#calls) timer.refresh();
    }
  }
}
