import { createHash } from "node:crypto";
import { realpath } from "node:fs/promises";
import { type FinishReason, isTurnwiseError, type JsonObject, type Part, TurnwiseError } from "@turnwise/transcript";
import type { AgentHost, AgentSession, ModelInfo, OpenOptions, PromptOptions } from "@turnwise/transcript/provider";
import { checkMode, ignoredSettings, sessionLost } from "../agent/index.ts";
import { type HostTools, serveHostTools } from "../agent/loopback/host-tools.ts";
import type { Guard } from "../agent/opencode/guard.ts";
import { objectOf, textOf } from "../http/json.ts";
import { listModels, listModes } from "./catalog.ts";
import { partsOf } from "./history.ts";
import { Run, type RunContext } from "./run.ts";
import { createSession } from "./seed.ts";
import type { Server } from "./server.ts";

/** The longest wait that a timer can hold: a host tool's call lasts as long as its approval. */
const toolTimeoutMs = 2 ** 31 - 1;

export class Session implements AgentSession {
  readonly id: string;
  readonly #context: RunContext;
  readonly #instructions: string | undefined;
  readonly #release: () => Promise<void>;
  readonly #toolServer: string;
  #tools: HostTools | undefined;
  #models: ModelInfo[] | undefined;
  #modes: string[] | undefined;
  /** OpenCode keeps the rules that hide other sessions' tools, and storing them again delays a turn. */
  #hasToolRules = false;
  #run: Promise<Run | undefined> | undefined;
  #closing: Promise<void> | undefined;

  /** The session calls `release` when it closes, unless this throws. */
  static async open(
    server: Server,
    options: OpenOptions,
    { host, guard }: { host: AgentHost; guard: Guard },
    release: () => Promise<void>,
  ): Promise<Session> {
    const { cwd, resume, history } = options;
    // This loads the plugins.
    await server.request("GET", "/path", { cwd });
    await server.gate.check(cwd);
    const id = resume ? await find(server, cwd, resume.sessionId) : await createSession(server, cwd, history);
    const session = new Session(server, id, options, { host, guard }, release);
    if (options.tools.length > 0) await session.#offer(options.tools);
    return session;
  }

  private constructor(
    server: Server,
    id: string,
    options: OpenOptions,
    { host, guard }: { host: AgentHost; guard: Guard },
    release: () => Promise<void>,
  ) {
    this.id = id;
    // OpenCode registers MCP servers per directory, so each session's needs a name of its own, the same on resume.
    this.#toolServer = `turnwise${createHash("sha256").update(id).digest("hex").slice(0, 6)}`;
    this.#context = { server, host, guard, sessionId: id, cwd: options.cwd, toolPrefix: `${this.#toolServer}_` };
    this.#instructions = options.instructions;
    this.#release = release;
  }

  get closed(): boolean {
    return this.#closing !== undefined || this.#context.server.closed;
  }

  async prompt(options: PromptOptions): Promise<{ reason: FinishReason }> {
    const prepared = this.#bodyOf(options).then((body) => new Run(this.#context, body));
    const running = prepared.then((run) => run.run(partsOf(options.input)));
    this.#run = prepared.catch(() => undefined);
    try {
      const outcome = await running;
      this.#hasToolRules = true;
      return outcome;
    } finally {
      this.#run = undefined;
    }
  }

  async steer(input: Part[]): Promise<boolean> {
    return (await this.#run)?.steer(partsOf(input)) ?? false;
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
      await server.request("POST", `/mcp/${this.#toolServer}/disconnect`, { cwd }).catch(() => {});
    }
    await this.#tools?.close();
    if (this.#tools) server.toolServers.delete(this.#toolServer);
    await this.#release();
  }

  async #offer(tools: OpenOptions["tools"]): Promise<void> {
    const { server, host, cwd } = this.#context;
    const name = this.#toolServer;
    if (server.toolServers.has(name)) {
      // A new session gets another name.
      const problem = "Another open conversation offers its tools to OpenCode under this session's name.";
      throw new TurnwiseError({ code: "session-lost", problem, remedy: "Send the message again." });
    }
    this.#tools = await serveHostTools(tools, (call) => host.callTool(call));
    server.toolServers.set(name, this.#tools);
    try {
      const { authorization } = this.#tools;
      const url = await server.process.expose(this.#tools.url);
      const config = { type: "remote", url, headers: { authorization }, oauth: false, timeout: toolTimeoutMs };
      const servers = await server.request<JsonObject>("POST", "/mcp", { cwd, body: { name, config } });
      const { status, error } = objectOf(servers[name]);
      if (status === "connected") return;
      const problem = `OpenCode could not connect to the host's tools: ${server.process.redact(textOf(error))}.`;
      throw new TurnwiseError({ code: "unreachable", problem, remedy: "Let it reach 127.0.0.1." });
    } catch (error) {
      server.toolServers.delete(name);
      await this.#tools.close();
      throw error;
    }
  }

  /** Checks the model and mode first: OpenCode reports a wrong one late, twice or without ending the turn. */
  async #bodyOf({ model, settings }: PromptOptions): Promise<JsonObject> {
    const { server, host, cwd, toolPrefix } = this.#context;
    const { mode, effort } = settings;
    const body: JsonObject = { system: this.#instructions };
    if (!this.#hasToolRules) body.tools = { "turnwise??????_*": false, [`${toolPrefix}*`]: true };

    if (model || effort) this.#models ??= await listModels(server, cwd);
    const known = this.#models?.find(({ id, isDefault }) => (model ? id === model : isDefault));
    if (model && !known) {
      const some = this.#models?.slice(0, 5).map(({ id }) => id);
      const remedy = `Name one with its provider, such as: ${some?.join(", ")}.`;
      throw new TurnwiseError({ code: "unknown-model", problem: `OpenCode has no model "${model}".`, remedy });
    }
    const slash = model?.indexOf("/") ?? 0;
    if (model) body.model = { providerID: model.slice(0, slash), modelID: model.slice(slash + 1) };
    if (effort && known && !known.efforts?.includes(effort)) {
      const message = `OpenCode has no effort "${effort}" for ${known.id}.`;
      host.emit({ type: "notice", code: "setting-ignored", level: "warning", message });
    } else body.variant = effort;

    if (mode) this.#modes ??= await listModes(server, cwd);
    checkMode("OpenCode", settings, this.#modes ?? []);
    for (const notice of ignoredSettings("OpenCode", settings)) host.emit(notice);
    return { ...body, agent: mode };
  }
}

async function find(server: Server, cwd: string, sessionId: string): Promise<string> {
  const session = await server
    .request<JsonObject>("GET", `/session/${encodeURIComponent(sessionId)}`, { cwd })
    .catch((error) => {
      const missing = isTurnwiseError(error, "not-found") || isTurnwiseError(error, "bad-request");
      throw missing ? sessionLost(`OpenCode has no session ${sessionId}.`) : error;
    });
  // It would work in its old directory, while the policy judged paths in this one.
  const [there, here] = await Promise.all(
    [textOf(session.directory), cwd].map((path) => realpath(path).catch(() => "")),
  );
  if (there !== here) throw sessionLost(`OpenCode's session ${sessionId} belongs to another directory.`);
  return textOf(session.id);
}
