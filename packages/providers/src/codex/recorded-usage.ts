/**
 * In a resumed thread, Codex reports a model call only once its actions have ended, so a crash at an approval would
 * lose its cost. The thread's file has the figures as soon as the response ends.
 */
import { stat } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { readJsonLines, within } from "../agent/index.ts";
import { numberOf, objectOf } from "../http/json.ts";
import type { ThreadInfo, Tokens } from "./protocol.ts";
import type { AppServer } from "./server.ts";
import type { Thread } from "./translate.ts";

/** Codex asks about an action while the rest of the response is on its way. The action waits this long for it. */
const HOLD_MS = 1000;
/** Until the actions have ended, little is written after the record. */
const TAIL_BYTES = 64 * 1024;

export class RecordedUsage {
  readonly #server: AppServer;
  readonly #count: (thread: Thread, turnTotal: Tokens) => void;
  readonly #watches = new Map<Thread, Promise<unknown>>();

  constructor(server: AppServer, count: (thread: Thread, turnTotal: Tokens) => void) {
    this.#server = server;
    this.#count = count;
  }

  /** Counts the model call that asked for an action. If its response is slow to end, that happens after this resolves. */
  async catchUp(thread: Thread): Promise<void> {
    if (!this.#watches.has(thread) && !thread.isAhead) {
      // Without the file, the call is still counted when Codex reports it.
      const watch = this.#watch(thread).catch(() => {});
      this.#watches.set(thread, within(watch, HOLD_MS));
      void watch.then(() => this.#watches.delete(thread));
    }
    await this.#watches.get(thread);
  }

  async #watch(thread: Thread): Promise<void> {
    const { id: threadId, turnId } = thread;
    const isDue = (): boolean =>
      !!turnId && thread.turnId === turnId && !thread.isAhead && !thread.reportsResponses && !this.#server.closed;
    const { path } = (await this.#server.request<{ thread: ThreadInfo }>("thread/read", { threadId })).thread;
    for (let waitMs = 5; path && isDue(); waitMs = Math.min(waitMs * 2, 250)) {
      const total = await turnTotalIn(path, turnId);
      if (total && isDue()) this.#count(thread, total);
      if (isDue()) await sleep(waitMs, undefined, { ref: false });
    }
  }
}

async function turnTotalIn(path: string, turnId: string | undefined): Promise<Tokens | undefined> {
  const start = Math.max(0, (await stat(path)).size - TAIL_BYTES);
  let total: Tokens | undefined;
  await readJsonLines(
    path,
    ({ type, payload }) => {
      const { turn_id, turn_token_usage } = objectOf(payload);
      if (type !== "token_usage_record" || turn_id !== turnId) return;
      const figure = (key: string): number => numberOf(objectOf(turn_token_usage)[key]) ?? 0;
      total = {
        inputTokens: figure("input_tokens"),
        outputTokens: figure("output_tokens"),
        cachedInputTokens: figure("cached_input_tokens"),
        cacheWriteInputTokens: figure("cache_write_input_tokens"),
        reasoningOutputTokens: figure("reasoning_output_tokens"),
      };
    },
    { start },
  );
  return total;
}
