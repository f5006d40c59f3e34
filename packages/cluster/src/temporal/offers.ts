/**
 * The short way from a sender to a worker: a wake-up goes through Postgres to one worker, which says whether it took
 * it. A workflow for each turn would cost more than the turn does. Any message may be lost, and Temporal is then asked.
 */
import { randomUUID } from "node:crypto";
import type { Dispatch } from "../postgres/dispatch.ts";
import { ranked } from "./routing.ts";

/** How long a worker has to answer, before it is passed over until it is heard again. */
const ANSWER_MS = 500;
const WORKERS_TRIED = 2;
/** How often a busy sender asks who is there, to find the workers that it passed over and to forget the dead. */
const ROLL_CALL_MS = 5000;

type Message =
  | { type: "roll-call" }
  | { type: "offer"; worker: string; offer: string; conversationId: string }
  /** With `offer`, it says whether the worker took that. */
  | { type: "ready" | "unready"; worker: string; offer?: string | undefined };

/** A sender's side. `topic` is the same for all processes of one task queue. */
export class Offers {
  readonly #dispatch: Dispatch;
  readonly #topic: string;
  /** The workers that are ready, and when each last said so. */
  readonly #workers = new Map<string, number>();
  /** By offer. The empty key waits for any worker to say that it is ready. */
  readonly #onAnswer = new Map<string, (taken: boolean) => void>();
  readonly #started: Promise<unknown>;
  readonly close: () => void;
  #calledAt = -Infinity;

  constructor(dispatch: Dispatch, topic: string) {
    this.#dispatch = dispatch;
    this.#topic = topic;
    this.close = dispatch.channel.listen<Message>(topic, (message) => this.#hear(message));
    this.#started = dispatch.channel.open().then(() => {
      this.#callRoll();
      return inTime((answer) => this.#onAnswer.set("", answer));
    });
  }

  /**
   * Resolves once a worker has taken the conversation, or else with `otherwise`. A conversation keeps to one worker,
   * which has its log in memory.
   */
  async make(conversationId: string, otherwise: () => Promise<void>): Promise<void> {
    await this.#started;
    if (this.#workers.size === 0 || performance.now() - this.#calledAt > ROLL_CALL_MS) this.#callRoll();
    const taken = Promise.withResolvers<void>();
    const offers: string[] = [];
    try {
      while (offers.length < WORKERS_TRIED) {
        const [worker] = ranked([...this.#workers.keys()], (name) => name, conversationId);
        if (worker === undefined) break;
        const offer = randomUUID();
        offers.push(offer);
        this.#send({ type: "offer", worker, offer, conversationId });
        const answered = inTime((answer) =>
          this.#onAnswer.set(offer, (isTaken) => {
            answer(isTaken);
            if (isTaken) taken.resolve();
          }),
        );
        if (await answered) return;
        this.#workers.delete(worker);
      }
      // A late answer still counts. Otherwise a sender could hear that its turn failed while a slow worker runs it.
      await Promise.race([taken.promise, otherwise()]);
    } finally {
      for (const offer of offers) this.#onAnswer.delete(offer);
    }
  }

  #callRoll(): void {
    const calledAt = performance.now();
    this.#calledAt = calledAt;
    this.#send({ type: "roll-call" });
    setTimeout(() => {
      for (const [worker, heardAt] of this.#workers) if (heardAt < calledAt) this.#workers.delete(worker);
    }, ANSWER_MS).unref();
  }

  #send(message: Message): void {
    this.#dispatch.channel.send(this.#topic, message);
  }

  #hear(message: Message): void {
    if (message.type === "ready") this.#workers.set(message.worker, performance.now());
    else if (message.type === "unready") this.#workers.delete(message.worker);
    else return;
    this.#onAnswer.get(message.offer ?? "")?.(message.type === "ready");
  }
}

/** The answer that `ask` gives, or `false` if that takes too long. */
function inTime(ask: (answer: (taken: boolean) => void) => void): Promise<boolean> {
  const { promise, resolve } = Promise.withResolvers<boolean>();
  const timer = setTimeout(resolve, ANSWER_MS, false);
  ask(resolve);
  return promise.finally(() => clearTimeout(timer));
}

export interface Taker {
  /** Whether it has room for this conversation, or with no id for any. */
  hasRoom(conversationId?: string): boolean;
  /** Calls `onTaken` once the work would survive this process. */
  take(conversationId: string, onTaken: () => void): void;
  until: AbortSignal;
}

/** A worker's side. It refuses offers from `until` on, and resolves to the function that stops answering. */
export async function takeOffers({ channel }: Dispatch, topic: string, taker: Taker): Promise<() => void> {
  await channel.open();
  const worker = randomUUID();
  const say = (type: "ready" | "unready", offer?: string): void => {
    channel.send(topic, { type, worker, offer } satisfies Message);
    // Senders read a late answer as a sign of life.
    if (taker.until.aborted && type === "ready") say("unready");
  };
  const hasRoom = (conversationId?: string): boolean => !taker.until.aborted && taker.hasRoom(conversationId);
  const unlisten = channel.listen<Message>(topic, (message) => {
    if (message.type === "roll-call" && hasRoom()) say("ready");
    if (message.type !== "offer" || message.worker !== worker) return;
    if (!hasRoom(message.conversationId)) return say("unready", message.offer);
    const taken = Promise.withResolvers<void>();
    taker.take(message.conversationId, taken.resolve);
    void taken.promise.then(() => say("ready", message.offer));
  });
  taker.until.addEventListener("abort", () => say("unready"));
  say("ready");
  return unlisten;
}
