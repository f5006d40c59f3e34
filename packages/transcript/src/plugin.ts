import type { FinishReason, TurnwiseEvent } from "./events.ts";
import type { Message } from "./provider.ts";
import type { TurnResult } from "./result.ts";
import type { Store } from "./store.ts";
import type { CallContext, Tool } from "./tool.ts";
import type { Activity, CommandInfo, JsonObject, Notice, Part, Section, Settings, Usage } from "./values.ts";

export type { CallContext, Intent, Tool, ToolContext, ToolResult, ToolSchema, Validation } from "./tool.ts";

type Awaitable<Value> = Value | Promise<Value>;

/**
 * Where content comes from. `instructions` are those of one `send`, `history` is a message that is being imported,
 * `answer` is a person's reply to a question or reason for a denial, and `tool-result` includes a call's title and diffs.
 */
export type ContentSource = "input" | "steering" | "instructions" | "history" | "answer" | "tool-result";

/** The turn that a hook is called for. */
export interface TurnInfo extends CallContext {
  /** The conversation's. */
  metadata: JsonObject;
  /** Media always has `data`. */
  input: Part[];
  /** The references that the turn will try. Empty in `content` for input, unless `send` named some. */
  model: string[];
  maxSteps: number;
  signal: AbortSignal;
  /** Adds a notice to the log. */
  notice(notice: Notice): void;
  /** Whether the policy denies reading this file. Ask before you put a file in the prompt. */
  isReadDenied(path: string): Promise<boolean>;
}

/** Whom a turn counts against. */
export interface Subjects {
  user?: string;
  organization?: string;
}

/** Gives the user and organization that a turn counts against. */
export type Identify = (sender: { owner?: string; actor?: string; metadata: JsonObject }) => Subjects;

/** The step that is about to be taken. */
export interface Step {
  /** From 0. */
  number: number;
  /** The calls of the step before, with their results. */
  activities: Activity[];
  /** The turn's so far. */
  usage: Usage;
}

/** What `prepareStep` changes, for that step alone. */
export interface StepChanges {
  /** A model in place of the turn's. On an agent, only another of that agent's models. */
  model?: string | undefined;
  /** Offers only these of the turn's tools: names, sets or prefixes. */
  tools?: readonly string[] | undefined;
  /** Laid over the turn's. */
  settings?: Settings | undefined;
  /** Added to the turn's. */
  instructions?: string | undefined;
  /** Completes the turn without this step. */
  stop?: boolean | undefined;
}

/**
 * A command that a plugin offers: a Markdown file in Claude Code's syntax, or a tool whose result is the message. The
 * tool is called through the gate with `{ arguments }`, which is all that was typed after the name.
 */
export type PluginCommand = { name: string; path: string } | (Omit<CommandInfo, "source"> & { tool: Tool });

/** What a plugin may use of its orchestrator. */
export interface PluginHost {
  store: Pick<
    Store,
    "create" | "get" | "list" | "read" | "scan" | "trackArrivals" | "update" | "acquire" | "renew" | "release"
  >;
  /** Tells the orchestrator's `error` listeners of a failure that belongs to no turn. */
  report(error: unknown): void;
  /** The list of each plugin whose `allowedModels` limits this turn. A model must be on all of them. */
  allowedModels(turn: TurnInfo): string[][];
  /**
   * Takes the lines that hold these sources' ids out of a conversation's sections, and erases the summaries and agents'
   * sessions that may hold them. It does not wait for a running turn: a model's has it done before its next step, and
   * an agent's when it ends.
   */
  eraseSources(conversationId: string, sourceIds: string[]): Promise<void>;
  models: {
    /** One stateless call. With `turn`, `beforeStep` hooks apply and the usage is logged against that turn. */
    chat(
      model: string | string[],
      messages: string | readonly Message[],
      options?: {
        instructions?: string;
        output?: JsonObject;
        settings?: Settings;
        signal?: AbortSignal;
        turn?: TurnInfo;
      },
    ): Promise<{ text: string; reason: FinishReason; usage: Usage; output?: unknown }>;
    embed(
      model: string,
      texts: string[],
      options?: { signal?: AbortSignal; turn?: TurnInfo },
    ): Promise<{ vectors: number[][]; usage?: Usage }>;
  };
}

/**
 * Hooks run in the order of `plugins`. One that throws fails the turn, with its code if it threw a
 * `TurnwiseError`; `event` and `afterTurn` are off the turn's path, and their failure is a notice.
 */
export interface Plugin {
  name: string;
  /** The files and folders where it keeps data. Reading or writing them asks, as for the store's. */
  dataPaths?: readonly string[];
  /** Its keys and tokens. Core takes them out of what tools and agents report, so that no event holds one. */
  secrets?(): readonly string[];
  /** Set it if `content` must see every tool result. A turn on an agent that cannot show its own results then fails. */
  mustScreenResults?: boolean;
  /** Called once, by the orchestrator's constructor. */
  setup?(host: PluginHost): void;
  /** Called before a new turn's input is stored, and before `content`. Throw to refuse the turn. */
  admit?(turn: TurnInfo): Awaitable<void>;
  /**
   * Rewrites content before it is stored or sent, or rejects it by throwing. A tool result comes as a text part
   * and its attachments. While any plugin has this hook, tools' streamed output is not stored.
   */
  content?(parts: Part[], source: ContentSource, turn: TurnInfo): Awaitable<Part[] | undefined>;
  /** Chooses the model for this turn only. The first plugin to answer wins. */
  route?(turn: TurnInfo): Awaitable<{ model: string | string[]; reason: string } | undefined>;
  /** Gets the sections so far, and returns them with its own added, or some cut. Called once per turn. */
  sections?(sections: Section[], turn: TurnInfo): Awaitable<Section[]>;
  /** Gets the tools so far, and returns those to offer. Called before each model step and each agent prompt. */
  tools?(tools: Tool[], turn: TurnInfo): Awaitable<Tool[]>;
  /** Adds to `chat.commands()`, and to what `expand` knows. */
  commands?(turn: TurnInfo): Awaitable<PluginCommand[]>;
  /** Changes or stops the turn's next step. An agent's next step is whatever follows once its calls have all ended. */
  prepareStep?(step: Step, turn: TurnInfo): Awaitable<StepChanges | undefined>;
  /** Called before each model call and agent prompt, and as each of an agent's model calls ends. Throw to allow no more. */
  beforeStep?(model: string, turn: TurnInfo): Awaitable<void>;
  /** Whether its `beforeStep` holds this turn to a limit in dollars. A model with no known price is then refused. */
  limitsCost?(turn: TurnInfo): boolean;
  /** Whom its limits count a turn against. That is kept with the figures of a conversation that is deleted. */
  identify?: Identify;
  /** The allowlist that its `beforeStep` holds this turn to, if any. What other plugins keep of the turn keeps that limit. */
  allowedModels?(turn: TurnInfo): readonly string[] | undefined;
  /** Each event, once stored, in the process that stored it. The turn does not wait for this, but `close()` does. */
  event?(event: TurnwiseEvent): unknown;
  /** `close()` and erasing wait for this. After 3 s with no model call under way, they abort its signal. */
  afterTurn?(result: TurnResult, turn: TurnInfo): Awaitable<void>;
  /**
   * Erase what was derived from these turns, or with no `turnIds`, from the whole conversation.
   * `close()` waits 3 s for this, and then aborts its signal.
   */
  erase?(target: { conversationId: string; turnIds?: string[] }, call: { signal: AbortSignal }): Awaitable<void>;
  /** For `app.erase()`, after their conversations are gone: erase all else that is kept for this owner. `signal` is as for `erase`. */
  eraseOwner?(owner: string, call: { signal: AbortSignal }): Awaitable<void>;
  close?(): Awaitable<void>;
}

/** Whether a model reference is on an allowlist. `*` stands for any text, and a bare provider for all its models. */
export function allowsModel(allowlist: readonly string[], reference: string): boolean {
  const whole = (text: string, rest: string): string => (text.includes("/") ? text : `${text}/${rest}`);
  return allowlist.some((pattern) => {
    const source = whole(pattern, "*")
      .replace(/[\\^$.+?()[\]{}|]/g, "\\$&")
      .replaceAll("*", ".*");
    return new RegExp(`^${source}$`, "s").test(whole(reference, ""));
  });
}
