import { untilAborted } from "@turnwise/tools/gate";
import { type EventBody, TurnwiseError } from "@turnwise/transcript";
import { checkOptionNames, givenOptions, type Optional } from "@turnwise/transcript/options";
import type { Message } from "@turnwise/transcript/provider";
import type { ConversationInfo, ListQuery, NewConversation, Page } from "@turnwise/transcript/store";
import { invalidInput } from "../errors.ts";
import { longId } from "../ids.ts";
import { checkCount } from "../input.ts";
import { newsIn } from "../log/followed.ts";
import { screenMessage } from "../turn/hooks.ts";
import { turnInfo } from "../turn/info.ts";
import type { Archive, ExportFile } from "./archive/jsonl.ts";
import { Conversation } from "./conversation.ts";
import { loadArchive } from "./load-archive.ts";
import { type ChatMessage, toNeutral } from "./messages.ts";
import type { Runtime } from "./runtime.ts";

/** An export as text, bytes or a stream, messages from elsewhere, or one of an agent's own sessions. */
export type ImportSource = ExportFile | { messages: readonly ChatMessage[] } | { provider: string; sessionId: string };

/** What the new conversation is given. */
export interface ImportOptions extends Optional<Omit<NewConversation, "hidden">> {
  /** Takes `cwd`, `owner` and `metadata` from the export, unless they are given. Only for a file that you trust. */
  restore?: boolean | undefined;
}

/** `app.conversations`: those in the store. Reading never changes their order. */
export class Conversations {
  readonly #runtime: Runtime;

  /** @internal */
  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** The one with the latest event first, 50 by default. */
  async list(query: Optional<Omit<ListQuery, "pending" | "hidden">> = {}): Promise<Page<ConversationInfo>> {
    this.#runtime.assertOpen();
    const known = { owner: true, cwd: true, status: true, search: true, limit: true, cursor: true } as const;
    checkOptionNames("conversations.list", query, known, "invalid-input");
    checkCount("limit", query.limit, 1);
    return this.#runtime.store.list(query);
  }

  async get(id: string): Promise<ConversationInfo | undefined> {
    this.#runtime.assertOpen();
    return this.#runtime.store.get(id);
  }

  /** Which of an agent's own sessions belong to which conversations, latest first, from the last 5,000 agent turns. */
  async bindings({
    provider,
    owner,
  }: {
    provider: string;
    owner?: string | undefined;
  }): Promise<{ conversationId: string; sessionId: string }[]> {
    this.#runtime.assertOpen();
    const { items } = await this.#runtime.store.scan({ types: ["session.bound"], owner, limit: 5000 });
    // A fork's copies name its original's session.
    return items.flatMap((event) =>
      event.type === "session.bound" && event.provider === provider && !event.copied
        ? [{ conversationId: event.conversationId, sessionId: event.sessionId }]
        : [],
    );
  }

  /**
   * Stores a new conversation, under a new id unless one is given. A damaged export is refused whole. An agent's
   * session is only read: going on with it starts a new one, and its later turns are brought in. Remembered approvals are never taken over.
   * `messages` pass the plugins' `content` hooks first.
   */
  async import(source: ImportSource, options: ImportOptions = {}): Promise<Conversation> {
    this.#runtime.assertOpen();
    const { copyInto, FIELDS } = await loadArchive();
    checkOptionNames("import", options, { ...FIELDS, restore: true }, "invalid-input");
    const { restore, ...fields } = options;
    const given = { id: longId(), ...givenOptions(fields) };
    const { conversation, events, blobs, followed } = await this.#read(source, given, restore === true);
    const { id, owner } = await copyInto(this.#runtime, { ...conversation, ...given }, events, {
      blobs: (key) => blobs?.get(key),
      followed,
    });
    return new Conversation(this.#runtime, { id, owner });
  }

  async #read(
    source: ImportSource,
    wanted: NewConversation,
    restore: boolean,
  ): Promise<Partial<Archive> & Pick<Archive, "events"> & { followed?: EventBody<"session.followed"> }> {
    const { eventsFromMessages, fromJsonLines } = await loadArchive();
    if (isFile(source)) {
      const archive = await fromJsonLines(source);
      return restore ? archive : { ...archive, conversation: { title: archive.conversation.title } };
    }
    if (typeof source === "object" && source && "messages" in source) {
      const { history } = toNeutral(source.messages, { system: false });
      const turn = turnInfo(this.#runtime, wanted, { signal: this.#runtime.closing });
      const messages: Message[] = [];
      for (const message of history)
        messages.push(await untilAborted(turn.signal, screenMessage(this.#runtime, message, turn)));
      return { events: eventsFromMessages(messages) };
    }

    if (typeof source?.provider !== "string" || typeof source.sessionId !== "string") {
      throw invalidInput("There is nothing to import.", "Pass an export, { messages } or { provider, sessionId }.");
    }
    const { provider } = this.#runtime.targets.get(source.provider);
    if (provider.kind !== "agent" || !provider.sessions) {
      throw new TurnwiseError({
        code: "unsupported",
        problem: `${provider.id} has no sessions to read.`,
        remedy: "Name an agent that has.",
      });
    }
    const { info, messages, summary } = await provider.sessions.load(source.sessionId);
    const events = eventsFromMessages(messages, {
      provider: provider.id,
      sessionId: info.id,
      at: info.updatedAt,
      summary,
    });
    const { event: followed } = newsIn({ provider: provider.id, sessionId: info.id, marks: [] }, messages);
    return { conversation: { title: info.title, cwd: info.cwd }, events, followed };
  }
}

function isFile(source: ImportSource): source is ExportFile {
  return typeof source === "string" || source instanceof Uint8Array || Symbol.asyncIterator in Object(source);
}
