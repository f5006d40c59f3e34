import { randomBytes } from "node:crypto";
import type {
  AnyMessage,
  ClientConnection,
  CreateElicitationResponse,
  RequestPermissionResponse,
} from "@agentclientprotocol/sdk";
import { isTurnwiseError, type JsonObject, messageOf, TurnwiseError } from "@turnwise/transcript";
import {
  agentError,
  environmentOf,
  type Program,
  type Subprocess,
  startProcess,
  type WaitOptions,
} from "../agent/index.ts";
import type { Supervisor } from "../agent/opencode/gate.ts";
import type { Confinable } from "../agent/options.ts";
import { numberOf, objectOf, textOf } from "../http/json.ts";
import type { Dialect, FindRun, HookListener, Place, Preparation } from "./dialect.ts";
import { signInMethodOf } from "./sign-in.ts";

/** Whoever hears a session. What it leaves out is refused. */
export interface Listener {
  update(update: JsonObject): void;
  permit?(request: JsonObject, signal: AbortSignal): Promise<RequestPermissionResponse> | undefined;
  elicit?(request: JsonObject, signal: AbortSignal): Promise<CreateElicitationResponse> | undefined;
  /** Whoever answers OpenCode's plugin, or another agent's hooks. */
  supervisor?(): (Supervisor & HookListener) | undefined;
}

export interface Agent {
  program: Program;
  options: Confinable;
  dialect: Dialect;
  /** The models whose tokens it has reported, so that their absence means something. */
  countedModels: Set<string>;
}

/** One agent process, speaking protocol 1. */
export class Connection {
  readonly process: Subprocess;
  readonly listeners: Map<string, Listener>;
  readonly preparation: Preparation;
  /** What the agent said that it can do. */
  capabilities: JsonObject = {};
  /** Whether any session has reported usage, so that its absence means something. */
  reportsUsage = false;
  readonly #program: Program;
  readonly #peer: ClientConnection;
  readonly #ended: Promise<void>;
  #requests = 0;
  #signInMethod: string | undefined;

  static async start({ program, options, dialect }: Agent, place: Place, signal: AbortSignal): Promise<Connection> {
    const sdk = await import("@agentclientprotocol/sdk");
    const listeners = new Map<string, Listener>();
    const find: FindRun = async (sessionId) => listeners.get(sessionId)?.supervisor?.();
    const isConfined = options.launcher !== undefined;
    const preparation = await dialect.prepare(environmentOf(options), { ...place, isConfined }, find);
    const speaksAcp = options.args?.some((word) => word === dialect.args?.[0]);
    let connection: Connection | undefined;
    try {
      // `opencode acp` opens its HTTP API to every local process unless this is set, whatever it was started as.
      const env = { OPENCODE_SERVER_PASSWORD: randomBytes(32).toString("base64url"), ...preparation.env };
      const process = await startProcess(program, options, {
        args: [...((!speaksAcp && dialect.args) || []), ...(preparation.args ?? [])],
        env,
        cwd: preparation.folder ?? place.cwd,
        needs: preparation.needs,
      });
      connection = new Connection(sdk, program, process, preparation, listeners);
      const answer = await connection.#initialize(signal);
      // The known agents find their own credentials, and `authenticate` would change their settings.
      if (dialect.name === "plain") connection.#signInMethod = signInMethodOf(answer);
      return connection;
    } catch (error) {
      await (connection ?? preparation).close?.();
      throw error;
    }
  }

  private constructor(
    sdk: typeof import("@agentclientprotocol/sdk"),
    program: Program,
    process: Subprocess,
    preparation: Preparation,
    listeners: Map<string, Listener>,
  ) {
    this.#program = program;
    this.process = process;
    this.preparation = preparation;
    this.listeners = listeners;
    const listenerOf = (params: JsonObject): Listener | undefined => listeners.get(textOf(params.sessionId));
    this.#peer = sdk
      .client({ name: "turnwise" })
      .onRequest(
        "session/request_permission",
        objectOf,
        ({ params, signal }) => listenerOf(params)?.permit?.(params, signal) ?? { outcome: { outcome: "cancelled" } },
      )
      .onRequest(
        "elicitation/create",
        objectOf,
        ({ params, signal }) => listenerOf(params)?.elicit?.(params, signal) ?? { action: "cancel" },
      )
      .connect(this.#stream());
    this.#ended = process.exited.then(async (error) => {
      this.#peer.close(error);
      await preparation.close?.().catch(() => {});
    });
  }

  get closed(): boolean {
    return this.process.closed;
  }

  /** Whether the agent offers one of the optional `session/…` methods. */
  offers(name: "list" | "resume" | "close" | "delete" | "systemPrompt"): boolean {
    return Boolean(objectOf(this.capabilities.sessionCapabilities)[name]);
  }

  async request(method: string, params: object, options: WaitOptions = { timeoutMs: 120_000 }): Promise<JsonObject> {
    try {
      return await this.#send(method, params, options);
    } catch (error) {
      const methodId = this.#signInMethod;
      if (!methodId || method === "session/prompt" || !isTurnwiseError(error, "not-signed-in")) throw error;
      // One that has no credentials may wait for a person.
      await this.#send("authenticate", { methodId }, { ...options, timeoutMs: 30_000 }).catch(() => {
        throw error;
      });
      return this.#send(method, params, options);
    }
  }

  async #send(method: string, params: object, options: WaitOptions): Promise<JsonObject> {
    const { replies } = this.process;
    const id = this.#requests++;
    const reply = replies.wait<JsonObject>(id, options);
    this.#peer.agent.request(method, params).then(
      (result) => replies.resolve(id, objectOf(result)),
      (error) => replies.reject(id, this.#explain(error)),
    );
    return reply;
  }

  cancel(sessionId: string): void {
    this.#peer.agent.notify("session/cancel", { sessionId }).catch(() => {});
  }

  async close(): Promise<void> {
    await this.process.close();
    await this.#ended;
  }

  async #initialize(signal: AbortSignal): Promise<JsonObject> {
    // With `fs` or `terminal` on offer, an agent would leave its work to us.
    const clientCapabilities = { elicitation: { form: {} }, session: { notices: {} } };
    const params = { protocolVersion: 1, clientCapabilities, clientInfo: { name: "turnwise", version: "1" } };
    const answer = await this.request("initialize", params, { timeoutMs: 120_000, signal });
    const { protocolVersion, agentCapabilities } = answer;
    this.capabilities = objectOf(agentCapabilities);
    if (protocolVersion === 1) return answer;
    const problem = `${this.#program.name} speaks version ${protocolVersion} of ACP, and Turnwise speaks version 1.`;
    throw new TurnwiseError({ code: "unsupported", problem, remedy: "Use a version of it that speaks version 1." });
  }

  /**
   * The SDK writes to the console about any message that it does not know, and drops fields. So it gets only requests
   * and the replies that it awaits, and updates go straight to their session.
   */
  #stream(): { readable: ReadableStream<AnyMessage>; writable: WritableStream<AnyMessage> } {
    const awaited = new Set<unknown>();
    const writable = new WritableStream<AnyMessage>({
      write: (message) => {
        if ("method" in message && "id" in message) awaited.add(message.id);
        this.process.send(message);
      },
    });
    const start = (sdk: ReadableStreamDefaultController<AnyMessage>): void =>
      this.process.listen((message) => {
        const { method, id, params } = message;
        if (method === "session/update") {
          const { sessionId, update } = objectOf(params);
          return this.listeners.get(textOf(sessionId))?.update(objectOf(update));
        }
        const wanted =
          typeof method === "string" ? id !== undefined || method === "$/cancel_request" : awaited.delete(id);
        if (wanted && !this.#peer.signal.aborted) sdk.enqueue({ ...message, jsonrpc: "2.0" } as AnyMessage);
      });
    return { readable: new ReadableStream({ start }), writable };
  }

  #explain(error: unknown): TurnwiseError {
    if (isTurnwiseError(error)) return error;
    const { code, data } = objectOf(error);
    const details = textOf(data) || textOf(objectOf(data).details) || textOf(objectOf(data).message);
    return agentError(this.#program, {
      message: this.process.redact([messageOf(error), details].filter(Boolean).join(": ")),
      // Gemini puts the HTTP status where the JSON-RPC code belongs.
      status: numberOf(code),
      code: code === -32000 ? "not-signed-in" : code === -32601 ? "unsupported" : undefined,
    });
  }
}
