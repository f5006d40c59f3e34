import { settlesWithin } from "@turnwise/process";
import { errorInfo, type JsonObject, type Part, type Section, TurnwiseError } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { Plugin, PluginCommand, Tool, TurnInfo } from "@turnwise/transcript/plugin";
import { Connection, type MCPEntry, type MCPHostOptions, type MCPServerStatus } from "./connection.ts";
import { partsOf } from "./content.ts";
import { noticeOnce } from "./notice-once.ts";
import { OAUTH_OPTIONS } from "./oauth.ts";
import { promptCommand } from "./prompts.ts";
import { type MCPTarget, targetOf } from "./targets.ts";

/** The longest that a slow server can hold up a model step. */
const CATCH_UP_MS = 5000;
const MAX_INSTRUCTION_CHARACTERS = 4000;

/**
 * Connects to MCP servers and offers their tools, each of which asks before it runs. List it in `plugins`, so that
 * the tools follow the servers' changes and `app.close()` ends them; or pass `getTools()` as `tools`.
 */
export class MCPHost implements Plugin {
  readonly name = "mcp";
  readonly #options: MCPHostOptions;
  readonly #connections = new Map<string, Connection>();
  readonly #notice = noticeOnce();
  #isClosed = false;

  constructor(options: MCPHostOptions = {}) {
    checkOptionNames("MCPHost", options, { connectTimeoutMs: true, callTimeoutMs: true, oauth: true });
    checkOptionNames("MCPHost's `oauth`", options.oauth, OAUTH_OPTIONS);
    this.#options = options;
  }

  /** The files of the stores that keep sign-ins, for the policy to guard. */
  get dataPaths(): string[] {
    const stores = [this.#options.oauth?.store, ...[...this.#connections.values()].map(({ store }) => store)];
    return [...new Set(stores.flatMap((store) => store?.dataPaths ?? []))];
  }

  /** Plugin hook: the servers' keys and tokens, which are then hidden in what any tool reports. */
  secrets(): string[] {
    return [...this.#connections.values()].flatMap((connection) => connection.secrets());
  }

  /**
   * Resolves once the server's tools are known. They are named `<name>__<tool>`. If it rejects, the server stays
   * listed as `down`, and the same name may be connected again.
   */
  async connect(target: MCPTarget, name: string): Promise<MCPServerStatus> {
    if (this.#isClosed) {
      throw new TurnwiseError({ code: "closed", problem: "This MCPHost is closed.", remedy: "Make a new one." });
    }
    const previous = this.#connections.get(name);
    if (typeof name !== "string" || name === "" || (previous && previous.status.status !== "down")) {
      const problem = previous ? `An MCP server named "${name}" is already connected.` : "An MCP server needs a name.";
      throw new TurnwiseError({ code: "invalid-config", problem, remedy: "Give each server a name of its own." });
    }
    const connection = new Connection(name, targetOf(target), this.#options);
    this.#connections.set(name, connection);
    await Promise.all([connection.refresh(), previous?.close()]);
    return connection.status;
  }

  /** Connects them side by side. It never rejects: a server that fails has `error` in its status. */
  connectAll(servers: Record<string, MCPTarget>): Promise<MCPServerStatus[]> {
    return Promise.all(
      Object.entries(servers).map(([name, target]) =>
        this.connect(target, name).catch(
          (error: unknown): MCPServerStatus => ({
            name,
            status: "down",
            tools: [],
            skipped: [],
            error: errorInfo(error),
          }),
        ),
      ),
    );
  }

  /** Ends the server's program, with all that it started, or its session. Its calls in flight fail. */
  async disconnect(name: string): Promise<void> {
    const connection = this.#connections.get(name);
    this.#connections.delete(name);
    await connection?.close();
  }

  servers(): MCPServerStatus[] {
    return [...this.#connections.values()].map(({ status }) => status);
  }

  /** The tools as they are now. Those of a server that has died stay, and calling one starts it again. */
  getTools(): Tool[] {
    return [...this.#connections.values()].flatMap(({ tools }) => tools);
  }

  /** Each has a `uri`, or if it is a template, a `uriTemplate`. */
  async listResources(server: string): Promise<MCPEntry[]> {
    return this.#connection(server).resources();
  }

  /** The result can be passed to `chat.send`. */
  async readResource(server: string, uri: string): Promise<Part[]> {
    return partsOf((await this.#connection(server).request("resources/read", { uri })).contents);
  }

  async listPrompts(server: string): Promise<MCPEntry[]> {
    return this.#connection(server).list("prompts");
  }

  /** The content of the prompt's messages in order, to pass to `chat.send`. Their roles are not kept. */
  async getPrompt(server: string, name: string, values: Record<string, string> = {}): Promise<Part[]> {
    const { messages } = await this.#connection(server).request("prompts/get", { name, arguments: values });
    return partsOf(Array.isArray(messages) ? messages.map((message: JsonObject | null) => message?.content) : []);
  }

  /** Plugin hook: offers each server's prompts. A server that is down or slow has none. */
  async commands(): Promise<PluginCommand[]> {
    const lists: PluginCommand[][] = [];
    const listing = [...this.#connections.keys()].map(async (server, index) => {
      lists[index] = (await this.listPrompts(server)).map((prompt) =>
        promptCommand(server, prompt, (values) => this.getPrompt(server, prompt.name, values)),
      );
    });
    await settlesWithin(Promise.allSettled(listing), CATCH_UP_MS);
    return lists.flat();
  }

  /** Plugin hook: adds what each server says about how to use it. */
  sections(sections: Section[]): Section[] {
    const added = [...this.#connections.values()].flatMap(({ name, instructions }): Section[] => {
      if (!instructions) return [];
      const text = `The MCP server "${name}" says of its tools:\n${instructions.slice(0, MAX_INSTRUCTION_CHARACTERS)}`;
      return [{ name: `mcp:${name}`, text: text.toWellFormed(), placement: "instructions" }];
    });
    return [...sections, ...added];
  }

  /** Plugin hook: adds the servers' current tools, and reports those servers and tools that are missing. */
  async tools(tools: Tool[], turn: TurnInfo): Promise<Tool[]> {
    const connections = [...this.#connections.values()];
    await settlesWithin(Promise.all(connections.map((connection) => connection.catchUp())), CATCH_UP_MS);
    for (const { name, error, skipped } of this.servers()) {
      if (error) this.#notice(turn, { code: "mcp-unavailable", message: error.message });
      for (const reason of skipped) {
        this.#notice(turn, {
          code: "mcp-tool-skipped",
          message: `The MCP server "${name}" has a tool that is left out. ${reason}.`,
        });
      }
    }
    const taken = new Set(tools.map(({ name }) => name));
    return [...tools, ...this.getTools().filter(({ name }) => !taken.has(name))];
  }

  /** Disconnects every server. Clients that the host connected itself stay open. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all([...this.#connections.keys()].map((name) => this.disconnect(name)));
  }

  #connection(name: string): Connection {
    const connection = this.#connections.get(name);
    if (connection) return connection;
    throw new TurnwiseError({
      code: "not-found",
      problem: `There is no MCP server named "${name}".`,
      remedy: "Connect it first.",
    });
  }
}
