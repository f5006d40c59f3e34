import type { PolicyRule, Schema, Tool } from "@turnwise/tools";
import type {
  Answer,
  ApprovalRequest,
  Budget,
  JsonObject,
  Part,
  QuestionRequest,
  Settings,
} from "@turnwise/transcript";
import type { Files } from "@turnwise/transcript/files";
import type { Optional } from "@turnwise/transcript/options";
import type { Plugin } from "@turnwise/transcript/plugin";
import type { Provider } from "@turnwise/transcript/provider";
import type { Sandbox } from "@turnwise/transcript/sandbox";
import type { Store } from "@turnwise/transcript/store";

/** `"provider"` or `"provider/model"`, or a list to fall back through. */
export type ModelReference = string | readonly string[];

/** A message. A string is short for one text part. */
export type Input = string | readonly Part[];

/** `signal` aborts when the request is settled some other way: by a cancel, the timeout or `app.requests.answer()`. */
type Hook<Request, Reply> = (
  request: Request,
  call: { signal: AbortSignal; context?: JsonObject },
) => Reply | Promise<Reply>;

/** Sees to it that some process calls `app.advance(conversationId)`. By default this one does. */
export interface Scheduler {
  /** `store` is the orchestrator's. */
  wake(conversationId: string, store?: Store): Promise<void>;
  close?(): Promise<void>;
}

/** Only `providers` is required. With no `approve`, whatever the policy asks about is denied. */
export interface OrchestratorOptions {
  /** The first is used when no model is named. */
  providers: readonly Provider[];
  tools?: readonly Tool[] | undefined;
  /** Named lists of tools, such as one per role. A set's name works wherever a tool's does. */
  toolSets?: Record<string, readonly string[]> | undefined;
  /** In memory by default. `close()` closes it. */
  store?: Store | undefined;
  /** Keeps snapshots of each conversation's folder, for `changes`, `undo` and `isolate`. */
  files?: Files | undefined;
  policy?: readonly PolicyRule[] | undefined;
  /** Has the operating system hold agents and the terminal tool to the policy. An agent that it cannot hold is refused. */
  sandbox?: Sandbox | undefined;
  /** Confines the turns that are sent with `auto`, and no others. Without it they are refused. */
  autoSandbox?: Sandbox | undefined;
  /** Who decides when the policy says ask. With nobody, or a hook that throws, the call is denied. */
  approve?: "inbox" | Hook<ApprovalRequest, Answer> | undefined;
  /** Who answers questions, with one list of answers each. The inbox if `approve` is; otherwise nobody. */
  ask?: "inbox" | Hook<QuestionRequest, string[][] | undefined> | undefined;
  /** After this a request is denied. By default 10 minutes for a hook, and never for the inbox. */
  approvalTimeoutMs?: number | undefined;
  /** Agents that may run although they cannot enforce one of the policy's deny or ask rules. */
  allowUnenforced?: readonly string[] | undefined;
  instructions?: string | undefined;
  /** Model calls per turn. By default 50 for a model, and no limit for an agent. */
  maxSteps?: number | undefined;
  /** Further tries of a model call that failed for a passing reason before any output. Default 2. */
  maxRetries?: number | undefined;
  /** The model that summarizes a history that has grown too long. By default the turn's own; an agent drops the oldest. */
  summarizer?: string | undefined;
  /** Agent sessions stay warm between turns: by default 16 at most, each for 5 idle minutes. */
  sessions?: { max?: number | undefined; idleTimeoutMs?: number | undefined } | undefined;
  plugins?: readonly Plugin[] | undefined;
  scheduler?: Scheduler | undefined;
}

/** Whether a conversation works in a folder of its own. `setup` is a command to run there first, through the gate. */
export type Isolate = boolean | { setup?: string | undefined };

/** A `cwd` or `owner` other than the stored one is a `conflict`. */
export interface ConversationOptions {
  /** Up to 256 characters. Left out, a new one is made. */
  id?: string | undefined;
  /** For this handle's first turn. From then on, the last one used sticks. */
  model?: ModelReference | undefined;
  /** Where agents and tools work. Default: the process's, when the conversation is first stored. */
  cwd?: string | undefined;
  owner?: string | undefined;
  /** Works in a folder of its own, which starts as `cwd` is now. It needs `files`. */
  isolate?: Isolate | undefined;
  /** Over all its turns. It is stored with this handle's next message, and holds until another replaces it. */
  budget?: Optional<Budget> | undefined;
  /** Stored when the conversation first is. */
  metadata?: JsonObject | undefined;
}

/** These hold for one turn, except `model`, which sticks. */
export interface SendOptions<Output extends Schema = Schema> {
  /** Sticks for later turns. */
  model?: ModelReference | undefined;
  /** Cancels the turn. */
  signal?: AbortSignal | undefined;
  /** The answer must be JSON that passes this schema. One that does not is sent back once for repair. */
  output?: Output | undefined;
  /** Added to the orchestrator's, for this turn. */
  instructions?: string | undefined;
  /** Offers only these: names, sets, prefixes such as `fs_*`, or tools for this turn alone. */
  tools?: readonly (string | Tool)[] | undefined;
  maxSteps?: number | undefined;
  /** The turn fails as `over-budget` once it has used more. `continue()` goes on with what is left, unless it gives a new one. */
  budget?: Optional<Budget> | undefined;
  /** Names of tools. The turn completes once a call of one has succeeded, with no further model call. */
  stopOn?: readonly string[] | undefined;
  /** The turn may read and run `readOnlyCommands`. Its writes and other commands are denied, whatever the policy allows. */
  readOnly?: boolean | undefined;
  /** The turn runs in `autoSandbox`. Commands, and writes in its folder, that no rule speaks of are allowed. */
  auto?: boolean | undefined;
  settings?: Optional<Settings> | undefined;
  /** `vendorOptions` for this turn, by provider id, so that a fallback gets none of another's. The log keeps them. */
  providerOptions?: Record<string, JsonObject> | undefined;
  /** Runs your command after the answer. With `rounds` above 1, a failure goes back to the provider to mend. */
  check?: { command: string; rounds?: number | undefined } | undefined;
  /** The turn waits in the store until then, and holds up no other message. A time that has passed is now. */
  at?: Date | undefined;
  /** When every provider in the list is spent and one says when it resets, the turn waits until then and goes on. */
  waitForQuota?: boolean | undefined;
  /** Expands a leading `/command` and each `@path`. Files are read, and a command's shell lines run, through the gate. */
  expand?: boolean | undefined;
  /** Who is acting, for the audit trail and limits. */
  actor?: string | undefined;
  /** JSON for tools, policy, plugins and an `apiKey` function. It is stored while the turn can be continued, but never in an event. */
  context?: JsonObject | undefined;
  /** The same key and input give the same turn, however often it is sent. With other input or options it is a `conflict`. */
  key?: string | undefined;
}
