import { isDeepStrictEqual } from "@turnwise/tools/gate";
import { type ErrorInfo, type EventBody, errorInfo, type Notice } from "@turnwise/transcript";
import type { Command, Store } from "@turnwise/transcript/store";
import { cancelled, causeOfCancel, notFound } from "../errors.ts";
import type { Journal } from "../log/journal.ts";
import type { Ledger } from "../log/ledger.ts";
import { type CommandOf, type ConversationHead, findCommand, findQueued } from "../log/lookup.ts";
import { addedBy } from "../log/steering.ts";
import { COMMAND_TYPES } from "../stores/command-types.ts";
import type { ActiveTurn } from "../turn/active-turn.ts";
import { inherited } from "./continuation.ts";
import { postDecisionTurn } from "./decisions.ts";
import type { Senders } from "./senders.ts";
import { reasonFor } from "./stops.ts";

const ALL_BUT_SENDS = COMMAND_TYPES.filter((type) => type !== "send");

/** What `Commands` needs from the driver that holds the conversation's lease. */
interface Holder {
  store: Store;
  senders: Senders;
  conversation: ConversationHead;
  ledger: Ledger;
  journal: Journal;
  running(): ActiveTurn | undefined;
  /**
   * Reads the agents' terminal sessions that this conversation follows. Call the returned function to log their new
   * turns. It returns a notice for each session that could not be read.
   */
  readTerminals(): Promise<() => Notice[]>;
}

/** Carries out the commands in a conversation's inbox. Only the process that holds the lease does this. */
export class Commands {
  /** The ids of the commands that were read under this lease. */
  readonly handled = new Set<string>();
  /** Set when the lease is about to be released. Later commands are left for the lease's next holder. */
  closed = false;
  readonly #holder: Holder;
  // These stay in the inbox until their turn has used them, so that a crash loses none. The maps' keys are turn ids.
  // A send is `undefined` if it was looked for, and the inbox did not have it.
  readonly sends = new Map<string, CommandOf<"send"> | undefined>();
  readonly cancels = new Map<string, CommandOf<"cancel">>();
  readonly continues = new Map<string, CommandOf<"continue">>();
  /** No turn takes another step until these are carried out. */
  readonly erasures: CommandOf<"erase">[] = [];
  #steering: CommandOf<"steer">[] = [];
  #contexts: CommandOf<"context">[] = [];
  #reading: Promise<void> = Promise.resolve();
  #readQueued = false;
  #hasRead = false;

  constructor(holder: Holder) {
    this.#holder = holder;
  }

  /** Carries out what is in the inbox now. */
  read(): Promise<void> {
    if (!this.#readQueued) this.#reading = this.#reading.then(() => this.#read());
    this.#readQueued = true;
    return this.#reading;
  }

  /** Reads a turn's send into `sends`, which lacks it if an earlier lease queued it. Call it before the turn runs or ends. */
  async fetchSend(turnId: string): Promise<void> {
    const { store, conversation, ledger } = this.#holder;
    if (this.sends.has(turnId) || !ledger.open.has(turnId)) return;
    const send = await findCommand(store, conversation.id, "send", turnId);
    if (!ledger.open.has(turnId)) return;
    this.sends.set(turnId, send);
    this.handled.add(turnId);
  }

  /** Whether the inbox has a command that is still to be carried out. */
  async hasWork(): Promise<boolean> {
    const { store, conversation, ledger } = this.#holder;
    const commands = await store.commands(conversation.id, { from: ledger.lastQueued?.id });
    return !commands.every((command) => this.#keeps(command));
  }

  /** Whether the command is left in the inbox on purpose, for a turn to use. */
  #keeps(command: Command): boolean {
    if (command.type === "send") return this.#holder.ledger.open.has(command.id);
    if (command.type === "cancel") return this.cancels.has(command.turnId);
    if (command.type === "continue") return this.continues.has(command.turnId);
    return command.type === "context" || this.#steering.some(({ id }) => id === command.id);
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

  /**
   * Reads the inbox from the send of the last open turn. Commands are handled in order, so all before that send were
   * handled already. Some of those stay in the inbox for a turn to use, so the first read under a lease gets them too.
   * It still skips the earlier sends, which may be many: `fetchSend` reads each when it is needed.
   */
  async #unread(): Promise<Command[]> {
    const { store, conversation, ledger } = this.#holder;
    const isFirst = !this.#hasRead;
    this.#hasRead = true;
    if (isFirst && ledger.open.size <= 1) return store.commands(conversation.id);
    const from = ledger.lastQueued;
    const left = isFirst ? await store.commands(conversation.id, { types: ALL_BUT_SENDS }) : [];
    let commands = await store.commands(conversation.id, { from: from?.id });
    // If that turn ended during the read, a later command may have reused its id. Read the whole inbox instead.
    if (from && ledger.open.get(from.id) !== from) commands = await store.commands(conversation.id);
    // If the running turn's send is gone from the inbox, the conversation was deleted. Nothing else removes it.
    const running = this.sends.get(this.#holder.running()?.record.id ?? "");
    if (running && !commands.some(({ id }) => id === running.id || id === from?.id))
      throw notFound("conversation", conversation.id);
    const later = new Set(commands.map(({ id }) => id));
    return [...left.filter(({ id }) => !later.has(id)), ...commands];
  }

  async #read(): Promise<void> {
    const { ledger, journal } = this.#holder;
    this.#readQueued = false;
    const commands = await this.#unread();
    if (ledger.deferrals.open.size > 0) await this.#expireDeferred();
    for (const command of commands) {
      // A repeat of a send has the id of the first, which may have been handled under this lease.
      const isRepeat = command.type === "send" && (await this.#hasEnded(command));
      if (this.handled.has(command.id) && !isRepeat) continue;
      const deferred = command.type === "answer" && ledger.deferrals.open.get(command.requestId);
      // Post the turn that acts on the decision before logging the decision. Otherwise a crash between the two would
      // leave a decision that nothing carries out.
      if (deferred && !this.closed) await postDecisionTurn(this.#holder, deferred);
      if (command.type === "cancel") await this.fetchSend(command.turnId);
      const isLate = command.type === "steer" && !ledger.open.has(command.turnId);
      if (isLate) await this.#resend(command);
      const isSpent = isLate || isRepeat;
      const isNext = command.type === "send" && !isSpent && !command.event.origin && !ledger.next;
      const bringIn = isNext && ledger.followed.length > 0 && (await this.#holder.readTerminals());
      if (this.closed) return;
      if (command.type === "cancel" && !ledger.open.has(command.turnId)) {
        // Not marked as handled: if its send failed and is tried again, the next cancel has the same id.
        journal.consume(command.id);
        await journal.commit();
        continue;
      }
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
    else if (command.type === "cancel") this.#cancel(command);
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
    // The turn may have usage to report, if it ran for a while and then waited for a quota.
    const usage = this.#holder.ledger.open.get(turnId)?.usage ?? {};
    this.end(
      turnId,
      isFailure ? { type: "turn.failed", error, usage } : { type: "turn.cancelled", usage, ...causeOfCancel(error) },
    );
  }

  /**
   * Keeps the context of a turn that ends with work left, so that `continue()` or its deferred calls can use it. The
   * context is stored in the inbox, and older ones that are no longer needed are removed.
   */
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

  /** Whether this send's turn has already run. A send with a `key` can be posted again just after its turn ends. */
  async #hasEnded({ id, event }: CommandOf<"send">): Promise<boolean> {
    const { store, conversation, ledger } = this.#holder;
    if (event.options.key === undefined || ledger.open.has(id)) return false;
    return (await findQueued(store, conversation.id, id)) !== undefined;
  }

  /**
   * Makes a new turn from a steering message that arrived after its turn ended, so that the message is not lost. If the
   * steered turn was cancelled, the new turn is logged but does not run.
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
