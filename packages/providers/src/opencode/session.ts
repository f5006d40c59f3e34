import { createHash } from "node:crypto";
import { realpath } from "node:fs/promises";
import { type FinishReason, isTurnwiseError, type Part, TurnwiseError } from "@turnwise/transcript";
import type { AgentSession, ModelInfo, OpenOptions, PromptOptions } from "@turnwise/transcript/provider";
import { checkMode, ignoredSettings, sessionLost } from "../agent/index.ts";
import { type HostTools, serveHostTools } from "../agent/loopback/host-tools.ts";
import { fitEffort } from "../effort.ts";
import { textOf } from "../http/json.ts";
import type { Protocol } from "./protocol.ts";
import type { Run, RunContext } from "./run.ts";

interface Means extends Pick<RunContext, "server" | "host" | "guard"> {
  protocol: Protocol;
}

export class Session implements AgentSession {
  readonly id: string;
  readonly #context: RunContext;
  readonly #protocol: Protocol;
  readonly #release: () => Promise<void>;
  readonly #toolServer: string;
  context: AgentSession["context"];
  #tools: HostTools | undefined;
  #models: ModelInfo[] | undefined;
  #modes: string[] | undefined;
  #isFirst = true;
  #run: Promise<Run | undefined> | undefined;
  #closing: Promise<void> | undefined;

  /** The session calls `release` when it closes, unless this throws. */
  static async open(means: Means, options: OpenOptions, release: () => Promise<void>): Promise<Session> {
    const { cwd, resume, history } = options;
    const { server, protocol } = means;
    await protocol.load(server, cwd);
    await server.gate.check(cwd);
    const id = resume ? await find(means, cwd, resume.sessionId) : await protocol.createSession(server, cwd, history);
    const session = new Session(means, id, options, release);
    if (options.tools.length > 0) await session.#offer(options.tools);
    return session;
  }

  private constructor(
    { protocol, ...means }: Means,
    id: string,
    { cwd, instructions, tools }: OpenOptions,
    release: () => Promise<void>,
  ) {
    this.id = id;
    // OpenCode registers MCP servers per directory, so each session's needs a name of its own, the same on resume.
    this.#toolServer = `turnwise${createHash("sha256").update(id).digest("hex").slice(0, 6)}`;
    this.#context = {
      ...means,
      sessionId: id,
      cwd,
      instructions,
      hasTools: tools.length > 0,
      toolPrefix: `${this.#toolServer}_`,
    };
    this.#protocol = protocol;
    this.#release = release;
  }

  get closed(): boolean {
    return this.#closing !== undefined || this.#context.server.closed;
  }

  async prompt(options: PromptOptions): Promise<{ reason: FinishReason }> {
    const prepared = this.#prepare(options);
    const running = prepared.then((run) => run.run(options.input));
    this.#run = prepared.catch(() => undefined);
    try {
      const outcome = await running;
      this.#isFirst = false;
      return outcome;
    } finally {
      this.#run = undefined;
    }
  }

  async steer(input: Part[]): Promise<boolean> {
    return (await this.#run)?.steer(input) ?? false;
  }

  async cancel(): Promise<void> {
    await (await this.#run)?.cancel();
  }

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close(): Promise<void> {
    const { server, cwd } = this.#context;
    await this.cancel();
    if (this.#tools && !server.closed) {
      await this.#protocol.disconnect(server, cwd, this.#toolServer).catch(() => {});
    }
    await this.#tools?.close();
    if (this.#tools) server.toolServers.delete(this.#toolServer);
    await this.#release();
  }

  async #offer(tools: OpenOptions["tools"]): Promise<void> {
    const { server, host } = this.#context;
    const name = this.#toolServer;
    if (server.toolServers.has(name)) {
      // A new session gets another name.
      const problem = "Another open conversation offers its tools to OpenCode under this session's name.";
      throw new TurnwiseError({ code: "session-lost", problem, remedy: "Send the message again." });
    }
    this.#tools = await serveHostTools(tools, (call) => host.callTool(call));
    server.toolServers.set(name, this.#tools);
    try {
      await this.#connect(this.#tools);
    } catch (error) {
      server.toolServers.delete(name);
      await this.#tools.close();
      throw error;
    }
  }

  async #connect({ url, authorization }: HostTools): Promise<void> {
    const { server, cwd } = this.#context;
    const config = { type: "remote", url: await server.process.expose(url), headers: { authorization }, oauth: false };
    const { status, error } = await this.#protocol.connect(server, cwd, this.#toolServer, config);
    if (status === "connected") return;
    const problem = `OpenCode could not connect to the host's tools: ${server.process.redact(textOf(error))}.`;
    throw new TurnwiseError({ code: "unreachable", problem, remedy: "Let it reach 127.0.0.1." });
  }

  /** Checks the model and mode first: OpenCode reports a wrong one late, twice or without ending the turn. */
  async #prepare({ model, settings }: PromptOptions): Promise<Run> {
    const { server, host, cwd } = this.#context;
    const { mode, effort } = settings;
    const { listModels, listModes, isConnected, createRun } = this.#protocol;
    if (this.#tools && (await isConnected?.(server, cwd, this.#toolServer)) === false) await this.#connect(this.#tools);

    if (model || effort) this.#models ??= await listModels(server, cwd);
    const known = this.#models?.find(({ id, isDefault }) => (model ? id === model : isDefault));
    if (model && !known) {
      const some = this.#models?.slice(0, 5).map(({ id }) => id);
      const remedy = `Name one with its provider, such as: ${some?.join(", ")}.`;
      throw new TurnwiseError({ code: "unknown-model", problem: `OpenCode has no model "${model}".`, remedy });
    }
    this.context = { window: known?.contextTokens };
    const warn = (words: string): void =>
      host.emit({ type: "notice", code: "setting-ignored", level: "warning", message: `${known?.id} ${words}` });
    const variant = known ? fitEffort(effort, known.efforts ?? [], warn) : effort;

    if (mode) this.#modes ??= await listModes(server, cwd);
    checkMode("OpenCode", settings, this.#modes ?? []);
    for (const notice of ignoredSettings("OpenCode", settings)) host.emit(notice);
    return createRun(this.#context, { model, variant, mode, isFirst: this.#isFirst });
  }
}

async function find({ server, protocol }: Means, cwd: string, sessionId: string): Promise<string> {
  const directory = await protocol.directoryOf(server, cwd, sessionId).catch((error) => {
    const missing = isTurnwiseError(error) && ["not-found", "bad-request", "server-error"].includes(error.code);
    throw missing ? sessionLost(`OpenCode has no session ${sessionId}.`) : error;
  });
  // It would work in its old directory, while the policy judged paths in this one.
  const [there, here] = await Promise.all([directory, cwd].map((path) => realpath(path).catch(() => "")));
  if (there !== here) throw sessionLost(`OpenCode's session ${sessionId} belongs to another directory.`);
  return sessionId;
}
