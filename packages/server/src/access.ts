import { randomUUID } from "node:crypto";
import type { Conversation, Input, Orchestrator, SendOptions } from "@turnwise/core";
import {
  type Answer,
  type CommandInfo,
  type ContextUse,
  emptyState,
  isTurnwiseError,
  type JsonObject,
  type OpenRequest,
  type ResultAnswer,
  reduce,
} from "@turnwise/transcript";
import type { SessionConfig } from "@turnwise/transcript/gateway";
import type { Message } from "@turnwise/transcript/provider";
import type { ConversationInfo, NewConversation } from "@turnwise/transcript/store";
import type { Catalog } from "./catalog.ts";
import type { Branch } from "./doors/align.ts";
import type { RecentChats } from "./doors/openai/recent.ts";
import type { SentMessages } from "./doors/sent.ts";
import { folderWithin, repositoryOf } from "./folders.ts";
import { notFound, refusal } from "./http/errors.ts";
import { type Changes, type Notes, notesOf, withNotes } from "./notes.ts";
import {
  type Caller,
  type ConversationAction,
  checkTurnOptions,
  type GatewayOptions,
  type HostTurnOptions,
} from "./options.ts";
import { Permissions } from "./permissions.ts";
import { readBack, type Tail } from "./read-back.ts";

/** What all requests to one gateway have in common. */
export interface Shared {
  app: Orchestrator;
  options: GatewayOptions;
  catalog: Catalog;
  changes: Changes;
  /** Aborts on the gateway's `close()`. */
  closed: AbortSignal;
  /** The turns that an OpenAI client of this process is waiting for. */
  awaited: Set<string>;
  recentOf(owner: string | undefined): RecentChats;
  sent: SentMessages;
}

export interface StartedTurn {
  chat: Conversation;
  turnId: string;
  /** The turn's events all come after this `seq`. Absent if that is not known yet. */
  after?: number;
}

interface Sending extends SessionConfig {
  cwd?: string;
  key?: string;
  instructions?: string;
  output?: JsonObject;
  readOnly?: boolean;
  expand?: boolean;
  isolate?: boolean;
}

type Isolate = HostTurnOptions["isolate"];
type Ownership = Pick<NewConversation, "owner" | "metadata">;

/** Where a turn goes. */
export interface Place {
  conversationId: string;
  /** What the conversation starts with, if it is new. */
  history?: Message[];
  /** Goes on in a branch of it. */
  branch?: Branch;
}

/** The orchestrator as one caller may use it. Every route reaches a conversation through here. */
export class Access {
  readonly app: Orchestrator;
  readonly catalog: Catalog;
  readonly changes: Changes;
  readonly closed: AbortSignal;
  readonly awaited: Set<string>;
  readonly sent: SentMessages;
  readonly owner: string | undefined;
  readonly permissions: Permissions;
  readonly #options: GatewayOptions;
  readonly #caller: Caller;
  readonly #recentOf: Shared["recentOf"];

  constructor({ app, catalog, changes, closed, awaited, recentOf, sent, options }: Shared, caller: Caller) {
    this.app = app;
    this.catalog = catalog;
    this.changes = changes;
    this.closed = closed;
    this.awaited = awaited;
    this.sent = sent;
    this.owner = caller.owner;
    this.permissions = new Permissions(options, caller);
    this.#options = options;
    this.#caller = caller;
    this.#recentOf = recentOf;
  }

  /** `undefined` if there is none, or the caller may not view it. */
  async visible(id: string): Promise<ConversationInfo | undefined> {
    const info = await this.app.conversations.get(id);
    return info && (await this.permissions.may("view", info)) ? info : undefined;
  }

  /** `undefined` if the id is free. Throws `not-found` unless the caller may view it, then `forbidden` unless they may do `action`. */
  async find(id: string, action: ConversationAction = "view"): Promise<ConversationInfo | undefined> {
    const info = await this.app.conversations.get(id);
    if (info && !(await this.permissions.may("view", info))) throw notFound("conversation");
    if (info && action !== "view") await this.permissions.assert(action, info);
    return info;
  }

  /** The handle names the conversation's owner, so it never reaches one that someone else makes under the same id. */
  async open(id: string, action: ConversationAction): Promise<{ info: ConversationInfo; chat: Conversation }> {
    const info = await this.find(id, action);
    if (!info) throw notFound("conversation");
    return { info, chat: this.app.conversation({ id, owner: info.owner }) };
  }

  /** Whose a conversation is: as stored, or what a new one gets. Throws unless the caller may start that one. */
  async #ownership(id: string, cwd: string | undefined, info?: ConversationInfo): Promise<Ownership> {
    if (info) return { owner: info.owner };
    const { owner, organization } = this.#caller;
    const given = await this.#options.metadata?.(this.#caller);
    const metadata = organization === undefined ? given : { ...given, organization };
    for (const action of ["view", "send"] as const) await this.permissions.assert(action, { id, cwd, owner, metadata });
    return { owner, metadata };
  }

  async roots(): Promise<string[]> {
    const { roots = [] } = this.#options;
    return typeof roots === "function" ? roots(this.#caller) : roots;
  }

  /** The real path of a folder that a client named, or of the default one. */
  async folder(wanted: string | undefined): Promise<string | undefined> {
    const roots = await this.roots();
    const path = wanted ?? roots[0];
    // The server's own folder is the default only for a host that has not said where each caller may work.
    if (path === undefined && typeof this.#options.roots !== "function") return undefined;
    if (path === undefined)
      throw refusal("forbidden", "You have no folder to work in.", "Have one added to the gateway's `roots`.");
    const real = await folderWithin(roots, path);
    if (real) return real;
    throw refusal(
      "forbidden",
      `${path} is not a folder inside the gateway's roots.`,
      "Choose one that is, or add it to the `roots` option.",
    );
  }

  /** The caller's own conversations, by what OpenAI clients have left in their notes. */
  get recent(): RecentChats {
    return this.#recentOf(this.owner);
  }

  get lastMessageOnly(): boolean {
    return this.#options.lastMessageOnly ?? false;
  }

  /** With no `input`, the turn goes on from the last answer. */
  async send(place: Place, input: Input | undefined, { cwd: wanted, key, ...sending }: Sending): Promise<StartedTurn> {
    const { history = [], branch } = place;
    const info = await this.find(place.conversationId, "send");
    const { model } = sending;
    const configured = info && notesOf(info).config?.model;
    const reconfigures = model && configured && String(model) !== String(configured);
    if (reconfigures) await this.permissions.assert("configure", info);
    const id = info && branch ? randomUUID() : place.conversationId;
    const cwd = info && (wanted ?? info.cwd) === info.cwd ? undefined : await this.folder(wanted);
    const ownership = await this.#ownership(id, cwd, info);
    const { isolate, ...chosen } = await this.#turnOptions(id, info, sending);
    if (sending.expand) await this.#assertMayExpand(chosen, cwd ?? info?.cwd);
    const options = { ...chosen, key };
    const isImported = info ? branch === "from-history" : history.length > 0;
    if (isImported && (isolate || info?.workdir))
      throw refusal(
        "unsupported",
        "An isolated conversation cannot start from a client's earlier messages.",
        "Start a new one with a single message.",
      );
    if (isolate && !info) await this.#assertMayCopy(cwd);
    if (info && branch) await this.#branch(info, id, place);
    else if (!info && history.length > 0) await this.create(id, cwd, { messages: history });
    const chat = this.app.conversation({ id, cwd, isolate, ...ownership });
    const turn = input === undefined ? chat.continue(options) : chat.send(input, options);
    await turn.queued;
    // A key may name a turn that is in the log already.
    const after = !info || branch ? 0 : key === undefined ? info.lastSeq : undefined;
    if (this.#options.turn && model && String(model) !== String(info?.model))
      await this.note(id, () => ({ switched: { turnId: turn.id, model } }));
    if (reconfigures) await this.note(id, ({ config }) => ({ config: { ...config, model } }));
    return { chat, turnId: turn.id, after };
  }

  async continue(conversationId: string, key?: string): Promise<StartedTurn> {
    await this.open(conversationId, "send");
    return this.send({ conversationId }, undefined, { key });
  }

  async configure(id: string, config: SessionConfig, cwd: string | undefined): Promise<void> {
    const info = await this.find(id, "configure");
    if (config.trust === "auto" && this.owner !== undefined)
      throw refusal("forbidden", "Only the holder of the gateway's token may choose `auto`.", "Choose `ask`.");
    this.catalog.check(config.model ?? info?.model ?? this.#options.model, config.settings?.mode);
    if (!info) {
      const folder = await this.folder(cwd);
      await this.permissions.assert("configure", { id, cwd: folder, ...(await this.#ownership(id, folder)) });
      await this.create(id, folder, { messages: [] });
      await this.open(id, "configure");
    }
    await this.note(id, () => ({ config }));
  }

  /** The copy belongs to the owner of the original, so that erasing that person reaches it. */
  async fork(sourceId: string, wanted: { before?: string; isolate?: boolean }): Promise<ConversationInfo> {
    const { chat, info } = await this.open(sourceId, "send");
    const id = randomUUID();
    const { isolate } = wanted.isolate ? await this.#turnOptions(id, info, { isolate: true }) : {};
    if (isolate) await this.#assertMayCopy(info.cwd);
    const metadata = withNotes(info, { config: notesOf(info).config });
    await chat.fork({ id, before: wanted.before, isolate, metadata });
    return (await this.open(id, "view")).info;
  }

  /** The conversation need not exist yet. */
  async compare(
    id: string,
    input: Input,
    { models, cwd: wanted, ...sending }: Sending & { models: string[] },
  ): Promise<object[]> {
    const info = await this.find(id, "send");
    const cwd = info && (wanted ?? info.cwd) === info.cwd ? undefined : await this.folder(wanted);
    const ownership = await this.#ownership(id, cwd, info);
    const { model: _, ...options } = await this.#turnOptions(id, info, { ...sending, model: models, isolate: true });
    await this.#assertMayCopy(cwd ?? info?.cwd);
    if (sending.expand) await this.#assertMayExpand(options, cwd ?? info?.cwd);
    const chat = this.app.conversation({ id, cwd, ...ownership });
    const attempts = await chat.compare(input, { ...options, models });
    // Each is a chat of its own, which stays on its model.
    const config = { ...(info && notesOf(info).config), model: undefined };
    for (const { conversation } of attempts)
      await conversation.update({ metadata: (current) => withNotes({ metadata: current }, { config }) });
    return attempts.map(({ conversation, ...attempt }) => ({ ...attempt, conversationId: conversation.id }));
  }

  /** None where the caller may not expand a message. */
  async commands(id: string, wanted: { cwd?: string; model?: string }): Promise<CommandInfo[]> {
    const info = await this.find(id, "send");
    const cwd = info ? info.cwd : await this.folder(wanted.cwd);
    const ownership = await this.#ownership(id, cwd, info);
    const options = await this.#turnOptions(id, info, { model: wanted.model, expand: true });
    if (!(await this.#mayExpand(options, cwd))) return [];
    const { model, actor, context } = options;
    return this.app.conversation({ id, cwd, ...ownership }).commands({ model, actor, context });
  }

  async compact(id: string): Promise<ContextUse | undefined> {
    const { chat, info } = await this.open(id, "send");
    const { model, actor, context, budget } = await this.#turnOptions(id, info, {});
    await chat.compact({ model, actor, context, budget });
    // A summary changes only some of what the last step or session reported.
    const { events } = await readBack(chat, (tail) =>
      tail.events.some((event) => (event.type === "step.completed" || event.type === "session.bound") && event.context),
    );
    return reduce(emptyState(), events).context;
  }

  /** Expanding reads files with no tool of the host's, so the server's own folder is never open to it by default. */
  async #mayExpand({ expand }: SendOptions, cwd: string | undefined): Promise<boolean> {
    const roots = await this.roots();
    if (!expand || cwd === undefined || roots.length === 0) return false;
    return this.owner === undefined || (await folderWithin(roots, cwd)) !== undefined;
  }

  async #assertMayExpand(options: SendOptions, cwd: string | undefined): Promise<void> {
    if (await this.#mayExpand(options, cwd)) return;
    throw refusal(
      "forbidden",
      "Commands and @ mentions are not available in this conversation.",
      "Send without `expand`, or have its folder added to `roots` and the `turn` hook allow `expand`.",
    );
  }

  /** Isolating copies the whole repository, and a merge writes to all of it. */
  async #assertMayCopy(cwd: string | undefined): Promise<void> {
    if (this.owner === undefined) return;
    const folder = cwd ?? process.cwd();
    const repository = (await repositoryOf(folder)) ?? folder;
    if (repository === folder || (await folderWithin(await this.roots(), repository))) return;
    throw refusal(
      "forbidden",
      "The folder is part of a repository that is not inside the gateway's roots, so it cannot be isolated.",
      "Work without isolating, or have the whole repository added to the `roots` option.",
    );
  }

  /** The first conversation of the chat that this one belongs to. */
  async rootOf(info: ConversationInfo): Promise<ConversationInfo> {
    const { root } = notesOf(info);
    const first = root === undefined ? undefined : await this.app.conversations.get(root);
    // A host's own fork of a branch has copied `root`, and is a chat of its own.
    return first && notesOf(first).branches?.includes(info.id) ? first : info;
  }

  /** A branch is listed before it exists, so that no crash leaves one that `delete` cannot find. */
  async #branch(source: ConversationInfo, id: string, { branch, history = [] }: Place): Promise<void> {
    const { config } = notesOf(source);
    const root = (await this.rootOf(source)).id;
    await this.note(root, ({ branches = [], head }) => ({
      root: undefined,
      branches: [...new Set([...branches, head ?? id, id])],
    }));
    const metadata = withNotes(source, { config, root });
    if (typeof branch === "object") await (await this.open(source.id, "send")).chat.fork({ id, metadata, ...branch });
    else
      await this.app.conversations.import(
        { messages: history },
        { id, cwd: source.cwd, owner: source.owner, metadata },
      );
  }

  /** `change` gets the notes as they stand when its turn comes, and gives those to replace. */
  async note(id: string, change: (notes: Notes) => Notes): Promise<void> {
    const { chat } = await this.open(id, "view");
    await chat.update({
      metadata(metadata) {
        const notes = notesOf({ metadata });
        return withNotes({ metadata }, { ...notes, ...change(notes) });
      },
    });
    this.changes.emit(id);
  }

  /** The open requests that this caller may answer. */
  async requests(conversationId?: string): Promise<OpenRequest[]> {
    const open = await this.app.requests.list({ owner: this.permissions.listedOwner(conversationId), conversationId });
    const ids = [...new Set(open.map((request) => request.conversationId))];
    const infos = new Map(
      await Promise.all(ids.map(async (id) => [id, await this.app.conversations.get(id)] as const)),
    );
    const allowed = await Promise.all(
      open.map((request) => {
        const info = infos.get(request.conversationId);
        return info && this.permissions.mayAnswer(request, info);
      }),
    );
    return open.filter((_, index) => allowed[index]);
  }

  async isOpen({ id, conversationId }: { id: string; conversationId?: string }): Promise<boolean> {
    return (await this.#answerable(id, conversationId)) !== undefined;
  }

  async answer(id: string, given: Answer | ResultAnswer, conversationId?: string): Promise<boolean> {
    const request = await this.#answerable(id, conversationId);
    if (!request) return false;
    const answer: Answer =
      "error" in given ? { decision: "deny", reason: given.error } : { decision: "allow", ...given };
    // A host that judges by the input has to judge the one that would run.
    const edited = answer.input === undefined ? request : { ...request, input: answer.input };
    if (!(await this.#mayAnswer(edited, answer)))
      throw refusal("forbidden", "You may not give this answer.", "Answer without changing or remembering the call.");
    return this.app.requests.answer(id, { ...given, actor: this.owner });
  }

  async claim(id: string, claimant: string, conversationId?: string): Promise<boolean> {
    return (await this.#answerable(id, conversationId)) !== undefined && this.app.requests.claim(id, claimant);
  }

  async #answerable(id: string, conversationId: string | undefined): Promise<OpenRequest | undefined> {
    const owner = this.permissions.hasRules ? undefined : this.owner;
    const [request] = await this.app.requests.list({ owner, conversationId, id });
    return request && (await this.#mayAnswer(request)) ? request : undefined;
  }

  /** For a request that `#answerable` found. Without rules it sought only the caller's own, which is all that matters. */
  async #mayAnswer(request: OpenRequest, answer?: Answer): Promise<boolean> {
    const id = request.conversationId;
    const info = this.permissions.hasRules ? await this.app.conversations.get(id) : { id, owner: this.owner };
    return info !== undefined && this.permissions.mayAnswer(request, info, answer);
  }

  /** Two requests may race to create one conversation. What follows checks whose it is. */
  async create(
    id: string,
    cwd: string | undefined,
    source: Parameters<Orchestrator["conversations"]["import"]>[0],
  ): Promise<void> {
    await this.app.conversations.import(source, { id, cwd, ...(await this.#ownership(id, cwd)) }).catch((error) => {
      if (!isTurnwiseError(error, "conflict")) throw error;
    });
  }

  /** The client's choices, over the conversation's config, within what the host allows. */
  async #turnOptions(
    conversationId: string,
    info: ConversationInfo | undefined,
    sending: Sending,
  ): Promise<SendOptions & { isolate?: Isolate }> {
    const config = (info && notesOf(info).config) ?? {};
    const chosenModel = sending.model ?? config.model ?? (info?.model ? undefined : this.#options.model);
    // The hook must see what will run, and a branch does not know its source's model, so neither leaves it to core.
    const mustName = this.#options.turn !== undefined || (info && info.id !== conversationId);
    const model = chosenModel ?? (mustName ? await this.#currentModel(info) : undefined);
    const target = model ?? info?.model;
    const settings = { ...config.settings, ...sending.settings };
    this.catalog.check(target, sending.settings?.mode);
    if (!this.catalog.hasMode(target, settings.mode)) delete settings.mode;
    const isolated = Boolean(sending.isolate || info?.workdir);
    const host = (await this.#options.turn?.({ ...this.#caller, conversationId, model: target, isolated })) ?? {};
    checkTurnOptions(host);
    const chosen = sending.tools ?? config.tools;
    const offered = host.tools && new Set(host.tools);
    return {
      model,
      // Left out, so that `continue` keeps those of the turn that it goes on from.
      settings: Object.values(settings).some((value) => value !== undefined) ? settings : undefined,
      tools: chosen?.filter((name) => offered?.has(name) ?? true) ?? host.tools,
      instructions: [host.instructions, sending.instructions].filter(Boolean).join("\n\n") || undefined,
      output: host.output ?? sending.output,
      stopOn: host.stopOn,
      context: host.context,
      maxSteps: host.maxSteps,
      budget: host.budget,
      at: host.at,
      waitForQuota: host.waitForQuota,
      // Either side can switch it on. Left out otherwise, so that `continue` keeps it.
      readOnly: host.readOnly || sending.readOnly || config.trust === "read-only" || undefined,
      // `false` keeps `continue` from inheriting an `auto` that was taken back.
      auto: config.trust && config.trust === "auto" && this.owner === undefined,
      check: host.check,
      expand: (sending.expand && (host.expand ?? host.tools === undefined)) || undefined,
      isolate: host.isolate || sending.isolate || undefined,
      actor: this.owner,
    };
  }

  /** What core gives a turn that names no model: that of the turn before it, or else the first provider. */
  async #currentModel(info: ConversationInfo | undefined): Promise<string | string[] | undefined> {
    const switched = info && notesOf(info).switched;
    const mayChange = info && (info.status !== "idle" || (switched && String(switched.model) !== String(info.model)));
    const fallback = info?.model ?? this.app.providers[0]?.id;
    if (!mayChange) return fallback;
    const aheadIn = ({ turns }: Tail): string[] | undefined =>
      turns.findLast(({ endedAt, options }) => !endedAt && options.model)?.options.model;
    const isLogged = ({ turns }: Tail): boolean => turns.some(({ id }) => id === switched?.turnId);
    const { chat } = await this.open(info.id, "view");
    const tail = await readBack(chat, (tail) => {
      const ahead = aheadIn(tail);
      return ahead !== undefined && (!switched || String(switched.model) === String(ahead) || isLogged(tail));
    });
    if (switched && !isLogged(tail)) return switched.model;
    return aheadIn(tail) ?? (await chat.info())?.model ?? fallback;
  }
}
