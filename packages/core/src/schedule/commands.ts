import { isDeepStrictEqual } from "@turnwise/tools/gate";
import { type ErrorInfo, type EventBody, errorInfo, type Notice } from "@turnwise/transcript";
import type { Command, ConversationInfo, Store } from "@turnwise/transcript/store";
import { cancelled, causeOfCancel, notFound } from "../errors.ts";
import type { Journal } from "../log/journal.ts";
import type { Ledger } from "../log/ledger.ts";
import { type CommandOf, findQueued } from "../log/lookup.ts";
import { addedBy } from "../log/steering.ts";
import type { ActiveTurn } from "../turn/active-turn.ts";
import { inherited } from "./continuation.ts";
import { postDecisionTurn } from "./decisions.ts";
import type { Senders } from "./senders.ts";
import { reasonFor } from "./stops.ts";

/** What the driver shares with its inbox. */
interface Holder {
  store: Store;
  senders: Senders;
  conversation: ConversationInfo;
  ledger: Ledger;
  journal: Journal;
  running(): ActiveTurn | undefined;
  /** Reads the followed sessions. The function that it gives logs their new turns, and says what could not be read. */
  readTerminals(): Promise<() => Notice[]>;
}

/** Carries out a conversation's inbox, for the process that holds its lease. */
export class Commands {
  /** The ids of the commands that were read under this lease. */
  readonly handled = new Set<string>();
  /** Set when the lease is about to be given back. What comes later is for its next holder. */
  closed = false;
  readonly #holder: Holder;
  // These stay in the inbox until their turn has used them, so that a crash loses none. The maps' keys are turn ids.
  readonly sends = new Map<string, CommandOf<"send">>();
  readonly cancels = new Map<string, CommandOf<"cancel">>();
  readonly continues = new Map<string, CommandOf<"continue">>();
  /** No turn takes another step until these are carried out. */
  readonly erasures: CommandOf<"erase">[] = [];
  #steering: CommandOf<"steer">[] = [];
  #contexts: CommandOf<"context">[] = [];
  #reading: Promise<void> = Promise.resolve();
  #readQueued = false;
  /** While its turn is unfinished, the inbox is read from this send on, since all before it has been handled. */
  #lastSendId = "";

  constructor(holder: Holder) {
    this.#holder = holder;
  }

  /** Carries out what is in the inbox now. */
  read(): Promise<void> {
    if (!this.#readQueued) this.#reading = this.#reading.then(() => this.#read());
    this.#readQueued = true;
    return this.#reading;
  }

  /** Whether the command stays in the inbox for a turn to use, so that seeing it there is no reason to run again. */
  keeps(command: Command): boolean {
    if (command.type === "cancel") return this.cancels.has(command.turnId);
    if (command.type === "continue") return this.continues.has(command.turnId);
    return (
      command.type === "context" || this.sends.has(command.id) || this.#steering.some(({ id }) => id === command.id)
    );
  }

  steeringFor(turnId: string): CommandOf<"steer">[] {
    return this.#steering.filter((command) => command.turnId === turnId);
  }

  consumeSteering(command: CommandOf<"steer">): void {
    this.#holder.journal.consume(command.id);
    this.#steering = this.#steering.filter((other) => other !== command);
  }

  /** Ends a turn and takes its commands out of the inbox, in one transaction. */
  end(turnId: string, ending: EventBody): void {
    const { journal } = this.#holder;
    for (const command of this.steeringFor(turnId)) {
      journal.write(turnId, addedBy(command));
      this.consumeSteering(command);
    }
    this.#keepContext(turnId, ending);
    journal.write(turnId, ending);
    this.sends.delete(turnId);
    journal.consume(turnId);
    for (const kept of [this.cancels, this.continues]) {
      const command = kept.get(turnId);
      if (command && kept.delete(turnId)) journal.consume(command.id);
    }
  }

  async #read(): Promise<void> {
    const { store, conversation, ledger, journal } = this.#holder;
    this.#readQueued = false;
    const from = this.sends.get(this.#lastSendId);
    let commands = await store.commands(conversation.id, from?.id);
    // If that turn has ended meanwhile, its id may be that of a later command.
    if (from && this.sends.get(from.id) !== from) commands = await store.commands(conversation.id);
    // Only a delete takes the send of an unfinished turn out of the inbox.
    const running = this.sends.get(this.#holder.running()?.record.id ?? "");
    if (running && !commands.some(({ id }) => id === running.id || id === from?.id))
      throw notFound("conversation", conversation.id);
    if (ledger.deferrals.open.size > 0) await this.#expireDeferred();
    for (const command of commands) {
      if (this.handled.has(command.id)) continue;
      const deferred = command.type === "answer" && ledger.deferrals.open.get(command.requestId);
      // The turn is posted first, so that no crash leaves a decision that nothing carries out.
      if (deferred && !this.closed) await postDecisionTurn(this.#holder, deferred);
      const isLate = command.type === "steer" && !ledger.open.has(command.turnId);
      if (isLate) await this.#resend(command);
      const isSpent = isLate || (command.type === "send" && (await this.#hasEnded(command)));
      const isNext = command.type === "send" && !isSpent && !command.event.origin && !ledger.next;
      const bringIn = isNext && ledger.followed.length > 0 && (await this.#holder.readTerminals());
      if (this.closed) return;
      this.handled.add(command.id);
      if (isSpent) journal.consume(command.id);
      else if (bringIn && !ledger.next)
        this.#queue({ ...command, notices: [...(command.notices ?? []), ...bringIn()] });
      else this.#carryOut(command);
    }
  }

  #carryOut(command: Command): void {
    const { ledger, journal } = this.#holder;
    if (command.type === "send") this.#queue(command);
    else if (command.type === "steer") this.#steer(command);
    else if (command.type === "erase") this.erasures.push(command);
    else if (command.type === "context") this.#contexts.push(command);
    else if (command.type === "cancel" && ledger.open.has(command.turnId)) this.#cancel(command);
    else if (command.type === "continue" && ledger.open.has(command.turnId))
      this.continues.set(command.turnId, command);
    else {
      if (command.type === "answer") this.#answer(command);
      if (command.type === "claim") this.#claim(command);
      if (command.type === "record") for (const event of command.events) journal.write(command.turnId, event);
      journal.consume(command.id);
    }
  }

  #queue(command: CommandOf<"send">): void {
    const { ledger, journal } = this.#holder;
    const { id, event, notices = [], rejected, budget } = command;
    this.sends.set(id, command);
    this.#lastSendId = id;
    if (ledger.open.has(id)) return;
    if (budget && !isDeepStrictEqual(budget, ledger.tally.budget))
      journal.write(undefined, { type: "budget.set", budget });
    journal.write(id, event);
    for (const notice of notices) journal.write(id, { type: "notice", ...notice });
    if (rejected) this.#endUnstarted(id, rejected);
  }

  #steer(command: CommandOf<"steer">): void {
    this.#steering.push(command);
    const running = this.#holder.running();
    if (running?.record.id === command.turnId) running.onSteer?.();
  }

  #cancel(command: CommandOf<"cancel">): void {
    const { turnId, error } = command;
    const running = this.#holder.running();
    this.cancels.set(turnId, command);
    if (running?.record.id === turnId) running.stop(reasonFor(command));
    else if (this.#holder.ledger.next?.id !== turnId) this.#endUnstarted(turnId, error);
  }

  async #expireDeferred(): Promise<void> {
    const { ledger, journal } = this.#holder;
    for (const request of [...ledger.deferrals.open.values()]) {
      if ((request.expiresAt ?? Infinity) > Date.now() || this.closed) continue;
      await postDecisionTurn(this.#holder, request);
      if (this.closed) return;
      journal.write(request.turnId, { type: "request.resolved", requestId: request.id, by: "timeout" });
    }
  }

  #claim({ requestId, claimant }: CommandOf<"claim">): void {
    const { request, resolution } = this.#holder.ledger.next?.requests.get(requestId) ?? {};
    if (request?.kind === "result" && !resolution && request.claimedBy === undefined)
      this.#holder.journal.write(request.turnId, { type: "request.claimed", requestId, claimant });
  }

  #answer({ requestId, answer, ...command }: CommandOf<"answer">): void {
    const by = command.by ?? "user";
    const deferred = this.#holder.ledger.deferrals.open.get(requestId);
    if (deferred)
      return void this.#holder.journal.write(deferred.turnId, { type: "request.resolved", requestId, by, answer });
    const turn = this.#holder.ledger.next;
    const record = turn?.requests.get(requestId);
    if (!turn || !record || record.resolution) return;
    const isLate = (record.request.expiresAt ?? Infinity) < Date.now();
    const resolution = isLate ? { by: "timeout" } : { by, answer };
    this.#holder.journal.write(turn.id, { type: "request.resolved", requestId, ...resolution });
    this.#holder.running()?.requests.settled(requestId);
  }

  #endUnstarted(turnId: string, error: ErrorInfo | undefined): void {
    const isFailure = error && error.code !== "cancelled";
    // One that waits for a quota has done some work.
    const usage = this.#holder.ledger.open.get(turnId)?.usage ?? {};
    this.end(
      turnId,
      isFailure ? { type: "turn.failed", error, usage } : { type: "turn.cancelled", usage, ...causeOfCancel(error) },
    );
  }

  /** Keeps an unfinished turn's context in the inbox for `continue()` or its deferred calls, and removes those that it replaces. */
  #keepContext(turnId: string, ending: EventBody): void {
    const { ledger, journal } = this.#holder;
    const { context, event } = this.sends.get(turnId) ?? {};
    const hasDeferred = (id: string): boolean => ledger.deferrals.hasOpenFrom(id);
    if ((event?.origin === "agent" && !hasDeferred(turnId)) || event?.origin === "compact" || event?.options.call)
      return;
    const started = ledger.open.get(turnId)?.started !== undefined;
    const isStale = (kept: CommandOf<"context">): boolean =>
      kept.turnId !== turnId && !hasDeferred(kept.turnId) && (started || !kept.started);
    for (const { id } of this.#contexts.filter(isStale)) journal.consume(id);
    this.#contexts = this.#contexts.filter((kept) => !isStale(kept));
    if (!context || (ending.type === "turn.completed" && ending.reason === "done" && !hasDeferred(turnId))) return;
    const kept = { type: "context", id: `context:${turnId}`, turnId, context, started } as const;
    this.handled.add(kept.id);
    this.#contexts.push(kept);
    journal.post(kept);
  }

  /** A send with a key can be posted again just after its turn has ended. */
  async #hasEnded({ id, event }: CommandOf<"send">): Promise<boolean> {
    const { store, conversation, ledger } = this.#holder;
    if (event.options.key === undefined || ledger.open.has(id)) return false;
    return (await findQueued(store, conversation.id, id)) !== undefined;
  }

  /**
   * A steering message that arrives after its turn has ended becomes a turn of its own, so that it is not lost.
   * After a cancel, that turn is logged and does not run.
   */
  async #resend({ id, turnId, input, actor, context }: CommandOf<"steer">): Promise<void> {
    const { store, conversation, journal, senders } = this.#holder;
    // If the ending cannot be stored, this throws. The turn is then still open, and takes the message when it resumes.
    await journal.commit();
    const steered = await findQueued(store, conversation.id, turnId);
    const event = {
      type: "turn.queued",
      input,
      options: { ...(steered && inherited(steered)), ...(actor && { actor }), key: id },
    } as const;
    const cancels = await store.scan({ types: ["turn.cancelled"], conversationId: conversation.id, turnId, limit: 1 });
    const rejected = cancels.items.length > 0 ? errorInfo(cancelled()) : undefined;
    senders.remember(conversation, `${id}-late`, senders.givenTo(conversation, turnId));
    await store.post(conversation.id, { type: "send", id: `${id}-late`, event, context, rejected });
  }
}
