import type { Conversation, Input, Orchestrator, SendOptions, Turn } from "@turnwise/core";
import { type Answer, isTurnwiseError, type JsonObject, type OpenRequest } from "@turnwise/transcript";
import type { SessionConfig } from "@turnwise/transcript/gateway";
import type { Message } from "@turnwise/transcript/provider";
import type { ConversationInfo } from "@turnwise/transcript/store";
import type { Catalog } from "./catalog.ts";
import { folderWithin } from "./folders.ts";
import { notFound, refusal } from "./http/errors.ts";
import { type Changes, type Notes, notesOf, withNotes } from "./notes.ts";
import type { Caller, GatewayOptions } from "./options.ts";

/** What all requests to one gateway have in common. */
export interface Shared {
  app: Orchestrator;
  options: GatewayOptions;
  catalog: Catalog;
  changes: Changes;
}

export interface StartedTurn {
  chat: Conversation;
  turnId: string;
  /** The turn's events all come after this `seq`. */
  after: number;
}

interface Sending extends SessionConfig {
  cwd?: string;
  key?: string;
  instructions?: string;
  output?: JsonObject;
  /** What a new conversation starts with. */
  history?: Message[];
}

/** The orchestrator as one caller may use it. Every route reaches a conversation through here. */
export class Access {
  readonly app: Orchestrator;
  readonly catalog: Catalog;
  readonly changes: Changes;
  readonly owner: string | undefined;
  readonly #options: GatewayOptions;
  readonly #caller: Caller;

  constructor({ app, catalog, changes, options }: Shared, caller: Caller) {
    this.app = app;
    this.catalog = catalog;
    this.changes = changes;
    this.owner = caller.owner;
    this.#options = options;
    this.#caller = caller;
  }

  owns(info: ConversationInfo): boolean {
    return this.owner === undefined || info.owner === this.owner;
  }

  /** `undefined` if the id is free. Throws `not-found` if it is someone else's. */
  async find(id: string): Promise<ConversationInfo | undefined> {
    const info = await this.app.conversations.get(id);
    if (info && !this.owns(info)) throw notFound("conversation");
    return info;
  }

  /** The handle names its owner, so it checks again at each use. */
  async open(id: string): Promise<{ info: ConversationInfo; chat: Conversation }> {
    const info = await this.find(id);
    if (!info) throw notFound("conversation");
    return { info, chat: this.app.conversation({ id, owner: this.owner }) };
  }

  async roots(): Promise<string[]> {
    const { roots = [] } = this.#options;
    return typeof roots === "function" ? roots(this.#caller) : roots;
  }

  /** The real path of a folder that a client named, or of the default one. */
  async folder(wanted: string | undefined): Promise<string | undefined> {
    const roots = await this.roots();
    const path = wanted ?? roots[0];
    if (path === undefined) return undefined;
    const real = await folderWithin(roots, path);
    if (real) return real;
    throw refusal(
      "forbidden",
      `${path} is not a folder inside the gateway's roots.`,
      "Choose one that is, or add it to the `roots` option.",
    );
  }

  async send(id: string, input: Input, { cwd: wanted, history = [], key, ...sending }: Sending): Promise<StartedTurn> {
    const info = await this.find(id);
    const cwd = info && (wanted ?? info.cwd) === info.cwd ? undefined : await this.folder(wanted);
    const options = await this.#turnOptions(id, info, sending);
    if (!info && history.length > 0) await this.#create(id, cwd, history);
    const chat = this.app.conversation({ id, cwd, owner: this.owner });
    // A key may name a turn that is in the log already.
    const started = await whenStored(
      chat,
      chat.send(input, { ...options, key }),
      key === undefined ? info?.lastSeq : 0,
    );
    const config = info && notesOf(info).config;
    if (config?.model && sending.model) await this.note(id, { config: { ...config, model: sending.model } });
    return started;
  }

  async continue(id: string): Promise<StartedTurn> {
    const { chat, info } = await this.open(id);
    return whenStored(chat, chat.continue(await this.#turnOptions(id, info, {})), info.lastSeq);
  }

  async configure(id: string, config: SessionConfig, cwd: string | undefined): Promise<void> {
    const info = await this.find(id);
    this.catalog.check(config.model ?? info?.model ?? this.#options.model, config.settings?.mode);
    if (!info) await this.#create(id, await this.folder(cwd), []);
    await this.note(id, { config });
  }

  async fork(id: string, before: string | undefined): Promise<ConversationInfo> {
    const { chat, info } = await this.open(id);
    const fork = await chat.fork({ before, metadata: withNotes(info, { config: notesOf(info).config }) });
    return (await this.open(fork.id)).info;
  }

  async note(id: string, notes: Notes): Promise<void> {
    const { chat, info } = await this.open(id);
    await chat.update({ metadata: withNotes(info, { ...notesOf(info), ...notes }) });
    this.changes.emit(id);
  }

  /** The open requests that this caller may answer. */
  async requests(conversationId?: string): Promise<OpenRequest[]> {
    const open = await this.app.requests.list({ owner: this.owner, conversationId });
    const { mayAnswer = () => true } = this.#options;
    const allowed = await Promise.all(open.map((request) => mayAnswer(request, this.#caller)));
    return open.filter((_, index) => allowed[index]);
  }

  async isOpen({ id, conversationId }: { id: string; conversationId?: string }): Promise<boolean> {
    return (await this.requests(conversationId)).some((request) => request.id === id);
  }

  async answer(id: string, answer: Answer, conversationId?: string): Promise<boolean> {
    return (
      (await this.isOpen({ id, conversationId })) && this.app.requests.answer(id, { ...answer, actor: this.owner })
    );
  }

  async #create(id: string, cwd: string | undefined, messages: Message[]): Promise<void> {
    await this.app.conversations.import({ messages }, { id, cwd, owner: this.owner }).catch(unlessTaken);
  }

  /** The client's choices, over the conversation's config, within what the host allows. */
  async #turnOptions(
    conversationId: string,
    info: ConversationInfo | undefined,
    sending: Sending,
  ): Promise<SendOptions> {
    const config = (info && notesOf(info).config) ?? {};
    const model = sending.model ?? config.model ?? (info?.model ? undefined : this.#options.model);
    const target = model ?? info?.model;
    const settings = { ...config.settings, ...sending.settings };
    this.catalog.check(target, sending.settings?.mode);
    if (!this.catalog.hasMode(target, settings.mode)) delete settings.mode;
    const host = (await this.#options.turn?.({ ...this.#caller, conversationId, model: target })) ?? {};
    const chosen = sending.tools ?? config.tools;
    return {
      model,
      settings,
      tools: chosen?.filter((name) => host.tools?.includes(name) ?? true) ?? host.tools,
      instructions: [host.instructions, sending.instructions].filter(Boolean).join("\n\n") || undefined,
      output: sending.output,
      context: host.context,
      maxSteps: host.maxSteps,
      actor: this.owner,
    };
  }
}

async function whenStored(chat: Conversation, turn: Turn, after = 0): Promise<StartedTurn> {
  await turn.queued;
  return { chat, turnId: turn.id, after };
}

/** Two requests may race to create one conversation. What follows checks whose it is. */
export function unlessTaken(error: unknown): void {
  if (!isTurnwiseError(error, "conflict")) throw error;
}
