import { cancelled } from "../errors.ts";
import { currentHold, holding, waitsForItself } from "../holds.ts";
import type { Services } from "../turn/services.ts";
import { endsWithin } from "../waiting.ts";

/** How long `close()` lets plugins' hooks run before it aborts their signals. */
export const HOOK_GRACE_MS = 3000;
/** How long it then waits for a hook that ignores its signal. */
const HOOK_LIMIT_MS = 30_000;

/**
 * A line is a queue of one conversation's calls from the host, such as send, steer, answer, cancel and redact. They run
 * one at a time.
 */
interface Line {
  last: Promise<unknown>;
  interrupt: AbortController;
}

interface Hook {
  conversationId: string;
  stop: AbortController;
  done: Promise<void>;
  /**
   * Like `done`, but also resolves when the hook queues a call in its conversation's line. An erase that waits for this
   * hook may be ahead of it in that line, so waiting for `done` could deadlock.
   */
  quiet: Promise<void>;
}

/** Tracks the work that this process has started, so that `close()` can wait for it. */
export class Work {
  /** How many model calls plugins have under way. Each has its own timeout, so `close()` lets them finish. */
  pluginCalls = 0;
  readonly #services: Services;
  readonly #report: (error: unknown) => void;
  readonly #running = new Set<Promise<unknown>>();
  readonly #lines = new Map<string, Line>();
  readonly #hooks = new Set<Hook>();

  constructor(services: Services, report: (error: unknown) => void) {
    this.#services = services;
    this.#report = report;
  }

  /** Tracks work that nobody awaits. Its failure goes to the `error` listeners. */
  inBackground(work: Promise<unknown>): void {
    const tracked: Promise<unknown> = work.catch(this.#report).then(() => this.#running.delete(tracked));
    this.#running.add(tracked);
  }

  /** Runs a conversation's calls in the order they were made. The signal aborts on `interrupt`. */
  inLine<Value>(conversationId: string, work: (signal: AbortSignal) => Promise<Value>): Promise<Value> {
    const { store, plugins } = this.#services;
    const hold = currentHold(store);
    if (hold?.conversationId === conversationId) hold.onLine?.();
    const before = this.#lines.get(conversationId);
    const interrupt = before && !before.interrupt.signal.aborted ? before.interrupt : new AbortController();
    const run = (): Promise<Value> =>
      plugins.length > 0
        ? holding({ store, conversationId, blocks: "line" }, () => work(interrupt.signal))
        : work(interrupt.signal);
    const result = before?.last.then(run) ?? run();
    const leave = (): void => void (this.#lines.get(conversationId) === line && this.#lines.delete(conversationId));
    const line: Line = { last: result.then(leave, leave), interrupt };
    this.#lines.set(conversationId, line);
    this.inBackground(line.last);
    return result;
  }

  /** Throws if called from a hook that the conversation's line is waiting for, since the call would deadlock. */
  assertOutsideLine(conversationId: string): void {
    const hold = currentHold(this.#services.store);
    if (hold?.blocks === "line" && hold.conversationId === conversationId) throw waitsForItself();
  }

  /** Aborts the calls that are now queued or running in one conversation's line, or in every line if no id is given. */
  interrupt(conversationId?: string): void {
    const lines = conversationId === undefined ? this.#lines.values() : [this.#lines.get(conversationId)];
    for (const line of lines) line?.interrupt.abort(cancelled());
  }

  /** Runs a plugin's hook that no turn waits for. */
  inHook(conversationId: string, work: (stop: AbortController) => Promise<unknown>): void {
    const stop = new AbortController();
    const { promise: quiet, resolve: onLine } = Promise.withResolvers<void>();
    const done = holding({ store: this.#services.store, conversationId, blocks: "cleanup", onLine }, () => work(stop))
      .catch(this.#report)
      .then(() => {
        this.#hooks.delete(hook);
        onLine();
      });
    const hook: Hook = { conversationId, stop, done, quiet };
    this.#hooks.add(hook);
  }

  /** Waits for the hooks that may still store some of a conversation's content. */
  quietHooks(conversationId: string): Promise<void> {
    return this.#waitFor(
      [...this.#hooks].filter((hook) => hook.conversationId === conversationId),
      "quiet",
    );
  }

  /** Resolves once all background work and all hooks have ended. */
  async finish(): Promise<void> {
    while (this.#running.size + this.#hooks.size > 0) {
      await Promise.all(this.#running);
      await this.#waitFor([...this.#hooks], "done");
    }
  }

  /** Waits for hooks. Slow ones get their signals aborted. Any that still do not end are reported and left running. */
  async #waitFor(hooks: Hook[], until: "done" | "quiet"): Promise<void> {
    if (hooks.length === 0) return;
    const ended = Promise.all(hooks.map((hook) => hook[until]));
    do if (await endsWithin(ended, HOOK_GRACE_MS)) return;
    while (this.pluginCalls > 0);
    for (const { stop } of hooks) stop.abort(cancelled());
    if (await endsWithin(ended, HOOK_LIMIT_MS)) return;
    for (const hook of hooks) this.#hooks.delete(hook);
    this.#report(new Error("A plugin's hook did not end after its signal aborted, and was left running."));
  }
}
