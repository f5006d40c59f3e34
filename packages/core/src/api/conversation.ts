import { resolve } from "node:path";
import type { Infer, Schema } from "@turnwise/tools";
import { untilAborted } from "@turnwise/tools/gate";
import {
  type Budget,
  type CommandInfo,
  type ConversationState,
  emptyState,
  type Grant,
  isTurnwiseError,
  type Part,
  type Section,
  type TurnResult,
  type TurnwiseEvent,
} from "@turnwise/transcript";
import type { FileChange, Outcome } from "@turnwise/transcript/files";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { ResumeCommand } from "@turnwise/transcript/reports";
import type { ConversationInfo } from "@turnwise/transcript/store";
import { joinInstructions } from "../context/sections.ts";
import { invalidInput, notFound } from "../errors.ts";
import { digest, longId } from "../ids.ts";
import { checkCount, checkId, toJson, toParts } from "../input.ts";
import { type ConversationHead, commandsOfType, findCommand, findQueued } from "../log/lookup.ts";
import { stateOfLog } from "../log/state.ts";
import { checkedBudget } from "../meter/budget.ts";
import type { ConversationOptions, Input, Isolate, ModelReference, SendOptions } from "../options.ts";
import { listOf } from "../targets.ts";
import { screen, sectionsFor } from "../turn/hooks.ts";
import { turnInfo } from "../turn/info.ts";
import type { ExportFormat } from "./archive/export.ts";
import type { ForkOptions } from "./archive/fork.ts";
import type { Redaction } from "./archive/redact.ts";
import type { Erasure } from "./archive/sessions.ts";
import { type Changes, update } from "./archive/update.ts";
import { cancelTurns } from "./cancel.ts";
import { type CommandsOptions, type CompactOptions, compact, listCommands } from "./commands.ts";
import { chargeAttempts } from "./compare-budget.ts";
import { Feed, restoreDeltas } from "./feed.ts";
import type { ChangesQuery, Undone } from "./files.ts";
import { listGrants, revokeGrant } from "./grants.ts";
import { submitSteering } from "./interject.ts";
import { loadArchive } from "./load-archive.ts";
import type { Runtime } from "./runtime.ts";
import { checkSendOptions, copyOptions } from "./send-options.ts";
import { assertSame, createConversation, findConversation, type Wanted } from "./stored.ts";
import { type Submission, submit } from "./submit.ts";
import { type Turn, TurnHandle } from "./turn-handle.ts";

/** One model's try in `compare()`. To keep its work, call `conversation.merge()`. */
interface Compared<Output> {
  model: string;
  conversation: Conversation;
  result: TurnResult<Output>;
  changes: FileChange[];
}

/** A handle on a conversation. It holds no state of its own, so any number may exist, in any number of processes. */
export class Conversation {
  readonly id: string;
  readonly #runtime: Runtime;
  readonly #wanted: Wanted;
  readonly #budget: Budget | undefined;
  /** The `model` that this handle was made with. It is cleared once one of its turns sets the conversation's model. */
  #firstModel: ModelReference | undefined;
  /** The model of the last send, until that turn ends. If the turn never starts, later turns must not keep its model. */
  #pending: { model: ModelReference | undefined } | undefined;

  /** @internal */
  constructor(runtime: Runtime, options: ConversationOptions) {
    checkOptionNames(
      "conversation()",
      options,
      { id: true, model: true, cwd: true, isolate: true, owner: true, metadata: true, budget: true },
      "invalid-input",
    );
    const { id = longId(), model, cwd, isolate, owner, metadata } = options;
    this.id = checkId(id);
    this.#runtime = runtime;
    this.#wanted = { id, cwd: cwd && resolve(cwd), isolate, owner, metadata: toJson(metadata, "`metadata`") };
    this.#firstModel = model;
    this.#budget = checkedBudget(options.budget);
  }

  /** Starts a turn, behind any that is running. It never throws: whatever goes wrong is in the turn's `result`. */
  send<S extends Schema>(input: Input, options: SendOptions<S> = {}): Turn<Infer<S>> {
    return this.#start(input ?? "", options);
  }

  /** Goes on after a step limit, a cancel or an interruption, with the last turn's options and context unless others are given. */
  continue<S extends Schema>(options: SendOptions<S> = {}): Turn<Infer<S>> {
    return this.#start(undefined, options);
  }

  /** Joins a turn by its id, running or ended. */
  turn(turnId: string): Turn {
    const accept = async (): Promise<{ after: number; joined: true }> => {
      const { store } = this.#runtime;
      const { lastSeq } = await this.#stored();
      const posted = await findCommand(store, this.id, "send", turnId);
      const queued = await findQueued(store, this.id, turnId);
      if (!queued && !posted) throw notFound("turn", turnId);
      return { after: queued ? queued.seq - 1 : lastSeq, joined: true };
    };
    return new TurnHandle(this.#runtime, {
      id: turnId,
      conversation: this.#wanted,
      accept,
      continue: (more = {}) => this.#start(undefined, more, turnId),
    });
  }

  /** Cancels the running turn and those queued behind it, whichever process has them. Resolves once that is stored. */
  cancel(): Promise<void> {
    return this.#interrupt(() => cancelTurns(this.#runtime, this.id));
  }

  /** Adds a message to the running turn. Rejects with `turn-ended` if there is none. `actor` is who says it. */
  async steer(input: Input, options: { actor?: string | undefined } = {}): Promise<void> {
    checkOptionNames("steer()", options, { actor: true }, "invalid-input");
    const { actor } = options;
    if (actor !== undefined && typeof actor !== "string") throw invalidInput("`actor` is not a string.", "Pass one.");
    return this.#runtime.inLine(this.id, (signal) =>
      submitSteering(this.#runtime, this.#wanted, { input, actor, signal }),
    );
  }

  /** Lists the slash commands for `expand`: agents' command files, skills and MCP prompts. Nothing is stored. */
  async commands(options: CommandsOptions = {}): Promise<CommandInfo[]> {
    const stored = await this.#head();
    const model = this.#firstModel === undefined ? stored?.model : listOf(this.#firstModel);
    return listCommands(this.#runtime, { ...(stored ?? this.#wanted), model }, options);
  }

  /** Puts a summary in place of the history, behind any turn that is running. If it rejects, the history is as it was. */
  async compact(options: CompactOptions = {}): Promise<void> {
    await this.#stored();
    await compact(this.#runtime, { conversation: this.#wanted, budget: this.#budget }, options);
  }

  /** The steering messages that wait for their turn's next step, oldest first. The log gets each when it is taken. */
  async pendingSteering(): Promise<{ id: string; input: Part[] }[]> {
    const commands = (await this.#head()) ? await commandsOfType(this.#runtime.store, this.id, ["steer"]) : [];
    return commands.map(({ id, input }) => ({ id, input }));
  }

  /**
   * Brings in the turns that were made in an agent's terminal, and resolves to their number. Sending a message does
   * this too. While a turn is running, nothing is brought in.
   */
  sync(): Promise<number> {
    return this.#runtime.inLine(this.id, async () => {
      const stored = await this.#head();
      return stored ? (await import("./terminal.ts")).sync(this.#runtime, stored) : 0;
    });
  }

  /**
   * Hands the latest agent's session over to its terminal, and gives the command that resumes it. What is said there is
   * brought in, and our next turn starts a new session. Rejects with `conflict` while a turn is unfinished.
   */
  resumeCommand(): Promise<ResumeCommand> {
    return this.#runtime.inLine(this.id, async () =>
      (await import("./terminal.ts")).resumeCommand(this.#runtime, await this.#stored()),
    );
  }

  /** The approvals that are remembered in this conversation, from answers with `remember`. */
  async grants(): Promise<Grant[]> {
    return (await this.#head()) ? listGrants(this.#runtime.store, this.id) : [];
  }

  /** Ends one grant, so that what it allowed asks again. */
  revoke(grantId: string): Promise<void> {
    return this.#runtime.inLine(this.id, async () => revokeGrant(this.#runtime, (await this.#stored()).id, grantId));
  }

  /**
   * The stored events after a `seq`, then live ones, until `signal` aborts, the conversation is deleted or
   * redacted, or the orchestrator closes. Leaving the loop only detaches.
   */
  async *watch(
    options: { after?: number | undefined; signal?: AbortSignal | undefined } = {},
  ): AsyncGenerator<TurnwiseEvent, void> {
    checkOptionNames("watch()", options, { after: true, signal: true }, "invalid-input");
    const { after = 0, signal } = options;
    checkCount("after", after, 0);
    const pinned = { revision: (await this.#head())?.revision };
    const feed = new Feed(this.#runtime, this.id, after, pinned);
    const missingBefore = restoreDeltas(after);
    const detach = (): void => feed.close();
    signal?.addEventListener("abort", detach);
    try {
      while (!signal?.aborted) {
        const events = await feed.next();
        // If the conversation did not exist when the watch began, check it now: another owner may have created it.
        pinned.revision ??= (await this.#stored()).revision;
        for (const event of events) {
          const missing = missingBefore(event);
          if (missing) yield missing;
          yield event;
        }
      }
    } catch (error) {
      if (!signal?.aborted && !isTurnwiseError(error, "closed") && !isTurnwiseError(error, "not-found")) throw error;
    } finally {
      signal?.removeEventListener("abort", detach);
      detach();
    }
  }

  /** The log. An ended turn's deltas may have been pruned: `item.completed` has their text. */
  async events(range: { after?: number | undefined; limit?: number | undefined } = {}): Promise<TurnwiseEvent[]> {
    checkOptionNames("events()", range, { after: true, limit: true }, "invalid-input");
    checkCount("after", range.after, 0);
    checkCount("limit", range.limit, 1);
    return (await this.#head()) ? this.#runtime.store.read(this.id, range) : [];
  }

  /** The conversation's current state. To keep it up to date, use `watch({ after: state.cursor })` and `reduce`. */
  async state(): Promise<ConversationState> {
    const stored = await this.#head();
    return stored ? stateOfLog(this.#runtime.store, stored) : emptyState();
  }

  /** `undefined` until the conversation is stored. */
  async info(): Promise<ConversationInfo | undefined> {
    this.#runtime.assertOpen();
    const stored = await this.#runtime.store.get(this.id);
    if (stored) assertSame(stored, this.#wanted);
    return stored;
  }

  /**
   * Does not move the conversation in lists. `metadata` replaces what is stored. To change a part of it, give a
   * function of the current value, which is called again if another process changed that meanwhile.
   */
  update(changes: Changes): Promise<void> {
    // Updates do not wait behind sends, because a plugin may update the conversation while it looks at a send.
    return this.#runtime.inLine(`${this.id}\nupdate`, async () =>
      update(this.#runtime.store, await this.#stored(), changes),
    );
  }

  /** The bytes of a part that has `blob` in place of `data`. */
  async blob(key: string): Promise<Uint8Array | undefined> {
    return (await this.#head()) && this.#runtime.store.getBlob(this.id, key);
  }

  /** What prompt assembly would give for this input. Nothing is stored, and the turn's model is not called. */
  async preview(
    input: Input,
    options: SendOptions = {},
  ): Promise<{ instructions: string | undefined; sections: Section[] }> {
    const runtime = this.#runtime;
    checkSendOptions(options);
    const stored = await this.#head();
    const model = listOf(options.model ?? this.#firstModel ?? stored?.model ?? []);
    const signal = AbortSignal.any([runtime.closing, options.signal ?? runtime.closing]);
    const info = turnInfo(runtime, stored ?? this.#wanted, { ...options, model, signal });
    info.input = await untilAborted(signal, screen(runtime, toParts(input), "input", info));
    const sections = await untilAborted(signal, sectionsFor(runtime, info));
    return { instructions: joinInstructions(runtime.options.instructions, sections, options.instructions), sections };
  }

  /** A new conversation with this one's ended turns. To edit or regenerate a message, fork `before` its turn and send. */
  async fork(options: ForkOptions = {}): Promise<Conversation> {
    const { fork } = await loadArchive();
    const { id, owner } = await fork(this.#runtime, await this.#stored(), options);
    return new Conversation(this.#runtime, { id, owner, budget: this.#budget });
  }

  /** What one action, one turn or the whole conversation did to its files. Edits between turns are not in it. */
  async changes(query: ChangesQuery = {}): Promise<FileChange[]> {
    const { changesOf } = await loadArchive();
    return changesOf(this.#runtime, (await this.#head()) ?? this.#wanted, query);
  }

  /** A file as that turn left it, by its path in `changes()`. `undefined` if no snapshot shows the turn changing it. */
  async fileAfter(turnId: string, path: string): Promise<Uint8Array | undefined> {
    const { fileAfter } = await loadArchive();
    return fileAfter(this.#runtime, await this.#stored(), path, turnId);
  }

  /** Takes back a turn's or an action's changes, and keeps what came later. With a conflict, no file is touched. */
  undo(what: ChangesQuery, options: { preview?: boolean | undefined } = {}): Promise<Undone> {
    return this.#runtime.inLine(this.id, async () =>
      (await loadArchive()).undo(this.#runtime, await this.#stored(), what ?? {}, options),
    );
  }

  /** Takes back the last undo. */
  redo(): Promise<Undone> {
    return this.#runtime.inLine(this.id, async () =>
      (await loadArchive()).undo(this.#runtime, await this.#stored(), undefined, {}),
    );
  }

  /** Applies an isolated conversation's changes to the project's files, or with `branch` commits them there. */
  merge(
    options: { branch?: string | undefined; message?: string | undefined } = {},
  ): Promise<Outcome & { merged: boolean }> {
    return this.#runtime.inLine(this.id, async () =>
      (await loadArchive()).merge(this.#runtime, await this.#stored(), options),
    );
  }

  /** Sends one message to each model, side by side, in isolated forks that start from the same files. */
  async compare<S extends Schema>(
    input: Input,
    {
      models,
      isolate,
      ...options
    }: Omit<SendOptions<S>, "model"> & { models: readonly string[]; isolate?: Isolate | undefined },
  ): Promise<Compared<Infer<S>>[]> {
    if (!Array.isArray(models) || models.length === 0 || "model" in options)
      throw invalidInput("There are no `models` to compare.", "Give a list of them, and no `model`.");
    checkSendOptions({ ...options, model: models });
    const runtime = this.#runtime;
    // Bad input is refused before any folder is made. A title waits until plugins have screened it.
    toParts(input);
    const source = (await this.#head()) ?? (await createConversation(runtime, this.#wanted, []));
    const { forkEach } = await loadArchive();
    const forks = await forkEach(runtime, source, models.length, isolate || this.#wanted.isolate || true);
    const account = { id: longId(), conversationIds: forks.map(({ id }) => id) };
    const attempts = await Promise.all(
      forks.map(async ({ id, owner }, index) => {
        const model = models[index] as string;
        const conversation = new Conversation(runtime, { id, owner, budget: this.#budget });
        const attempt = { account, source, model };
        const result = await conversation.#start<Infer<S>>(input, { ...options, model }, undefined, attempt).result;
        return { model, conversation, result, changes: await conversation.changes() };
      }),
    );
    await chargeAttempts(runtime, source.id, account);
    return attempts;
  }

  /** JSON Lines, which `app.conversations.import()` reads back with its attachments, or Markdown for people. */
  async export(format: ExportFormat = "jsonl"): Promise<string> {
    const { joined } = await loadArchive();
    return joined(this.exportStream(format));
  }

  /** The same text in pieces, whatever its size. Pass it to `writeFile`, `stream.pipeline` or `import`. */
  async *exportStream(format: ExportFormat = "jsonl"): AsyncGenerator<string, void> {
    const { exported } = await loadArchive();
    yield* exported(this.#runtime.store, await this.#stored(), format);
  }

  /**
   * Erases content in place, with the summaries, memories, signed reasoning and agents' sessions that may hold it.
   * Rejects with `conflict` while a turn is unfinished.
   */
  redact(what: Redaction): Promise<Erasure> {
    return this.#runtime.inLine(this.id, async () =>
      (await loadArchive()).redact(this.#runtime, await this.#stored(), what),
    );
  }

  /**
   * Cancels what is running, then erases the conversation, its agents' sessions and what plugins derived from it.
   * `actor` is who deletes it, for the audit trail.
   */
  async delete(options: { actor?: string | undefined } = {}): Promise<Erasure> {
    checkOptionNames("delete()", options, { actor: true }, "invalid-input");
    return this.#interrupt(async () => (await loadArchive()).deleteConversation(this.#runtime, this.id, options.actor));
  }

  #start<Output>(
    input: Input | undefined,
    given: SendOptions,
    from?: string,
    attempt?: Submission["attempt"],
  ): Turn<Output> {
    const options = copyOptions(given);
    const [runtime, conversation] = [this.#runtime, this.#wanted];
    const { key, signal, output, model = this.#pending?.model ?? this.#firstModel } = options ?? {};
    const pending = { model };
    this.#pending = pending;
    const id = key === undefined ? longId() : digest(JSON.stringify([this.id, String(key)]));
    return new TurnHandle(runtime, {
      id,
      conversation,
      signal,
      isNew: key === undefined,
      accept: (caller, signals) =>
        submit(runtime, { conversation, input, from, options, model, budget: this.#budget, attempt }, caller, signals),
      continue: (more) => this.#start(undefined, { ...more, output }, id),
      onEnd: (stuck) => {
        if (stuck) this.#firstModel = undefined;
        if (this.#pending === pending) this.#pending = undefined;
      },
    });
  }

  /** Aborts the signals of this conversation's earlier calls, so that their plugins give up, and then runs `work`. */
  async #interrupt<Value>(work: () => Promise<Value>): Promise<Value> {
    this.#runtime.engine.work.assertOutsideLine(this.id);
    this.#runtime.engine.work.interrupt(this.id);
    return this.#runtime.inLine(this.id, () => this.#head().then(work));
  }

  async #head(): Promise<ConversationHead | undefined> {
    this.#runtime.assertOpen();
    return findConversation(this.#runtime.store, this.#wanted);
  }

  async #stored(): Promise<ConversationHead> {
    const stored = await this.#head();
    if (!stored) throw notFound("conversation", this.id);
    return stored;
  }
}
