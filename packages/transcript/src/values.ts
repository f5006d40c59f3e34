/** The values that events carry. All are plain JSON; a field that is unknown is absent. */

/** A known set of names that later versions may extend. */
export type Open<Known extends string> = Known | (string & {});

/** A whole number, 0 or more. */
export type Count = number;

/** Its values must survive `JSON.stringify`, which the type does not check. */
export type JsonObject = Record<string, unknown>;

export interface TextPart {
  type: "text";
  text: string;
}

/** Holds its bytes in `data`, or once stored, a large one holds `blob`. Providers always get `data`. */
export interface MediaPart {
  type: "image" | "file";
  mediaType: string;
  name?: string;
  /** Base64. */
  data?: string;
  /** The key for `chat.blob()`. */
  blob?: string;
  /** Set by a plugin's `content` hook if it puts this file in a section. Providers then get only its name. */
  quoted?: true;
}

/** A piece of a message. Its parts keep their order. */
export type Part = TextPart | MediaPart;

/** Every figure has one meaning on every provider. Unknown is absent, never 0. */
export interface Usage {
  /** Includes cache reads and cache writes. */
  inputTokens?: number;
  /** Includes reasoning. */
  outputTokens?: number;
  cacheReadTokens?: number;
  cacheWriteTokens?: number;
  reasoningTokens?: number;
  costUsd?: number;
}

/** Preferences for a turn. A provider that cannot follow one says so in a notice. */
export interface Settings {
  effort?: Open<"none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max">;
  /** An agent's mode, such as `plan`. */
  mode?: string;
  temperature?: number;
  maxOutputTokens?: number;
  /** `required` and a named tool apply to the turn's first step, so that the turn can end. */
  toolChoice?: "auto" | "none" | "required" | { name: string };
}

/** What a policy rule is about. `tool` is a call that declares none of the others. */
export type Effect = "read" | "write" | "command" | "network" | "tool";

/** One thing that a call would do. `target` is the path, command line or host; `tool` has none. */
export interface Action {
  effect: Effect;
  target?: string;
  /** The folder that a command starts in, if that is not the conversation's `cwd`. */
  cwd?: string;
  /** The host has a private, loopback or link-local address. Only a rule that names the host allows it unasked. */
  private?: true;
}

/** The change to one file. A long patch may be cut, so it is for showing, not for applying. */
export interface Diff {
  path: string;
  /** A unified diff. */
  patch: string;
}

/** What the gate decided about a call. */
export interface Verdict {
  decision: "allow" | "deny";
  by: Open<"rule" | "grant" | "default" | "user" | "hook" | "timeout" | "no-approver" | "withdrawn">;
  /** The rule that decided, or that made the gate ask. */
  rule?: string;
  /** Who answered. */
  actor?: string;
  reason?: string;
  /** Set when the approval was asked for by the same call before a restart, in another activity. */
  requestId?: string;
}

/** A `deferred` call has ended without running. Once its approval is decided, it appears again in a later turn. */
export type ActivityStatus =
  | "pending"
  | "waiting"
  | "running"
  | "background"
  | "completed"
  | "failed"
  | "denied"
  | "cancelled"
  | "interrupted"
  | "deferred";

/** A tool call, command, edit, search or sub-agent. */
export interface Activity {
  id: string;
  kind: Open<"tool" | "command" | "edit" | "read" | "search" | "fetch" | "agent" | "client">;
  /** The tool's name as its model knows it. */
  name: string;
  status: ActivityStatus;
  /** Absent while the arguments stream. */
  input?: unknown;
  /** The result as the model reads it: text, or a tool's JSON value. */
  output?: unknown;
  /** One line for people: the command line, path or query. */
  title?: string;
  exitCode?: number;
  diffs?: Diff[];
  /** Images and files in the result. */
  attachments?: MediaPart[];
  /** Absent if the call was invalid, or an agent ran it without passing the gate. */
  verdict?: Verdict;
  /** It ran, and a plugin refused its result. `output` says so in the result's place. */
  withheld?: true;
  /** A model's vendor ran it, such as its web search. It passed no gate, and other providers are not told of it. */
  byVendor?: true;
  /** From the start of `running` to the end. */
  durationMs?: number;
}

/** An answer may be free text even where there are `options`. */
export interface Question {
  text: string;
  options?: { label: string; description?: string }[];
  /** Whether several options may be chosen. */
  multiple?: boolean;
  /** When a form is asked again: the last answer to this question, to start from. */
  lastAnswer?: string[];
  /** Why that answer did not fit. */
  problem?: string;
}

interface RequestBase {
  id: string;
  conversationId: string;
  turnId: string;
  activityId?: string;
  /** The sub-agent or worker that asks, if it is not the turn's own provider. */
  agent?: string;
  /** When it is denied for want of an answer, in milliseconds since 1970. */
  expiresAt?: number;
  /** Set when it went to the host's hook and not to the inbox. A gateway then lets no client answer it, by default. */
  byHook?: true;
}

/** A call that waits for a decision. `actions` is what the policy judged, and `rule` the one that made it ask. */
export interface ApprovalRequest extends RequestBase {
  kind: "approval";
  tool: string;
  input: unknown;
  actions: Action[];
  title?: string;
  diffs?: Diff[];
  /** Whether an answer may replace `input`. */
  editable: boolean;
  rule?: string;
  /** Patterns that an answer could remember, such as `npm test *`. The narrowest comes first. */
  suggestions?: string[];
  /** No turn waits for it. Its decision starts a new one. */
  deferred?: true;
}

/** To reply, allow it with `answers`. A denial tells the model that nobody answered. */
export interface QuestionRequest extends RequestBase {
  kind: "question";
  questions: Question[];
}

/** The call of a client tool, which waits for a page to run it. Reply with a `ResultAnswer`. */
export interface ResultRequest extends RequestBase {
  kind: "result";
  tool: string;
  input: unknown;
  /** A JSON Schema that the output must pass. */
  outputSchema?: JsonObject;
  /** The page that has taken it on. */
  claimedBy?: string;
}

/** What waits for a person, or a page, to answer. Narrow it by `kind`. */
export type OpenRequest = ApprovalRequest | QuestionRequest | ResultRequest;

/** How a client tool's call went. The log keeps it as an `Answer`: an allow with `output`, or a denial with `reason`. */
export type ResultAnswer = ({ output: unknown } | { error: string }) & { actor?: string | undefined };

/** The reply to an approval or a question. Only the first one counts. */
export interface Answer {
  decision: "allow" | "deny";
  /** On a denial, the model reads this. */
  reason?: string;
  /** Replaces the call's input, which is then validated and decided again. */
  input?: unknown;
  /** Allows the same actions, or with `match` all that a pattern covers, for the rest of this conversation. */
  remember?: boolean | { match: string };
  /** For questions: one list of labels or free text per question. */
  answers?: string[][];
  /** For a client tool: its result. */
  output?: unknown;
  /** Who answered, for the audit trail. */
  actor?: string;
}

/** Something that an answer with `remember` allows for the rest of a conversation. */
export interface Grant {
  /** What `chat.revoke()` takes. */
  id: string;
  effect: Effect;
  /** The command line, path, host or tool. With `pattern`, it is read as a rule's `match` is. */
  match: string;
  pattern: boolean;
}

/** One line of a plan. It has no id, since each `plan.updated` holds the whole plan. */
export interface PlanEntry {
  text: string;
  status: "pending" | "running" | "completed" | "failed";
}

/** A file that a call wrote. The log holds its path and not its bytes, so it may have changed since. */
export interface Artifact {
  path: string;
  mediaType?: string;
  bytes?: Count;
}

/** Something that did not stop the turn, such as a retry. Compare `code`; `message` is for people. */
export interface Notice {
  code: string;
  message: string;
  level?: "info" | "warning";
}

/** A piece that prompt assembly added. */
export interface Section {
  name: string;
  text: string;
  /** `instructions` is for what seldom changes, so that prompt caches hit. `turn` travels with this turn's input. */
  placement: "instructions" | "turn";
  /** What the text quotes, for citations. `key` is its plugin's own name for a source, to find it again by. */
  sources?: { id: string; title: string; location?: string; key?: string }[];
}

/** A page or document that an answer cites, from a vendor's own tool. `location` is its URL or file name. */
export interface Source {
  title: string;
  location?: string;
}

/** Data that only its origin may be sent again, such as signed reasoning. */
export interface VendorData {
  provider: string;
  model?: string;
  data: unknown;
}

/** How the last run of a turn's `check` ended. */
export interface CheckResult {
  exitCode: number;
  output: string;
}

/** The most that a turn or a conversation may use. A figure that is left out has no limit. */
export interface Budget {
  costUsd?: number;
  /** Input and output together. */
  tokens?: number;
  /** Time at work. Waiting for a person is not counted. */
  ms?: number;
}

/** The options of `send` that the log keeps. `context` is not among them, as it may hold secrets. */
export interface TurnOptions {
  /** The references to try, in order. Absent means the conversation's last. */
  model?: string[];
  instructions?: string;
  /** Names of tools and tool sets. Absent means all. */
  tools?: string[];
  maxSteps?: Count;
  budget?: Budget;
  /** Turns with one `id` share their `budget`: a turn and its continuations, or the attempts of a `compare()`. */
  account?: { id: string; conversationIds?: string[] };
  /** Names of tools. The turn completes once one of them has run. */
  stopOn?: string[];
  readOnly?: boolean;
  auto?: boolean;
  settings?: Settings;
  /** Fields of the vendors' own, by provider id. */
  providerOptions?: Record<string, JsonObject>;
  /** A JSON Schema for the answer. */
  output?: JsonObject;
  check?: { command: string; rounds?: Count };
  /** It does not start before this time, in milliseconds since 1970. */
  at?: number;
  waitForQuota?: boolean;
  /** Whether a leading `/command` and each `@path` are expanded when the turn starts. */
  expand?: boolean;
  actor?: string;
  key?: string;
  /** What it was given that the log cannot hold: a `context`, tool objects, a schema's refinements. It never runs without them. */
  needs?: ("context" | "tools" | "output")[];
  /** Set for `app.tools.execute()`: the turn is this one call, with no model. */
  call?: { name: string; input: unknown };
}

/** How full the model's context is. `tokens` is the provider's count where it gives one, and otherwise our estimate. */
export interface ContextUse {
  tokens: number;
  /** The most that it holds, if known. */
  window?: number;
}

/** What a message that is sent with `expand` may start with, after a slash. */
export interface CommandInfo {
  name: string;
  description: string;
  /** What to type after the name. */
  hint?: string;
  /** The agent whose folder it is from, `skills`, or a plugin's name. */
  source: string;
}
