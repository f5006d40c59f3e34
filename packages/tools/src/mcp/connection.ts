import type { RequestOptions } from "@modelcontextprotocol/sdk/shared/protocol.js";
import { type ErrorInfo, errorInfo, type JsonObject, TurnwiseError } from "@turnwise/transcript";
import type { Tool, ToolContext } from "@turnwise/transcript/plugin";
import { SecretMask } from "@turnwise/transcript/secrets";
import { type CallHooks, Calls } from "./calls.ts";
import { explain } from "./failures.ts";
import { BrowserSignIn, type MCPOAuthOptions } from "./oauth.ts";
import { secretsOfTarget, settingsOf } from "./secrets.ts";
import type { Session } from "./session.ts";
import type { Target } from "./targets.ts";
import { toolsOf } from "./tools.ts";

/** These hold for every server of the host. */
export interface MCPHostOptions {
  /** For starting a server, and for each request that is not a tool call. 30 s by default. */
  connectTimeoutMs?: number;
  /** How long a call may go without a result or progress. Time spent asking the user does not count. 5 minutes by default. */
  callTimeoutMs?: number;
  /** Lets remote servers sign the user in. Without it, one that demands a sign-in fails as `not-signed-in`. */
  oauth?: MCPOAuthOptions;
}

/** A snapshot: ask `servers()` again for a newer one. */
export interface MCPServerStatus {
  name: string;
  /** A server that is `down` is started again when it is next needed. */
  status: "connecting" | "connected" | "down";
  /** As models know them. */
  tools: string[];
  /** The tools that could not be offered, each with the reason. */
  skipped: string[];
  error?: ErrorInfo;
}

/** An entry of a list, as the server gave it. */
export type MCPEntry = JsonObject & { name: string; description?: string };

const MAX_PAGES = 1000;
const RETRY_AFTER_MS = 30_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** One named server, across however many sessions it takes. */
export class Connection {
  readonly name: string;
  tools: Tool[] = [];
  /** Where this server keeps its sign-in, if not where the others do. */
  readonly store: MCPOAuthOptions["store"];
  readonly #target: Target;
  readonly #timeoutMs: number;
  readonly #signIn: BrowserSignIn | undefined;
  readonly #calls: Calls;
  readonly #closing = new AbortController();
  #skipped: string[] = [];
  #session: Session | undefined;
  #opening: Promise<Session> | undefined;
  #listing: Promise<void> | undefined;
  #isStale = true;
  #failure: { error: ErrorInfo; at: number } | undefined;

  constructor(
    name: string,
    target: Target,
    { connectTimeoutMs = 30_000, callTimeoutMs = 300_000, oauth }: MCPHostOptions,
  ) {
    this.name = name;
    this.#target = target;
    this.#timeoutMs = connectTimeoutMs;
    this.#calls = new Calls(callTimeoutMs);
    if (!("url" in target) || target.authProvider) return;
    this.store = target.oauth?.store;
    const open = target.oauth?.open ?? oauth?.open;
    if (open) this.#signIn = new BrowserSignIn({ ...oauth, ...target.oauth, open }, name, target.url);
  }

  get status(): MCPServerStatus {
    const isUp = this.#session?.isAlive && !this.#failure;
    const error = this.#failure?.error ?? (isUp || this.#opening ? undefined : this.#whyStopped());
    return {
      name: this.name,
      status: this.#opening || (this.#listing && !this.#session) ? "connecting" : isUp ? "connected" : "down",
      tools: this.tools.map(({ name }) => name),
      skipped: this.#skipped,
      ...(error && { error }),
    };
  }

  get instructions(): string | undefined {
    return this.#masked(this.#session?.client?.getInstructions());
  }

  secrets(): string[] {
    return [...secretsOfTarget(this.#target), ...(this.#signIn?.secrets() ?? [])];
  }

  /** Brings `tools` up to date. Callers share one request. */
  refresh(): Promise<void> {
    this.#listing ??= this.#listTools().finally(() => {
      this.#listing = undefined;
    });
    return this.#listing;
  }

  /** Never rejects. A server that failed is retried now and then, in the background, so that it holds up no turn. */
  async catchUp(): Promise<void> {
    if (this.#failure) {
      const isDue = Date.now() - this.#failure.at > RETRY_AFTER_MS && this.#failure.error.code !== "not-signed-in";
      if (isDue) this.refresh().catch(() => {});
      return;
    }
    if (this.#isStale || this.#listing || !this.#session?.hearsOfChanges) await this.refresh().catch(() => {});
  }

  call(method: string, params: JsonObject, context: ToolContext): Promise<JsonObject> {
    return this.#calls.track(context, ({ signal, onProgress, asOwn }) =>
      this.request(method, params, {
        signal,
        asOwn,
        timeout: LONGEST_TIMER_MS,
        onprogress: ({ message, progress, total }) => {
          onProgress();
          context.progress(`${this.#masked(message) ?? (total ? `${progress}/${total}` : progress)}\n`);
        },
      }),
    );
  }

  async request(
    method: string,
    params: JsonObject,
    { asOwn = (send) => send(), ...options }: RequestOptions & Partial<Pick<CallHooks, "asOwn">> = {},
  ): Promise<JsonObject> {
    for (let isRetry = false; ; isRetry = true) {
      const session = await this.#live();
      try {
        const result = await asOwn(() => session.request(method, params, { timeout: this.#timeoutMs, ...options }));
        return this.#masked(result);
      } catch (error) {
        // Only a request that the server is known not to have read is sent twice.
        if (isRetry || !session.isExpired(error)) throw this.#explain(error, session, "request");
        await session.retire();
      }
    }
  }

  async list(
    capability: "tools" | "resources" | "prompts",
    method = `${capability}/list`,
    field: string = capability,
  ): Promise<MCPEntry[]> {
    if (!(await this.#live()).client.getServerCapabilities()?.[capability]) return [];
    const pages: MCPEntry[][] = [];
    const cursors = new Set<unknown>();
    let cursor: unknown;
    while (!cursors.has(cursor) && cursors.size < MAX_PAGES) {
      cursors.add(cursor);
      const page = await this.request(method, cursor === undefined ? {} : { cursor });
      if (Array.isArray(page[field])) pages.push(page[field]);
      cursor = page.nextCursor ?? undefined;
    }
    // A cursor that does not advance repeats a page.
    return [...new Map(pages.flat().map((entry) => [JSON.stringify(entry), entry])).values()];
  }

  /** Templates come last, with `uriTemplate` in place of `uri`. Many servers have no method for them. */
  async resources(): Promise<MCPEntry[]> {
    const fixed = await this.list("resources");
    const templates = await this.list("resources", "resources/templates/list", "resourceTemplates").catch(() => []);
    return [...fixed, ...templates];
  }

  async close(): Promise<void> {
    this.#closing.abort(
      new TurnwiseError({
        code: "closed",
        problem: `The MCP server "${this.name}" was disconnected.`,
        remedy: "Connect it again.",
      }),
    );
    await this.#opening?.catch(() => {});
    await Promise.all([this.#session?.close(), this.#signIn?.finishRenewal()]);
  }

  async #listTools(): Promise<void> {
    try {
      const session = await this.#live();
      // A change may be announced while the list is being read. A server that never stops is caught up with later.
      for (let round = 0; round === 0 || (this.#isStale && round < 3); round++) {
        this.#isStale = false;
        const hasResources = Boolean(session.client.getServerCapabilities()?.resources);
        ({ tools: this.tools, skipped: this.#skipped } = toolsOf(this, await this.list("tools"), hasResources));
      }
      this.#failure = undefined;
    } catch (error) {
      this.#failure = { error: errorInfo(error), at: Date.now() };
      throw error;
    }
  }

  async #live(): Promise<Session> {
    this.#closing.signal.throwIfAborted();
    if (this.#session?.isAlive) return this.#session;
    this.#opening ??= this.#open().finally(() => {
      this.#opening = undefined;
    });
    return this.#opening;
  }

  async #open(): Promise<Session> {
    const { Session } = await import("./session.ts");
    await this.#signIn?.load();
    const session = new Session(this.#target, {
      connectTimeoutMs: this.#timeoutMs,
      signIn: this.#signIn,
      signal: this.#closing.signal,
      ask: (questions, signal) =>
        this.#calls.ask(
          this.#masked(questions).map((one, index) =>
            index > 0 ? one : { ...one, text: `${this.name} asks: ${one.text}` },
          ),
          signal,
        ),
      onToolsChanged: () => {
        this.#isStale = true;
        void this.catchUp();
      },
    });
    await session.open().catch((error: unknown) => Promise.reject(this.#explain(error, session, "connect")));
    this.#session = session;
    this.#isStale = true;
    this.#failure = undefined;
    return session;
  }

  /** Servers repeat their keys. They are hidden here too, since the host need not be a plugin, and tokens change. */
  #masked<Value>(value: Value): Value {
    const secrets = this.secrets();
    return secrets.length > 0 ? new SecretMask(secrets).value(value) : value;
  }

  /** A server that ends between requests fails none of them, so nothing else has its last words. */
  #whyStopped(): ErrorInfo | undefined {
    if (!this.#session || this.#closing.signal.aborted) return undefined;
    return errorInfo(this.#explain(new Error("Connection closed"), this.#session, "connect"));
  }

  #explain(error: unknown, session: Session, stage: "connect" | "request"): Error {
    const { aborted, reason } = this.#closing.signal;
    return aborted
      ? reason
      : explain(error, { name: this.name, secrets: [...this.secrets(), ...settingsOf(this.#target)], session, stage });
  }
}
