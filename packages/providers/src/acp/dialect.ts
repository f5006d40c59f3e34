/** What the ACP driver has to know about an agent. */
import type { JsonObject } from "@turnwise/transcript";
import type { AgentHost, AgentProvider, Coverage } from "@turnwise/transcript/provider";
import type { Needs } from "@turnwise/transcript/sandbox";
import type { ConfinedSetup } from "../agent/confined/index.ts";
import type { AgentOptions, Environment, Program } from "../agent/index.ts";
import type { Loopback } from "../agent/loopback/server.ts";
import type { Supervisor } from "../agent/opencode/gate.ts";
import type { Decision } from "../agent/opencode/guard.ts";
import type { MakeCopy } from "../agent/scratch.ts";
import type { OwnTools } from "./own-tools.ts";
import type { SessionTokens } from "./token-count.ts";

export type DialectName = "gemini" | "opencode" | "copilot" | "qwen" | "cline" | "kilo" | "droid" | "plain";

/** Where a process works, and whether it may load that folder's code and config. */
export interface Place {
  cwd?: string;
  trusted: boolean;
  /** Set if one of the folder's instruction files may not be read. */
  skipsInstructions?: boolean;
  /** Set if one of its skills may not be read. */
  skipsSkills?: boolean;
  isConfined?: boolean;
}

/** The running prompt's side of the hooks. */
export interface HookListener {
  beforeCall(name: string, input: unknown, hungUp: AbortSignal): Promise<Decision>;
  /** For an agent that leaves a command's output out of its updates. */
  afterCall(input: unknown, output: string): void;
  modelFailed(): void;
}

/** Finds the running prompt of a session. */
export type FindRun = (sessionId: string) => Promise<(Supervisor & HookListener) | undefined>;

/** What a process needs beside the user's options. */
export interface Preparation {
  args?: string[];
  env: Environment;
  /** Where to start it, if not in the folder that it works in. */
  folder?: string;
  /** What it needs in a sandbox. */
  needs?: Needs;
  /** Throws if the gate is not in force in this directory. */
  check?(cwd: string): Promise<void>;
  /** Whether the hook that puts its calls to the gate has reported in. */
  isHooked?(): boolean;
  /** Gives it the host's tools, if it ignores those that ACP names. */
  offerTools?(server: Loopback): Promise<void>;
  close?(): Promise<void>;
}

/** Where an agent departs from what ACP leads one to expect. */
interface Habits {
  /** Only the dialect's `modes` ask about everything. The first is the usual one. */
  hasUnsafeModes?: boolean;
  /** It takes a model that it does not list. */
  takesAnyModel?: boolean;
  /** It ends the turn at a denial, without calling its model again. */
  stopsAtDenial?: boolean;
  /** A prompt's result gives the tokens of the whole session. */
  sumsUsage?: boolean;
  /** It reports each model call's tokens in a message chunk. */
  reportsSteps?: boolean;
  /** It reports a failure as a message that begins with `Error: `. */
  saysErrors?: boolean;
  /** When its model's stream stops short, it ends the turn as usual. Only its plugin can tell. */
  endsShortSilently?: boolean;
  /** It opens a session before it has connected to that session's MCP servers. */
  loadsToolsLate?: boolean;
  /** It reads the file of each `@path` in a prompt, unasked. */
  expandsMentions?: boolean;
}

export interface Dialect {
  /** Whose messages it sends. A fork has the name of its origin. */
  name: DialectName;
  program?: Program;
  /** What makes it speak ACP, unless the user's arguments do. */
  args?: readonly string[];
  /** Arguments with which the gate would not hold. */
  unsafeArgs?: readonly string[];
  coverage: Coverage;
  modes?: string[];
  capabilities?: Partial<AgentProvider["capabilities"]>;
  habits?: Habits;
  /** With these, the policy goes by a call's name and input, never by how the agent describes it. */
  tools?: OwnTools;
  /** Puts one of its updates, or the call in one of its requests, in the usual form. */
  standardize?(update: JsonObject): JsonObject;
  /** The instruction files that it loads by itself, and whether `skipsInstructions` stops that. */
  instructions?: {
    names: readonly string[];
    followsImports?: boolean;
    canSkip?: boolean;
    /** It also loads those in the folders of a file that it touches. */
    loadsNested?: boolean;
    /** The folders of a project's skills. */
    skills?: readonly string[];
    /** Set if `skipsSkills` does not stop it from telling its model of them. */
    alwaysListsSkills?: boolean;
  };
  /** Whether one session's MCP servers stay hidden from the process's other sessions. */
  isolatesTools: boolean;
  /** A better way to its history than ACP gives. */
  history?(env: Environment): Pick<AgentProvider, "sessions" | "erase">;
  /** What goes between its command and a session's id, to open that session in its terminal. */
  resumeFlag?: string;
  /** For an agent that calls its model again with no sign: the part of its last message that it kept, if not all. */
  keptAnswer?(env: Environment, sessionId: string, shown: string): Promise<string | undefined>;
  /** For `TokenCount`: a session's tokens so far, from its files. */
  countTokens?(env: Environment, sessionId: string): Promise<SessionTokens>;
  /** The keys and tokens in its own files. */
  secrets?(env: Environment): string[];
  /** For asking its version and its models, which must change none of its files. */
  makeCopy: MakeCopy;
  /** Where its state and keys are. `inOwnHome` makes this from a few facts. */
  confinedSetup(env: Environment): ConfinedSetup;
  trusts(options: AgentOptions, host: AgentHost, cwd: string): Promise<boolean>;
  prepare(env: Environment, place: Place, find: FindRun): Promise<Preparation>;
}
