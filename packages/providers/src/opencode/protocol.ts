import type { JsonObject } from "@turnwise/transcript";
import type { Message, ModelInfo } from "@turnwise/transcript/provider";
import type { ConfinedSetup } from "../agent/confined/index.ts";
import type { AgentOptions, Environment } from "../agent/index.ts";
import type { OwnTools } from "../agent/opencode/guard.ts";
import type { Choice, Run, RunContext } from "./run.ts";
import type { Server, Wire } from "./server.ts";

/** What differs between the major versions of OpenCode. */
export interface Protocol {
  wire: Wire;
  tools: OwnTools;
  /** Whether it can be kept from loading any of a project's code. */
  skipsProjects: boolean;
  /** For a version that keeps sign-ins in its database: gives a server with another the user's, or `masked`. */
  signIn?(server: Server, options: AgentOptions, masked: string | undefined): Promise<void>;
  confinedSetup(env: Environment, onSignIns: (masked: string) => void): ConfinedSetup;
  /** Resolves once the directory's plugins have loaded. */
  load(server: Server, cwd: string): Promise<unknown>;
  listModels(server: Server, cwd?: string): Promise<ModelInfo[]>;
  /** What OpenCode calls primary agents. */
  listModes(server: Server, cwd: string): Promise<string[]>;
  /** Starts a session that holds `history`, and gives its id. */
  createSession(server: Server, cwd: string, history: readonly Message[]): Promise<string>;
  /** Where a stored session works. */
  directoryOf(server: Server, cwd: string, sessionId: string): Promise<string>;
  /** Adds an MCP server, and gives its state. */
  connect(
    server: Server,
    cwd: string,
    name: string,
    config: JsonObject,
  ): Promise<{ status?: unknown; error?: unknown }>;
  disconnect(server: Server, cwd: string, name: string): Promise<unknown>;
  /** Set if OpenCode may forget an MCP server between prompts. */
  isConnected?(server: Server, cwd: string, name: string): Promise<boolean>;
  createRun(context: RunContext, choice: Choice): Run;
}

/** The longest wait that a timer can hold: a host tool's call lasts as long as its approval. */
export const toolTimeoutMs: number = 2 ** 31 - 1;
