/** What an adapter implements. Adapters throw coded errors; core numbers events, closes what is open and ends turns. */

import type { TurnwiseError } from "./errors.ts";
import type { CompletionReason, EventBody, FinishReason } from "./events.ts";
import type { TurnResult } from "./result.ts";
import type { Launcher } from "./sandbox.ts";
import type { Intent, Tool, ToolSchema } from "./tool.ts";
import type {
  Action,
  Activity,
  CommandInfo,
  ContextUse,
  Effect,
  JsonObject,
  MediaPart,
  Notice,
  Part,
  Question,
  Settings,
  Usage,
  VendorData,
} from "./values.ts";

export { GrowingText } from "./growing-text.ts";

/** A call in the history. `input` is what the model wrote, which need not have been valid. */
export interface ToolCall {
  /** Ours: nine letters or digits, which every vendor accepts. Imported logs may hold other forms. */
  id: string;
  name: string;
  input: unknown;
}

/**
 * Neutral history. Each call is followed by exactly one `tool` message, in the calls' order. Two messages of one
 * role may be adjacent. A message never changes, so its wire form may be cached in a `WeakMap`.
 */
export type Message =
  | { role: "user"; parts: Part[] }
  | { role: "assistant"; text: string; calls: ToolCall[]; reasoning?: string; vendor?: VendorData }
  | { role: "tool"; callId: string; name: string; text: string; isError: boolean; attachments?: MediaPart[] };

/** Whether a turn could start now. A provider that is missing or signed out reports that here, and does not throw. */
export interface ProviderStatus {
  available: boolean;
  installed?: boolean;
  version?: string;
  /** Absent when the provider cannot say. */
  signedIn?: boolean;
  /** Why it is unavailable and how to enable it, or a warning about one that is available. */
  detail?: string;
  /** Where its program was looked for, if it was not found. */
  searched?: string[];
  /** The windows of its subscription, as it last reported them in this process. Absent until it has. */
  limits?: UsageLimit[];
}

/** One window of a subscription. What the agent did not say is absent. Times are milliseconds since 1970. */
export interface UsageLimit {
  windowMs?: number;
  usedPercent?: number;
  resetsAt?: number;
  reportedAt: number;
}

/** One model of a provider. `efforts` are the values of `settings.effort` that it takes. */
export interface ModelInfo {
  /** The part of a reference after the first slash. */
  id: string;
  name?: string;
  isDefault?: boolean;
  contextTokens?: number;
  efforts?: string[];
}

/** A program that a provider started only to answer `status()` or `models()`. */
export interface Probe {
  /** Resolves to `timeout` if it was ended as hung. It never rejects. */
  exited: Promise<TurnwiseError>;
  /** Watches it for a moment. `false` at the first sign that it works, or that it waits for something that may come. */
  stalls(): Promise<boolean>;
  endAsHung(): Promise<void>;
}

/** What a list gives to `status()` and `models()`. Add it to a program's options, and the list can see that it stalls. */
export interface Asking {
  onProbe?: ((probe: Probe) => void) | undefined;
}

interface ProviderBase {
  id: string;
  /** For people. */
  name?: string;
  status(asking?: Asking): Promise<ProviderStatus>;
  models(asking?: Asking): Promise<ModelInfo[]>;
  /**
   * The model's window, if known. Asked before each turn, so cache what needs a request. An agent is also told about
   * how much history it is to be given, so that it can skip a costly look-up.
   */
  contextTokens?(model: string | undefined, historyTokens?: number): Promise<number | undefined>;
  /**
   * Asked under a limit in dollars. An `unpriced` model is refused, and a `free` one needs no `costUsd`. With no answer,
   * the turn stops at the first call that has tokens and no cost.
   */
  pricing?(model: string | undefined): Promise<"priced" | "free" | "unpriced" | undefined>;
  /** Its keys and tokens. Core takes them out of what tools and agents report, so that no event holds one. */
  secrets?(): readonly string[];
  /** Ends every process, socket and timer that the provider holds. */
  close?(): Promise<void>;
}

/** What goes in the orchestrator's `providers`. Narrow it by `kind`. */
export type Provider = ModelProvider | AgentProvider;

/** A stateless model: it does one step, and core runs the tool loop. */
export interface ModelProvider extends ProviderBase {
  kind: "model";
  /** Core leaves out, with a notice, the media that is not declared here. Without `output` it asks for JSON in words. */
  capabilities: { tools: boolean; images: boolean; files: boolean; output: boolean };
  /** Makes one request, without retries. It must throw if the stream ends early. */
  step(request: ModelRequest, emit: (event: ModelEvent) => void): Promise<StepResult>;
  /** The tools that the vendor itself would run in a step with these options. The gate cannot decide on their calls. */
  vendorTools?(vendorOptions?: JsonObject): VendorTool[];

  embed?(request: {
    model?: string;
    texts: string[];
    signal?: AbortSignal;
  }): Promise<{ vectors: number[][]; usage?: Usage }>;
}

/** A tool that runs on the vendor's side. Its `effect` is `network` if it reaches other hosts. */
export interface VendorTool {
  name: string;
  effect: "network" | "tool";
}

/** All that one step needs: a model keeps nothing from the step before. */
export interface ModelRequest {
  /** Absent when the reference named only the provider. */
  model?: string;
  instructions?: string;
  /** Core's own list, which grows after the step: copy it to keep it. */
  messages: readonly Message[];
  tools: readonly ToolSchema[];
  settings: Settings;
  /** A JSON Schema for the answer. */
  output?: JsonObject;
  /** This provider's entry in the turn's `providerOptions`. */
  vendorOptions?: JsonObject;
  /** Set for calls made beside a turn, such as a summary, which are offered none of the vendor's own tools. */
  withoutVendorTools?: boolean;
  /** The host's JSON for this turn. */
  context?: JsonObject;
  signal: AbortSignal;
}

/** Whether the model is told that it must call a tool. */
export function forcesCall({ toolChoice }: Settings): boolean {
  return toolChoice === "required" || typeof toolChoice === "object";
}

/** What a step streams. The text of its answer comes only from these, not from `StepResult`. */
export type ModelEvent =
  | { type: "content.delta" | "reasoning.delta"; text: string }
  /** The text so far was commentary. It stays as an item of its own, and the answer begins anew. */
  | { type: "content.break" }
  /** A piece of arguments. `index` is the call's place in the step's `calls`. */
  | { type: "call.delta"; index: number; name: string; text: string }
  /** A call that the vendor runs itself, under the vendor's id. It is merged into what is known of that call. */
  | {
      type: "activity.upsert";
      activity: Pick<Activity, "id"> &
        Partial<Pick<Activity, "kind" | "name" | "status" | "input" | "output" | "title">>;
    }
  /** A file that the model made, with its `data`. */
  | { type: "file"; file: MediaPart }
  /** What the step has used, sent just before it throws. A step that ends well gives this in its result. */
  | { type: "usage.discarded"; usage: Usage }
  /** A page or document that the answer cites. */
  | { type: "source"; title: string; location?: string }
  | ({ type: "notice" } & Notice);

/** What a step ends with. Core gives the calls their ids, and runs them. */
export interface StepResult {
  /** Default `done`. Whether the loop goes on depends on `calls`; after `length` or `refusal`, none of them runs. */
  reason?: FinishReason;
  /** Give `input` parsed, or `arguments` as JSON text for core to parse. */
  calls?: { name: string; input?: unknown; arguments?: string }[];
  usage?: Usage;
  /** Replaces the streamed text, when its start turned out to be reasoning. */
  revised?: { reasoning: string; text: string };
  /** Comes back on the assistant message, as `vendor.data`, tagged with this provider and the requested model. */
  vendor?: unknown;
}

/** `enforced`: the gate decides first. `observed`: it is only reported. `none`: it may happen unseen. */
export type Coverage = Record<Effect, { level: "enforced" | "observed" | "none"; gaps?: string[] }>;

/** An agent owns its loop and its session. */
export interface AgentProvider extends ProviderBase {
  kind: "agent";
  capabilities: {
    /** Whether `open` takes `history`. If not, core puts a delimited transcript in the prompt. */
    seed: boolean;
    /** Whether `open` takes `resume`. */
    resume: boolean;
    /** Whether sessions have `append`. If not, an agent that missed messages is seeded anew. */
    append: boolean;
    /** Whether sessions have `steer`. If not, a steering message is prompted when the agent stops. */
    steer: boolean;
    /** Whether it takes the host's tools. */
    tools: boolean;
    images: boolean;
    files: boolean;
    modes?: string[];
    /** Whether it puts each result of its own tools through `host.screen` before its model reads it. */
    screen?: boolean;
    /** Set when its own way to fetch pages is switched off. Core then adds `web_fetch` to its host tools. */
    needsFetch?: boolean;
    /** The same for its own search of files' content, and `fs_search`. */
    needsSearch?: boolean;
    /** Whether it starts every program through the `launcher` that `open` is given. If not, a sandbox refuses it. */
    sandbox?: boolean;
    /** Set when it reports usage only as a prompt ends. It cannot be held to `maxSteps`, or to a budget of tokens or dollars. */
    hidesSteps?: boolean;
    /**
     * Set when it reports a model call only after the `actions` that the call asked for, or after the `approvals` of
     * those that it streamed. Core estimates a call that a crash leaves unreported.
     */
    reportsAfter?: "actions" | "approvals";
  };
  coverage: Coverage;
  /** The price of what it reported. `models` has the name that it gave, and then the one that it was asked for. */
  costOf?(usage: Usage, models: string[]): Promise<number | undefined>;
  /** A team's members, which `app.models.chat()` can talk to by name. */
  roles?: Record<string, { model: string | string[]; instructions?: string }>;
  /** The commands that it has announced for this folder. `prompt` asks it to carry one out, with `$ARGUMENTS`. */
  commands?(cwd: string): (Omit<CommandInfo, "source"> & { prompt: string })[];
  /** Throws `session-lost` when `resume` cannot be honoured; core then seeds a new session. */
  open(options: OpenOptions, host: AgentHost): Promise<AgentSession>;
  /**
   * Erases a closed session that `open` made, with every copy of its text. Resolves to the files that may still
   * hold some. A session that is already gone is fine.
   */
  erase?(session: { sessionId: string; cwd: string; state?: unknown }): Promise<string[]>;
  /** The agent's own history, newest first. Neither method may change its files. */
  sessions?: {
    list(options?: { cwd?: string; limit?: number }): Promise<SessionInfo[]>;
    load(sessionId: string): Promise<StoredSession>;
    /** The program and arguments that open the session in its terminal. */
    resumeArgs?(sessionId: string): string[];
  };
}

/** One of an agent's own sessions, as it was read. */
export interface StoredSession {
  info: SessionInfo;
  /** All that its files still hold, with what the agent has since summarized. */
  messages: Message[];
  /** The agent's last summary, and how many of the first messages it replaces. */
  summary?: { text: string; replaces: number };
}

/** A session in the agent's own history, which may have been made in its terminal. */
export interface SessionInfo {
  id: string;
  title?: string;
  cwd?: string;
  /** Milliseconds since 1970. */
  updatedAt?: number;
}

/** Holds for the session's life. When the tools change, core opens a new one. */
export interface OpenOptions {
  cwd: string;
  /** `state` is what the session last reported. Its tools are the same as then; its instructions may differ. */
  resume?: { sessionId: string; state?: unknown };
  /** What a new session starts with. Empty on resume. */
  history: readonly Message[];
  instructions?: string;
  tools: readonly ToolSchema[];
  model?: string;
  /** Set when the host has a sandbox. The session's programs must start through it, and serve no other session. */
  launcher?: Launcher;
  /** Aborts the opening only. */
  signal: AbortSignal;
}

/** Holds for this prompt only. */
export interface PromptOptions {
  input: Part[];
  /** Set for `continue()`, when `input` only asks the agent to go on. */
  continues?: boolean;
  /** Set when `input` only asks the agent to mend an answer that missed its schema. */
  repairs?: boolean;
  /** A JSON Schema for the answer, for an agent that can enforce one. `input` asks for it in words too. */
  output?: JsonObject;
  model?: string;
  settings: Settings;
}

/** One conversation's place in an agent. Core keeps it warm between turns, and never prompts it twice at once. */
export interface AgentSession {
  readonly id: string;
  /** JSON that core stores after each prompt and hands back on resume, such as a usage baseline. */
  readonly state?: unknown;
  /** What the agent has said of its context, read after each prompt. By default, `tokens` is that of its last step. */
  readonly context?: Partial<ContextUse> | undefined;
  /** Set once its process has gone. Core then opens it again for the next turn. */
  readonly closed?: boolean;
  /** Resolves when the agent has stopped, also after `cancel`. Rejects when it failed. */
  prompt(options: PromptOptions): Promise<{ reason?: CompletionReason }>;
  /** Like `prompt`, for the turn that the agent began by itself and announced with `host.wake()`. */
  follow?(): Promise<{ reason?: CompletionReason }>;
  /** Adds to the running prompt. Resolves `false` if that came too late, and core then prompts with it. */
  steer?(input: Part[]): Promise<boolean>;
  /** Adds messages to the session's history without calling its model. */
  append?(messages: readonly Message[]): Promise<void>;
  /** Stops the running prompt and the commands that it started. */
  cancel(): Promise<void>;
  close(): Promise<void>;
}

/** Ids of items and activities are the adapter's own, unique within a prompt. Core maps them to ids of ours. */
export type AgentEvent =
  | { type: "content.delta" | "reasoning.delta"; itemId: string; text: string }
  /** `text` replaces what was streamed. Core completes the items that an adapter leaves open. */
  | { type: "item.completed"; itemId: string; kind: "content" | "reasoning"; text?: string }
  | { type: "item.discarded"; itemId: string }
  /** Merged into what is known. An activity that has ended, or was denied, no longer changes. */
  | { type: "activity.upsert"; activity: Pick<Activity, "id"> & Partial<Omit<Activity, "verdict">> }
  | EventBody<"activity.delta" | "plan.updated" | "artifact.created" | "notice">
  /** A sub-agent's event, under the activity that stands for it. */
  | { type: "activity.event"; activityId: string; event: AgentEvent }
  /** One model call, as soon as it ends: limits are checked here. An `aside` one, such as a summary, is no step. */
  | {
      type: "step.completed";
      usage?: Usage;
      model?: string;
      aside?: boolean;
      /** Set if it can be reported only once the actions that it called have ended. */
      afterCalls?: boolean;
      /** How many actions it will ask for, if they are not yet emitted. At `maxSteps`, core waits for that many. */
      calls?: number;
    }
  /** The agent's own count of all calls since the last such event. Core logs how it differs from the steps. */
  | { type: "usage.reported"; totals: { usage: Usage; model?: string }[] };

/** One of the agent's own actions, put to the gate. */
export interface AuthorizeRequest {
  /** The activity, which need not have been emitted yet. */
  id: string;
  /** For a sub-agent's action: the ids of the activities that it is nested in, outermost first. */
  parents?: string[];
  kind: Activity["kind"];
  name: string;
  input: unknown;
  intent: Intent;
  /** Asks even about what would run by default. A rule or a remembered grant still decides first. */
  needsApproval?: boolean;
  /** Give this if the agent accepts changed input: it says what that input would do, or throws if it is invalid. */
  describe?(input: unknown): Intent;
  /** Abort it when the agent withdraws its request. */
  signal?: AbortSignal;
}

/** A model or agent run on an agent's behalf, under the same policy. */
export interface SpawnOptions {
  model: string | string[];
  /** Left out, the run is the agent's own voice: it goes on with the conversation and its text is the answer. */
  worker?: {
    name: string;
    input: Part[];
    /** The call to nest it under, as a tool got it in `callId`. Left out, the worker gets an activity of its own. */
    callId?: string;
    /** Whether it sees the conversation so far, before `input`. */
    history?: boolean;
  };
  instructions?: string;
  /** Names of the turn's tools or tool sets, and extra tools. Default: the turn's. */
  tools?: (string | Tool)[];
  /** Denies its writes and commands, whatever the policy says. */
  readOnly?: boolean;
  /** A worker that reaches it gets one more step, without tools, to say what it has. */
  maxSteps?: number;
  /** For a model, when `maxSteps` is left out. */
  defaultMaxSteps?: number;
  output?: JsonObject;
  /** Says what is wrong with an output that passed its schema, if anything. Either fault gets the one repair. */
  checkOutput?(output: unknown): string | undefined;
  /** Called before each of its model calls and prompts, with the whole turn's usage. Throw to stop it. */
  beforeStep?(usage: Usage): void;
  /** Set if `beforeStep` has a limit in dollars. A model with no known price is then refused. */
  limitsCost?: boolean;
  signal?: AbortSignal;
}

/** None of these rejects. They work during `open` and during a prompt. At other times, and after a cancel, the gate denies. */
export interface AgentHost {
  emit(event: AgentEvent): void;
  /** Records the activity as `running` or `denied`. `input` is present if the approver changed it. */
  authorize(request: AuthorizeRequest): Promise<{ decision: "allow" | "deny"; reason?: string; input?: unknown }>;
  /** What the policy says of an action, such as reading a file that a search found. Nobody is asked, and nothing is logged. */
  consult(action: Action): Promise<"allow" | "ask" | "deny">;
  /**
   * Gives the result of one of the agent's own tools as its model may read it: without keys, and as plugins rewrote
   * it. If a plugin refuses it, the text says so and the turn fails.
   */
  screen(result: { text: string; attachments?: MediaPart[] }): Promise<{ text: string; attachments?: MediaPart[] }>;
  /** Resolves to one list of answers per question, or `undefined` if nobody answered. */
  ask(questions: Question[], options?: { signal?: AbortSignal }): Promise<string[][] | undefined>;
  /** Validates, gates, runs and records a host tool. Emit no activity of your own for the call. */
  callTool(call: {
    name: string;
    input: unknown;
    parents?: string[];
    signal?: AbortSignal;
  }): Promise<{ text: string; isError: boolean; attachments?: MediaPart[] }>;
  spawn(options: SpawnOptions): Promise<TurnResult>;
  /** The agent began a turn by itself. Hold its messages back until core calls `follow`, or `prompt`. */
  wake(): void;
}

/** The coverage of a provider that acts only through the gate, as a model or a team does. */
export const FULL_COVERAGE: Coverage = {
  read: { level: "enforced" },
  write: { level: "enforced" },
  command: { level: "enforced" },
  network: { level: "enforced" },
  tool: { level: "enforced" },
};

/** The user message that stands in the history for a call of `continue()`. */
export const CONTINUE: Part[] = [
  { type: "text", text: "Continue from where you stopped. Do not repeat what is already done." },
];
