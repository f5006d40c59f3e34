import { resolve } from "node:path";
import type { Infer, Schema } from "@turnwise/tools";
import {
  type ConversationState,
  emptyState,
  isTurnwiseError,
  reduce,
  type Section,
  type TurnwiseEvent,
} from "@turnwise/transcript";
import type { ConversationInfo, NewConversation } from "@turnwise/transcript/store";
import { joinInstructions, sectionsFor } from "../context/sections.ts";
import { notFound } from "../errors.ts";
import { digest, longId } from "../ids.ts";
import { checkCount, checkId, toJson, toParts } from "../input.ts";
import type { ConversationOptions, Input, ModelReference, SendOptions } from "../options.ts";
import { listOf } from "../targets.ts";
import { screen } from "../turn/hooks.ts";
import { deleteConversation, withRoom } from "./archive/delete.ts";
import { type ExportFormat, exported, joined } from "./archive/export.ts";
import { type ForkOptions, fork } from "./archive/fork.ts";
import { type Redaction, redact } from "./archive/redact.ts";
import type { Erasure } from "./archive/sessions.ts";
import { type Changes, update } from "./archive/update.ts";
import { Feed, restoreDeltas } from "./feed.ts";
import type { Runtime } from "./runtime.ts";
import { type Accepted, findConversation, findQueued, submit, submitSteering, turnInfo } from "./submit.ts";
import { cancelTurn, type Turn, TurnHandle } from "./turn-handle.ts";

/** A handle on a conversation. It holds no state of its own, so any number may exist, in any number of processes. */
export class Conversation {
  readonly id: string;
  readonly #runtime: Runtime;
  readonly #wanted: NewConversation;
  #firstModel: ModelReference | undefined;
  #sent = 0;

  /** @internal */
  constructor(runtime: Runtime, { id = longId(), model, cwd, owner, metadata }: ConversationOptions) {
    this.id = checkId(id);
    this.#runtime = runtime;
    this.#wanted = { id, cwd: cwd && resolve(cwd), owner, metadata: toJson(metadata, "`metadata`") };
    this.#firstModel = model;
  }

  /** Starts a turn, behind any that is running. It never throws: whatever goes wrong is in the turn's `result`. */
  send<S extends Schema>(input: Input, options: SendOptions<S> = {}): Turn<Infer<S>> {
    return this.#start(input ?? "", options);
  }

  /** Goes on after a step limit, a cancel or an interruption, with the last turn's options unless others are given. */
  continue<S extends Schema>(options: SendOptions<S> = {}): Turn<Infer<S>> {
    return this.#start(undefined, options);
  }

  /** Joins a turn by its id, running or ended. */
  turn(turnId: string): Turn {
    return new TurnHandle(this.#runtime, this.#wanted, turnId, {}, async () => {
      const { lastSeq } = await this.#stored();
      const posted = (await this.#unfinished()).includes(turnId);
      const queued = await findQueued(this.#runtime, this.id, turnId);
      if (!queued && !posted) throw notFound("turn", turnId);
      return { after: queued ? queued.seq - 1 : lastSeq, joined: true };
    });
  }

  /** Cancels the running turn and those queued behind it, whichever process has them. */
  cancel(): Promise<void> {
    return this.#inLine(async () => {
      if (!(await this.info())) return;
      for (const turnId of (await this.#unfinished()).reverse()) await cancelTurn(this.#runtime, this.id, turnId);
    });
  }

  /** Adds a message to the running turn. Rejects with `turn-ended` if there is none. */
  steer(input: Input): Promise<void> {
    return this.#inLine(async () =>
      submitSteering(this.#runtime, this.#wanted, (await this.#unfinished())[0] ?? "", input),
    );
  }

  /**
   * The stored events after a `seq`, then live ones, until `signal` aborts, the conversation is deleted or
   * redacted, or the orchestrator closes. Leaving the loop only detaches.
   */
  async *watch({
    after = 0,
    signal,
  }: {
    after?: number;
    signal?: AbortSignal;
  } = {}): AsyncGenerator<TurnwiseEvent, void> {
    checkCount("after", after, 0);
    const pinned = { revision: (await this.info())?.revision };
    const feed = new Feed(this.#runtime, this.id, after, pinned);
    const missingBefore = restoreDeltas(after);
    const detach = (): void => feed.close();
    signal?.addEventListener("abort", detach);
    try {
      while (!signal?.aborted) {
        const events = await feed.next();
        // It did not exist when the watch began, and whoever has made it since may be another owner.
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
  async events(range: { after?: number; limit?: number } = {}): Promise<TurnwiseEvent[]> {
    checkCount("after", range.after, 0);
    checkCount("limit", range.limit, 1);
    return (await this.info()) ? this.#runtime.store.read(this.id, range) : [];
  }

  /** The fold of the log. Go on from it with `watch({ after: state.cursor })` and `reduce`. */
  async state(): Promise<ConversationState> {
    return reduce(emptyState(), await this.events());
  }

  /** `undefined` until the conversation is stored. */
  async info(): Promise<ConversationInfo | undefined> {
    this.#runtime.assertOpen();
    return findConversation(this.#runtime, this.#wanted);
  }

  /**
   * Does not move the conversation in lists. `metadata` replaces what is stored. To change a part of it, give a
   * function of the current value, which is called again if another process changed that meanwhile.
   */
  update(changes: Changes): Promise<void> {
    // A line of its own, since a plugin may call this while the conversation's is held.
    return this.#runtime.inLine(`${this.id}\nupdate`, async () =>
      update(this.#runtime.store, await this.#stored(), changes),
    );
  }

  /** The bytes of a part that has `blob` in place of `data`. */
  async blob(key: string): Promise<Uint8Array | undefined> {
    return (await this.info()) && this.#runtime.store.getBlob(this.id, key);
  }

  /** What prompt assembly would give for this input. Nothing is stored, and the turn's model is not called. */
  async preview(
    input: Input,
    options: SendOptions = {},
  ): Promise<{ instructions: string | undefined; sections: Section[] }> {
    const stored = await this.info();
    const model = listOf(options.model ?? this.#firstModel ?? stored?.model ?? []);
    const { maxSteps, actor, context, signal } = options;
    const info = turnInfo(this.#runtime, stored ?? this.#wanted, "", { model, maxSteps, actor, context, signal }, []);
    info.input = await screen(this.#runtime, toParts(input), "input", info);
    const sections = await sectionsFor(this.#runtime, info);
    return { instructions: joinInstructions(this.#runtime, sections, options.instructions), sections };
  }

  /** A new conversation with this one's ended turns. To edit or regenerate a message, fork `before` its turn and send. */
  async fork(options: ForkOptions = {}): Promise<Conversation> {
    const { id, owner } = await fork(this.#runtime, await this.#stored(), options);
    return new Conversation(this.#runtime, { id, owner });
  }

  /** JSON Lines, which `app.conversations.import()` reads back with its attachments, or Markdown for people. */
  async export(format: ExportFormat = "jsonl"): Promise<string> {
    return joined(this.exportStream(format));
  }

  /** The same text in pieces, whatever its size. Pass it to `writeFile`, `stream.pipeline` or `import`. */
  async *exportStream(format: ExportFormat = "jsonl"): AsyncGenerator<string, void> {
    yield* exported(this.#runtime.store, await this.#stored(), format);
  }

  /**
   * Erases content in place, with the summaries, memories, signed reasoning and agents' sessions that may hold it.
   * Rejects with `conflict` while a turn is unfinished.
   */
  redact(what: Redaction): Promise<Erasure> {
    return this.#inLine(async () => redact(this.#runtime, await this.#stored(), what));
  }

  /**
   * Cancels what is running, then erases the conversation, its agents' sessions and what plugins derived from it.
   * `actor` is who deletes it, for the audit trail.
   */
  async delete({ actor }: { actor?: string } = {}): Promise<Erasure> {
    await withRoom(this.#runtime.store, () => this.cancel());
    return this.#inLine(() => deleteConversation(this.#runtime, this.id, actor));
  }

  #start<Output>(input: Input | undefined, given: SendOptions): Turn<Output> {
    const firstModel = this.#firstModel;
    const options = { ...given, model: given?.model ?? firstModel };
    this.#firstModel = undefined;
    const sent = ++this.#sent;
    const turnId = options.key === undefined ? longId() : digest(JSON.stringify([this.id, options.key]));
    const refusal = this.#runtime.closing;
    const accept = async (): Promise<Accepted> => {
      if (refusal) this.#runtime.assertOpen();
      return submit(this.#runtime, { conversation: this.#wanted, turnId, input, options });
    };
    return new TurnHandle(this.#runtime, this.#wanted, turnId, options, accept, () => {
      // Or the next message would go to the default provider, which the host did not choose.
      if (this.#sent === sent) this.#firstModel = firstModel;
    });
  }

  async #inLine<Value>(work: () => Promise<Value>): Promise<Value> {
    this.#runtime.assertOpen();
    return this.#runtime.inLine(this.id, work);
  }

  async #stored(): Promise<ConversationInfo> {
    const stored = await this.info();
    if (!stored) throw notFound("conversation", this.id);
    return stored;
  }

  /** The ids of the turns that have not ended, in the order that they run. */
  async #unfinished(): Promise<string[]> {
    return (await this.#runtime.store.commands(this.id)).filter(({ type }) => type === "send").map(({ id }) => id);
  }
}
