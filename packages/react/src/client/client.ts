import {
  type Answer,
  type CommandInfo,
  type ErrorInfo,
  type Grant,
  isTurnwiseError,
  type OpenRequest,
  type Part,
  type ResultAnswer,
  type TurnState,
  TurnwiseError,
} from "@turnwise/transcript";
import { BoundedCache } from "@turnwise/transcript/cache";
import type {
  ConversationSummary,
  ProviderSummary,
  SessionConfig,
  SessionSummary,
  Version,
} from "@turnwise/transcript/gateway";
import type { ToolSchema } from "@turnwise/transcript/plugin";
import type { AuditEntry, AuditQuery, ResumeCommand, Task } from "@turnwise/transcript/reports";
import type { ListQuery, Page } from "@turnwise/transcript/store";
import { type Cache, forgiving } from "./cache.ts";
import { createConnection } from "./connection.ts";
import { type FileCalls, fileCalls } from "./files.ts";
import { createFollower, type LiveConversation } from "./follower.ts";
import { createRequester, type RequestOptions, type Token, type Transport, unreachable } from "./http.ts";
import { type Input, saidIn, toParts } from "./input.ts";
import { type Port, portTransport, randomId } from "./port.ts";
import { savedConversation } from "./saved.ts";

/** With none, the client calls the page's own origin, and relies on its cookies. */
export interface ClientOptions {
  /** Where the gateway is mounted. Default: the root of the page's own origin. */
  url?: string;
  /** In place of `url`: a port whose other end was given to `servePort`. */
  port?: Port;
  /** Sent as a bearer token. A function is asked before each request. */
  token?: Token;
  cache?: Cache;
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
}

/** For this turn, over the conversation's config. The model sticks. */
export interface SendOptions extends SessionConfig {
  /** The folder of a new conversation. It must be in one of the gateway's roots. */
  cwd?: string;
  /** Sending again with the same key and input gives the same turn, which makes a retry safe. */
  key?: string;
  /** This turn may read, and its writes and other commands are denied. */
  readOnly?: boolean;
  /** Expands a leading `/command` and each `@path`. The gateway needs `roots` for that. */
  expand?: boolean;
  /** A new conversation works in a copy of its folder, until you `merge` it. */
  isolate?: boolean;
}

/** `search` looks in titles. `cursor` is that of the page before. */
export type ConversationQuery = Pick<ListQuery, "search" | "cwd" | "status" | "limit" | "cursor">;
type Erasure = { left: { reason: string; provider?: string; sessionId?: string }[] };
type Sent = { conversationId: string; turnId: string };

/** Every method rejects with a `TurnwiseError`: the gateway's own, or `unreachable`. */
export interface Client {
  /** The live view of a conversation, which need not exist yet. All of a client's conversations share one connection. */
  follow(conversationId: string): LiveConversation;
  /** Resolves once the turn is stored. With no id, it starts a new conversation. */
  send(conversationId: string | undefined, input: Input, options?: SendOptions): Promise<Sent>;
  /** Adds a message to the running turn. */
  steer(conversationId: string, input: Input): Promise<void>;
  /** Stops all its turns, or only the one named. */
  cancel(conversationId: string, turnId?: string): Promise<void>;
  /** Goes on after a step limit, a failure or an interruption. The same `key` gives the same turn. */
  continue(conversationId: string, options?: { key?: string }): Promise<Sent>;
  /** What a message with `expand` may start with. `cwd` is for a conversation that does not exist yet. */
  commands(conversationId: string, query?: { cwd?: string; model?: string }): Promise<CommandInfo[]>;
  /** Puts a summary in place of the history, and resolves when that is done. */
  compact(conversationId: string): Promise<void>;
  /** Sets what later turns use, for every client. It replaces the earlier config. */
  configure(
    conversationId: string,
    config: Omit<SendOptions, "key" | "readOnly" | "isolate" | "expand">,
  ): Promise<ConversationSummary>;
  /**
   * Regenerates a turn with what steered it, or with `text` in place of all those words, in a fork. Its attachments
   * go along, and a read-only turn stays so. With `versionKey` the fork is made by `conversations.addVersion`, and
   * the same key gives the same turn.
   */
  resend(
    conversationId: string,
    turn: TurnState,
    options?: SessionConfig & { text?: string; readOnly?: boolean; versionKey?: string },
  ): Promise<Sent>;
  conversations: {
    /** Latest activity first. When the gateway is out of reach, the cache answers for the plain first page. */
    list(query?: ConversationQuery): Promise<Page<ConversationSummary>>;
    get(id: string): Promise<ConversationSummary>;
    rename(id: string, title: string): Promise<ConversationSummary>;
    /** `left` names the agents' sessions that may still hold its text, and why. */
    delete(id: string): Promise<Erasure>;
    /** JSON Lines, which `app.conversations.import()` reads, or Markdown for people. */
    export(id: string, format?: "jsonl" | "markdown"): Promise<Blob>;
    /** Copies it whole, or up to the turn `before`. With `isolate` it gets its own copy of the files as they were then. */
    fork(id: string, options?: { before?: string; isolate?: boolean }): Promise<ConversationSummary>;
    /** Stops its turns, and copies it as a version of the same chat. Deleting one version deletes them all. */
    addVersion(id: string, options: { key: string; before?: string; cwd?: string }): Promise<ConversationSummary>;
    /** The later versions of its chat, oldest first. */
    versions(id: string): Promise<Version[]>;
  };
  files: FileCalls;
  sessions: {
    /** `limit` is for the agent's own sessions, latest first. Default 200. */
    list(agentId: string, query?: { limit?: number }): Promise<SessionSummary[]>;
    /** Takes a conversation's id or one of the agent's own. An agent's session is imported once. */
    open(agentId: string, sessionId: string): Promise<ConversationSummary>;
    /** Brings in the turns that were made in an agent's terminal, and resolves to how many. Call it when your page gains focus. */
    sync(conversationId: string): Promise<number>;
    /** Hands the conversation's session over to its agent's terminal. */
    resumeCommand(conversationId: string): Promise<ResumeCommand>;
  };
  requests: {
    /** Open approvals, questions and client tools' calls, across conversations. */
    list(): Promise<OpenRequest[]>;
    /** Resolves `false` if it was no longer open. */
    answer(requestId: string, answer: Omit<Answer, "actor" | "output"> | ResultAnswer): Promise<boolean>;
    /** Takes on a client tool's call. Resolves `false` if another claimant has it. `runClientTool` does this for you. */
    claim(requestId: string, claimant: string): Promise<boolean>;
  };
  grants: {
    /** What answers with `remember` allow in a conversation. */
    list(conversationId: string): Promise<Grant[]>;
    /** Ends one, so that such calls ask again. */
    revoke(conversationId: string, grantId: string): Promise<void>;
  };
  /**
   * The gateway remembers status and models for a minute, unless told to `refresh`. With `wait: false` it answers at
   * once, and marks as `pending` the providers that it is still asking.
   */
  providers(options?: { refresh?: boolean; wait?: boolean }): Promise<ProviderSummary[]>;
  /** The folders in which a conversation may work. */
  roots(): Promise<string[]>;
  tools(): Promise<ToolSchema[]>;
  tasks(query?: { conversationId?: string; limit?: number; cursor?: string }): Promise<Page<Task>>;
  audit(query?: Omit<AuditQuery, "owner">): Promise<Page<AuditEntry>>;
  /** The bytes of a stored attachment. They have no type of their own, so that opening them runs nothing. */
  blob(conversationId: string, key: string): Promise<Blob>;
  /** What is now in a file that the conversation wrote, or what the turn `turnId` left there. Untyped, like `blob`. */
  artifact(conversationId: string, path: string, turnId?: string): Promise<Blob>;
  /** Calls any JSON route, such as one that the host added. */
  request<Result = unknown>(path: string, options?: RequestOptions): Promise<Result>;
  /** Hears when lists may be out of date. Returns the function that unsubscribes. */
  onChange(listener: () => void): () => void;
}

const emptyFollowerBytes = 2000;

/** Makes no request until it is used. */
export function createClient(options: ClientOptions = {}): Client {
  const base = options.url?.replace(/\/$/, "") ?? "";
  const overHttp: Transport = (path, init) => (options.fetch ?? fetch)(base + path, init);
  const raw = createRequester(options.port ? portTransport(options.port) : overHttp, options.token);
  const cache = forgiving(options.cache);
  const connection = createConnection(raw);
  const followers = new Map<string, LiveConversation>();
  /** Those that have had no subscriber yet. A render that is thrown away never subscribes. */
  const unused = new BoundedCache<LiveConversation>(500 * emptyFollowerBytes);
  const listeners = new Set<() => void>();
  const changed = (): void => {
    for (const listener of listeners) listener();
  };
  const at = (id: string): string => `/api/conversations/${encodeURIComponent(id)}`;

  async function request<Result>(path: string, init: RequestOptions = {}): Promise<Result> {
    const response = await raw(path, init);
    if (init.body !== undefined || (init.method ?? "GET") !== "GET") changed();
    if (response.status === 204) return undefined as Result;
    return response
      .json()
      .catch((cause: unknown) => Promise.reject(unreachable("The answer was not whole JSON.", cause)));
  }

  async function field<Value>(name: string, path: string, init?: RequestOptions): Promise<Value> {
    return (await request<Record<string, Value>>(path, init))[name] as Value;
  }

  async function withBytes(conversationId: string, part: Part): Promise<Part | Blob> {
    if (part.type === "text" || !part.blob) return part;
    return new File([await client.blob(conversationId, part.blob)], part.name ?? "", { type: part.mediaType });
  }

  const client: Client = {
    follow(id) {
      function used(inUse: boolean): void {
        unused.delete(id);
        if (inUse) followers.set(id, follower);
        else followers.delete(id);
      }
      const known = followers.get(id) ?? unused.get(id);
      const follower: LiveConversation = known ?? createFollower(id, { connection, cache, changed, used });
      if (!known) unused.set(id, follower, emptyFollowerBytes);
      return follower;
    },
    send: async (conversationId = randomId(), input, sending) =>
      request("/api/acp/session/prompt", { body: { ...sending, conversationId, input: await toParts(input) } }),
    steer: async (conversationId, input) =>
      request("/api/acp/session/steer", { body: { conversationId, input: await toParts(input) } }),
    cancel: (conversationId, turnId) => request("/api/acp/session/cancel", { body: { conversationId, turnId } }),
    continue: (conversationId, { key } = {}) => request("/api/acp/session/continue", { body: { conversationId, key } }),
    commands: (id, query) => field("commands", `${at(id)}/commands`, { query }),
    async compact(id) {
      // A slow answer has begun with 200 by the time that it fails.
      const error = await field<ErrorInfo | undefined>("error", `${at(id)}/compact`, { body: {} });
      if (error) throw TurnwiseError.from(error);
    },
    configure: (conversationId, config) => request("/api/acp/session/config", { body: { ...config, conversationId } }),
    async resend(conversationId, turn, { text, versionKey: key, ...config } = {}) {
      const { model = turn.model, readOnly, expand } = turn.options;
      const kept = saidIn(turn).filter((part) => text === undefined || part.type !== "text");
      const input = await Promise.all(kept.map((part) => withBytes(conversationId, part)));
      const fork = await (key === undefined
        ? client.conversations.fork(conversationId, { before: turn.id })
        : client.conversations.addVersion(conversationId, { before: turn.id, key }));
      return client.send(fork.id, [text ?? "", ...input], { model, readOnly, expand, key, ...config });
    },
    conversations: {
      async list(query = {}) {
        const plain = !(query.search || query.cwd || query.status || query.cursor);
        try {
          const page = await request<Page<ConversationSummary>>("/api/conversations", { query });
          if (plain) void cache.set("conversations", page);
          return page;
        } catch (error) {
          const cached = plain && isTurnwiseError(error, "unreachable") && (await cache.get("conversations"));
          if (!cached) throw error;
          return cached as Page<ConversationSummary>;
        }
      },
      get: (id) => request(at(id)),
      rename: (id, title) => request(at(id), { method: "PATCH", body: { title } }),
      async delete(id) {
        const erasure = await request<Erasure | undefined>(at(id), { method: "DELETE" });
        await Promise.all([savedConversation(cache, id).delete(), cache.delete("conversations")]);
        return erasure ?? { left: [] };
      },
      export: async (id, format) => (await raw(`${at(id)}/export`, { query: { format } })).blob(),
      fork: (id, body = {}) => request(`${at(id)}/fork`, { body }),
      addVersion: (id, body) => request(`${at(id)}/versions`, { body }),
      versions: (id) => field("versions", `${at(id)}/versions`),
    },
    files: fileCalls(request, at),
    sessions: {
      list: (agentId, query) => field("sessions", "/api/acp/sessions", { query: { ...query, agentId } }),
      open: (agentId, sessionId) => request("/api/acp/session/open", { body: { agentId, sessionId } }),
      sync: (id) => field("turns", `${at(id)}/sync`, { body: {} }),
      resumeCommand: (id) => request(`${at(id)}/resume-command`, { body: {} }),
    },
    requests: {
      list: () => field("requests", "/api/requests"),
      answer: (requestId, answer) => field("answered", "/api/chat/permission", { body: { ...answer, requestId } }),
      claim: (requestId, claimant) => field("claimed", "/api/chat/claim", { body: { requestId, claimant } }),
    },
    grants: {
      list: (id) => field("grants", `${at(id)}/grants`),
      revoke: (id, grantId) => request(`${at(id)}/grants/${encodeURIComponent(grantId)}`, { method: "DELETE" }),
    },
    providers: (query) => field("agents", "/api/acp/agents", { query }),
    roots: () => field("roots", "/api/roots"),
    tools: () => field("tools", "/api/tools"),
    tasks: (query) => request("/api/tasks", { query }),
    audit: (query) => request("/api/audit", { query }),
    blob: async (id, key) => (await raw(`${at(id)}/blobs/${encodeURIComponent(key)}`)).blob(),
    artifact: async (id, path, turnId) => (await raw(`${at(id)}/artifact`, { query: { path, turnId } })).blob(),
    request,
    onChange(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
  };
  return client;
}
