import { Agent, type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { isTurnwiseError, type JsonObject, messageOf, TurnwiseError } from "@turnwise/transcript";
import { type AgentOptions, agentError, environmentOf, type Subprocess, startProcess, within } from "../agent/index.ts";
import type { Loopback } from "../agent/loopback/server.ts";
import { eventually, type Gate, type GatePlugin, openGate, type Supervisor } from "../agent/opencode/gate.ts";
import { program } from "../agent/opencode/program.ts";
import { FrameReader } from "../http/frames.ts";
import { objectOf, parseJson, textOf, toJson } from "../http/json.ts";

/** A running prompt. It hears the events and calls of every session that it `owns`, its sub-agents' included. */
export interface Listener extends Supervisor {
  owns(sessionId: string): boolean;
  hear(type: string, properties: JsonObject): void;
  fail(error: unknown): void;
}

/** How one major version is started and reached. */
export interface Wire {
  /** Added to `serve`. */
  args: string[];
  /** What every route begins with. */
  root: string;
  eventsPath: string;
  eventOf(frame: JsonObject): { type: unknown; sessionId: unknown; data: JsonObject };
  /** Default: that of version 1. */
  plugin?: GatePlugin;
}

interface RequestOptions {
  /** The project that the request is about. Default: an empty folder, which loads no project's plugins. */
  cwd?: string;
  body?: object;
}

/** Generous, since OpenCode installs the dependencies of plugins before it first answers for a project. */
const timeoutMs = 120_000;

/** One `opencode serve`, which runs any number of sessions in any number of directories. */
export class Server {
  readonly #wire: Wire;
  readonly process: Subprocess;
  readonly gate: Gate;
  readonly listeners: Set<Listener>;
  /** Each session's host tools, by the name that OpenCode knows them under. */
  readonly toolServers = new Map<string, Loopback>();
  // Not `fetch`, which a host may have pointed at a proxy, and whose sockets would outlive `close`.
  // No socket is reused: OpenCode may drop an idle one just as a prompt goes out, which could not safely be resent.
  readonly #agent = new Agent({ keepAlive: false });
  readonly #ended: Promise<void>;
  #url = "";

  /** Only a `trusted` server loads the config of the directories that it works in. */
  static async start(wire: Wire, options: AgentOptions, trusted: boolean, signal: AbortSignal): Promise<Server> {
    const listeners = new Set<Listener>();
    // A sub-agent's first request can overtake the event that says whose it is.
    const find = (sessionId: string): Promise<Listener | undefined> =>
      eventually(() => [...listeners].find((listener) => listener.owns(sessionId)));
    const gate = await openGate(environmentOf(options), find, { trusted, plugin: wire.plugin });
    let server: Server | undefined;
    try {
      const args = ["serve", ...wire.args, "--hostname", "127.0.0.1", "--port", "0"];
      const process = await startProcess(program, options, {
        args,
        env: gate.env,
        cwd: gate.folder,
        needs: gate.needs,
        graceMs: 0,
      });
      server = new Server(wire, process, gate, listeners);
      await server.#connect(signal);
      return server;
    } catch (error) {
      await (server ?? gate).close();
      throw error;
    }
  }

  private constructor(wire: Wire, process: Subprocess, gate: Gate, listeners: Set<Listener>) {
    this.#wire = wire;
    this.process = process;
    this.gate = gate;
    this.listeners = listeners;
    this.#ended = process.exited.then(async (error) => {
      for (const listener of listeners) listener.fail(error);
      this.#agent.destroy();
      await Promise.allSettled([gate, ...this.toolServers.values()].map((endpoint) => endpoint.close()));
    });
  }

  get closed(): boolean {
    return this.process.closed;
  }

  /** A 404 throws `not-found`. */
  async request<Reply = unknown>(method: string, path: string, options: RequestOptions = {}): Promise<Reply> {
    const deadline = Date.now() + timeoutMs;
    let response = await this.#send(method, path, options);
    // Version 2 waits five seconds for its plugins, which a busy machine may need longer to load.
    while (response.statusCode === 503 && method === "GET" && Date.now() < deadline) {
      response.resume();
      await sleep(100);
      response = await this.#send(method, path, options);
    }
    const body = await text(response).catch((error) => this.#explain(error));
    const status = response.statusCode ?? 0;
    if (status < 300) return parseJson(body) as Reply;
    const { data, message, name } = objectOf(parseJson(body));
    const words = this.process.redact(textOf(objectOf(data).message) || textOf(message) || textOf(name));
    // After a `bad-request`, core would search the history for what was refused.
    const code = status === 404 ? "not-found" : status >= 500 ? "server-error" : "bad-request";
    throw agentError(program, { message: `${method} ${path} gave ${status}. ${words}`, code });
  }

  async close(): Promise<void> {
    await this.process.close();
    await this.#ended;
  }

  async #connect(signal: AbortSignal): Promise<void> {
    const { replies } = this.process;
    const hear = (text: string): void => {
      const url = /(?:^|listening on )(http:\/\/127\.0\.0\.1:\d+)/.exec(text)?.[1];
      if (url) replies.resolve("listening", url);
    };
    // Version 2 gives its address as JSON, and version 1 in a sentence.
    this.process.listen(({ url }) => hear(textOf(url)), hear);
    this.#url = await this.process.reach(await replies.wait<string>("listening", { timeoutMs, signal }));
    const events = await this.#send("GET", this.#wire.eventsPath, {});
    const reader = new FrameReader({ frame: (frame) => void this.#route(frame) });
    events.setEncoding("utf8").on("data", (chunk: string) => {
      try {
        reader.push(chunk);
      } catch (error) {
        events.destroy(error as Error);
      }
    });
    // The stream has no ids to resume from, and a turn with a hole in it must not pass for whole.
    events.on("error", () => {}).once("close", () => void this.#lose());
    await replies.wait("server.connected", { signal });
  }

  #route(frame: JsonObject): void {
    const { type, sessionId, data } = this.#wire.eventOf(frame);
    if (type === "server.connected") this.process.replies.resolve(type, undefined);
    if (typeof sessionId !== "string") return;
    for (const listener of this.listeners) if (listener.owns(sessionId)) listener.hear(textOf(type), data);
  }

  async #lose(): Promise<void> {
    // If it is dying, its exit code and last words say more.
    await within(this.process.exited, 1000);
    const problem = "OpenCode's event stream ended.";
    await this.process.close(
      new TurnwiseError({ code: "cli-crashed", problem, remedy: "The next turn starts it again." }),
    );
  }

  #send(method: string, path: string, { cwd = this.gate.folder, body }: RequestOptions): Promise<IncomingMessage> {
    const headers = {
      authorization: this.gate.authorization,
      "x-opencode-directory": encodeURIComponent(cwd),
      ...(body && { "content-type": "application/json" }),
    };
    return new Promise<IncomingMessage>((resolve, reject) => {
      const outgoing = request(
        this.#url + this.#wire.root + path,
        { method, headers, agent: this.#agent },
        (response) => {
          clearTimeout(timer);
          resolve(response);
        },
      );
      const expire = (): void => {
        const problem = `OpenCode did not answer within ${timeoutMs / 1000} s.`;
        const remedy = "Check that it starts in a terminal. With no network, set `npm_config_offline=true` in `env`.";
        outgoing.destroy(new TurnwiseError({ code: "timeout", problem, remedy }));
      };
      const timer = setTimeout(expire, timeoutMs);
      outgoing.on("error", reject).once("close", () => clearTimeout(timer));
      outgoing.end(body && toJson(body));
    }).catch((error) => this.#explain(error));
  }

  async #explain(error: unknown): Promise<never> {
    if (isTurnwiseError(error)) throw error;
    await within(this.process.exited, 1000);
    throw this.closed
      ? await this.process.exited
      : agentError(program, { message: messageOf(error), code: "unreachable" });
  }
}
