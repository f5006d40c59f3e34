import { type Policy, untilAborted } from "@turnwise/tools/gate";
import type { AgentSession } from "@turnwise/transcript/provider";
import type { AgentLink } from "./link.ts";

export interface WarmSession {
  session: AgentSession;
  link: AgentLink;
  /**
   * The last `seq` that the session has seen. If the log records a different one, another process has used this session
   * in the meantime.
   */
  seen: number;
  instructions: string | undefined;
  /** The policy that its sandbox was built from, if it has a sandbox. */
  confinedBy: Policy | undefined;
}

/** One agent's place in the pool, held for the length of a prompt. */
export interface Slot {
  conversationId: string;
  warm?: WarmSession;
  busy: boolean;
  timer?: NodeJS.Timeout;
}

/** Keeps agent sessions warm between turns, closes idle ones and caps their number. */
export class SessionPool {
  /** Least recently used first. */
  readonly #slots = new Map<string, Slot>();
  readonly #closing = new Set<Promise<void>>();
  readonly #waiting: (() => void)[] = [];
  readonly #max: number;
  readonly #idleTimeoutMs: number;

  constructor({ max = 16, idleTimeoutMs = 300_000 } = {}) {
    this.#max = max;
    this.#idleTimeoutMs = idleTimeoutMs;
  }

  /**
   * Takes a slot, and waits for one if the pool is full. A `nested` agent goes over the limit instead of waiting: its
   * parent holds a slot too, so waiting could deadlock.
   */
  async take(
    conversationId: string,
    name: string,
    { nested, signal }: { nested: boolean; signal: AbortSignal },
  ): Promise<Slot> {
    const key = JSON.stringify([conversationId, name]);
    while (!this.#slots.has(key) && this.#slots.size >= this.#max) {
      const idle = [...this.#slots.values()].find(({ busy }) => !busy);
      if (idle) this.#remove(idle);
      else if (nested) break;
      else await untilAborted(signal, new Promise<void>((resolve) => this.#waiting.push(resolve)));
    }
    const slot = this.#slots.get(key) ?? { conversationId, busy: true };
    clearTimeout(slot.timer);
    slot.busy = true;
    this.#slots.delete(key);
    this.#slots.set(key, slot);
    return slot;
  }

  release(slot: Slot, keep: boolean): void {
    slot.busy = false;
    if (keep && slot.warm) this.#closeWhenIdle(slot);
    else this.#remove(slot);
    for (const wake of this.#waiting.splice(0)) wake();
  }

  /** Closes a slot's session. It never rejects: a session that fails to close is gone all the same. */
  empty(slot: Slot): Promise<void> {
    const { warm } = slot;
    slot.warm = undefined;
    return warm ? this.discard(Promise.resolve(warm.session), warm.link) : Promise.resolve();
  }

  /** Closes a session, which may still be opening. */
  discard(session: Promise<Pick<AgentSession, "close">>, link: AgentLink): Promise<void> {
    link.sever();
    const done = (): void => void this.#closing.delete(closing);
    const closing = session.then((opened) => opened.close()).then(done, done);
    this.#closing.add(closing);
    return closing;
  }

  /** Closes the sessions of one conversation, or all. */
  async closeAll(conversationId?: string): Promise<void> {
    for (const slot of this.#slots.values())
      if (conversationId === undefined || slot.conversationId === conversationId) this.#remove(slot);
    await Promise.all(this.#closing);
  }

  #closeWhenIdle(slot: Slot): void {
    const expire = (): void => (slot.warm?.link.hasBackgroundWork ? this.#closeWhenIdle(slot) : this.#remove(slot));
    slot.timer = setTimeout(expire, Math.min(this.#idleTimeoutMs, 2 ** 31 - 1)).unref();
  }

  #remove(slot: Slot): void {
    clearTimeout(slot.timer);
    for (const [key, other] of this.#slots) if (other === slot) this.#slots.delete(key);
    void this.empty(slot);
  }
}
