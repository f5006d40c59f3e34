/** One life of a connection, from the handshake to its end. All use of the SDK starts here, so it loads on first use. */
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport, SseError } from "@modelcontextprotocol/sdk/client/sse.js";
import { StreamableHTTPClientTransport, StreamableHTTPError } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { RequestOptions } from "@modelcontextprotocol/sdk/shared/protocol.js";
import { ElicitRequestSchema, ErrorCode, McpError } from "@modelcontextprotocol/sdk/types.js";
import { settlesWithin } from "@turnwise/process";
import { type JsonObject, messageOf } from "@turnwise/transcript";
import { z } from "zod";
import { untilAborted } from "../gate/abort.ts";
import type { Calls } from "./calls.ts";
import { elicit } from "./elicitation.ts";
import { field, listOf } from "./json.ts";
import type { BrowserSignIn } from "./oauth.ts";
import { remoteFetch } from "./remote-fetch.ts";
import type { StatelessTransport } from "./stateless.ts";
import { ProcessTransport } from "./stdio.ts";
import type { MCPRemote, Target } from "./targets.ts";

type OwnTarget = Exclude<Target, { client: unknown }>;

export interface SessionOptions {
  connectTimeoutMs: number;
  signIn: BrowserSignIn | undefined;
  /** Aborts when the host disconnects the server. */
  signal: AbortSignal;
  ask: Calls["ask"];
  onToolsChanged(): void;
}

/** The SDK's own schemas reject a whole list for one bad entry. */
const ANY_RESULT = z.looseObject({});
/** How a server that speaks only MCP 2026-07-28 answers the handshake of earlier versions. */
const NO_HANDSHAKE = /-32022\b/;
const PING_TIMEOUT_MS = 5000;
const GOODBYE_MS = 1000;
const MAX_SIGN_INS = 2;

export class Session {
  client!: Client;
  /** Once false, new requests need a new session. */
  isAlive = true;
  readonly #target: Target;
  readonly #options: SessionOptions;
  #transport: ProcessTransport | StreamableHTTPClientTransport | SSEClientTransport | undefined;
  /** Set for a server that speaks only MCP 2026-07-28. */
  #stateless: { close(): Promise<void>; isUnauthorized(error: unknown): boolean } | undefined;
  /** By tool, as last listed. */
  readonly #inputSchemas = new Map<unknown, unknown>();
  readonly #requests = new Set<Promise<unknown>>();
  #isProbing = false;

  constructor(target: Target, options: SessionOptions) {
    this.#target = target;
    this.#options = options;
  }

  get diagnostics(): string {
    return this.#transport instanceof ProcessTransport ? this.#transport.diagnostics : "";
  }

  /** Whether the server can tell this session that its tools have changed. */
  get hearsOfChanges(): boolean {
    return !("client" in this.#target || this.#stateless);
  }

  async open(): Promise<void> {
    const target = this.#target;
    if ("client" in target) {
      this.client = target.client as unknown as Client;
      return;
    }
    await this.#shakeHands(target).catch((error: unknown) =>
      NO_HANDSHAKE.test(messageOf(error)) ? this.#connectStateless(target) : Promise.reject(error),
    );
  }

  async #shakeHands(target: OwnTarget): Promise<void> {
    if ("command" in target) return this.#connect(new ProcessTransport(target));
    const connectBy = (kind: MCPRemote["transport"]): Promise<void> =>
      this.#signedIn(() => this.#connect(this.#remoteTransport(target, kind)));
    await connectBy(target.transport).catch(async (error: unknown) => {
      const mayBeOlder = error instanceof StreamableHTTPError && [400, 404, 405].includes(error.code ?? 0);
      if (target.transport || !mayBeOlder || NO_HANDSHAKE.test(error.message)) throw error;
      await connectBy("sse").catch((second: unknown) => Promise.reject(second instanceof SseError ? error : second));
    });
  }

  async request(method: string, params: JsonObject, options: RequestOptions): Promise<JsonObject> {
    const { client } = this;
    // A 2.x client's own method does more than send, as the newer protocol has calls of several rounds.
    if (method === "tools/call" && "getProtocolEra" in client) {
      // Given no output schema, it cannot fail a call for a broken one.
      const toolDefinition = { name: params.name, inputSchema: this.#inputSchemas.get(params.name) ?? {} };
      return (client.callTool as (...args: unknown[]) => Promise<JsonObject>)(params, { ...options, toolDefinition });
    }
    const request = this.#signedIn(() => client.request({ method, params }, ANY_RESULT, options));
    this.#requests.add(request);
    const result = await request.finally(() => this.#requests.delete(request));
    for (const tool of listOf(result.tools)) this.#inputSchemas.set(field(tool, "name"), field(tool, "inputSchema"));
    return result;
  }

  /** Ends a session that the server has lost. Requests under way first get a moment to learn whether they were read. */
  async retire(): Promise<void> {
    this.isAlive = false;
    await settlesWithin(Promise.allSettled(this.#requests), GOODBYE_MS);
    await this.close();
  }

  /** Whether the server turned the request away unread, having forgotten this session. Some say so with a 400. */
  isExpired(error: unknown): boolean {
    if (this.#stateless) return this.#stateless.isUnauthorized(error);
    if (!(error instanceof StreamableHTTPError && this.#transport instanceof StreamableHTTPClientTransport))
      return false;
    return (
      Boolean(this.#transport.sessionId) &&
      (error.code === 404 || (error.code === 400 && /session/i.test(error.message)))
    );
  }

  /** A client that the host connected is the host's to close. */
  async close(): Promise<void> {
    const transport = this.#transport;
    if (this.isAlive && transport instanceof StreamableHTTPClientTransport) {
      await settlesWithin(transport.terminateSession(), GOODBYE_MS);
    }
    this.isAlive = false;
    await (this.#stateless ?? transport)?.close();
  }

  async #connectStateless(target: OwnTarget): Promise<void> {
    const { signIn, signal, ask } = this.#options;
    const { statelessClient, statelessTransport, UnauthorizedError: Refusal } = await import("./stateless.ts");
    signal.throwIfAborted();
    const client = statelessClient((params, withdrawn) => elicit(params, (questions) => ask(questions, withdrawn)));
    const transport =
      "command" in target
        ? (new ProcessTransport(target) as StatelessTransport)
        : statelessTransport(target, target.authProvider ?? signIn, remoteFetch(target, signIn, signal));
    this.client = client as unknown as Client;
    this.#transport = transport instanceof ProcessTransport ? transport : undefined;
    this.#stateless = { close: () => transport.close(), isUnauthorized: (error) => error instanceof Refusal };
    await this.#handshake(client, transport);
  }

  async #connect(transport: ProcessTransport | StreamableHTTPClientTransport | SSEClientTransport): Promise<void> {
    const { signal, ask, onToolsChanged } = this.#options;
    signal.throwIfAborted();
    const capabilities = { elicitation: { form: {}, url: {} } };
    const client = new Client({ name: "turnwise", version: "1" }, { capabilities });
    client.setRequestHandler(ElicitRequestSchema, ({ params }, extra) =>
      elicit(params, (questions) => ask(questions, extra.signal)),
    );
    client.fallbackNotificationHandler = async ({ method }) => {
      if (method === "notifications/tools/list_changed") onToolsChanged();
    };
    this.client = client;
    this.#transport = transport;
    await this.#handshake(client, transport);
    client.onerror = (error) => void this.#probe(error);
  }

  async #handshake<Transport extends { close(): Promise<void> }>(
    client: {
      connect(transport: NoInfer<Transport>, options: { timeout: number }): Promise<void>;
      onclose?: (() => void) | undefined;
    },
    transport: Transport,
  ): Promise<void> {
    const { connectTimeoutMs, signal } = this.#options;
    try {
      // The SDK's timeout covers the handshake, but not an SSE stream that never names its endpoint.
      const deadline = AbortSignal.any([signal, AbortSignal.timeout(connectTimeoutMs)]);
      await untilAborted(deadline, client.connect(transport, { timeout: connectTimeoutMs * 2 }));
    } catch (error) {
      await transport.close();
      throw error;
    }
    client.onclose = () => {
      this.isAlive = false;
    };
  }

  /** Over HTTP, nothing tells the SDK that a server has died, and its calls would wait out their time. */
  async #probe(error: Error): Promise<void> {
    if (this.#isProbing || this.#transport instanceof ProcessTransport || error instanceof UnauthorizedError) return;
    this.#isProbing = true;
    // An SSE session lasts only as long as its stream.
    const isDead =
      error instanceof SseError ||
      (await this.client.ping({ timeout: PING_TIMEOUT_MS }).then(
        () => false,
        (failure: unknown) => failure instanceof TypeError || this.isExpired(failure) || statusOf(failure) >= 500,
      ));
    this.#isProbing = false;
    if (isDead) await this.retire();
  }

  /** A request that was refused for want of a sign-in has not run, so it can be sent again. */
  async #signedIn<Result>(send: () => Promise<Result>): Promise<Result> {
    const { signIn, signal } = this.#options;
    for (let visits = 0; ; visits++) {
      try {
        return await send();
      } catch (error) {
        const transport = this.#transport;
        if (!(error instanceof UnauthorizedError) || !signIn || visits === MAX_SIGN_INS) throw error;
        if (!transport || transport instanceof ProcessTransport) throw error;
        await signIn.complete((code) => transport.finishAuth(code), signal);
      }
    }
  }

  #remoteTransport(
    target: MCPRemote & { url: URL },
    kind: MCPRemote["transport"],
  ): StreamableHTTPClientTransport | SSEClientTransport {
    const { signIn, signal } = this.#options;
    const { url, headers, authProvider = signIn } = target;
    const options = { authProvider, requestInit: { headers }, fetch: remoteFetch(target, signIn, signal) };
    return kind === "sse" ? new SSEClientTransport(url, options) : new StreamableHTTPClientTransport(url, options);
  }

  /** What kind of failure this is, in the codes that hosts already know. */
  codeOf(error: unknown): "not-signed-in" | "timeout" | "mcp-error" | "mcp-unavailable" {
    if (error instanceof UnauthorizedError || [401, 403].includes(statusOf(error))) return "not-signed-in";
    if (this.#stateless?.isUnauthorized(error)) return "not-signed-in";
    const { name, code } = error as { name?: string; code?: unknown };
    if (name === "TimeoutError" || code === ErrorCode.RequestTimeout || code === "REQUEST_TIMEOUT") return "timeout";
    const isAnswer = error instanceof McpError || name === "ProtocolError";
    return isAnswer && this.isAlive && !/Connection closed$/.test((error as Error).message)
      ? "mcp-error"
      : "mcp-unavailable";
  }
}

function statusOf(error: unknown): number {
  return (error instanceof StreamableHTTPError || error instanceof SseError ? error.code : undefined) ?? 0;
}
