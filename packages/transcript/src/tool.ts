import type { Launcher } from "./sandbox.ts";
import type { Action, Activity, Artifact, Diff, JsonObject, MediaPart, Question } from "./values.ts";

/** A tool as a model sees it. */
export interface ToolSchema {
  name: string;
  description: string;
  inputSchema: JsonObject;
}

/** What a call would do. The policy judges `actions`; an approver also sees `title` and `diffs`. */
export interface Intent {
  actions: Action[];
  title?: string;
  diffs?: Diff[];
}

/** `value` is the input after its schema's defaults and transforms. The model reads `problem`. */
export type Validation<Value = unknown> = { ok: true; value: Value } | { ok: false; problem: string };

/** Where and for whom a call is made. */
export interface CallContext {
  conversationId: string;
  turnId: string;
  cwd: string;
  owner?: string;
  actor?: string;
  /** The host's JSON from `send`. */
  context?: JsonObject;
}

/** The second argument of `execute`. It comes from the host, so a model cannot forge its `owner` or `context`. */
export interface ToolContext extends CallContext {
  /** The activity's id. It stays the same when a call is run again after a crash. */
  callId: string;
  /** Aborts on cancel and on timeout. The turn does not wait for a tool that ignores it. */
  signal: AbortSignal;
  /** Streams a piece of output to watchers. The model reads only the result. */
  progress(text: string): void;
  /** Logs JSON for the UI, such as a chart's points, as a `data` event. The model does not see it. */
  data(name: string, value: unknown): void;
  /** Resolves to one list of answers per question, or `undefined` if nobody answered. */
  ask(questions: Question[]): Promise<string[][] | undefined>;
  /** The diffs that the call was allowed with. A tool can compare them to notice that a file has changed since. */
  approvedDiffs?: Diff[];
  /** What the policy says of an action that only came up while running, such as a redirect. Nobody is asked. */
  consult?(action: Action): Promise<"allow" | "ask" | "deny">;
  /** Puts such an action to the gate, which asks the approver if the policy says so. Resolves to whether it may go on. */
  authorize?(action: Action): Promise<boolean>;
  /** Set when the host has a sandbox. A tool that runs a model's command hands it to `launch`. */
  launcher?: Launcher | undefined;
}

/** A result with more to it than text or JSON. Made by `toolResult()`. */
export interface ToolResult<Output = unknown> {
  output: Output;
  isError?: boolean;
  attachments?: MediaPart[];
  artifacts?: Artifact[];
  diffs?: Diff[];
  exitCode?: number;
}

interface ToolTypes {
  input: unknown;
  output: unknown;
}

/** Made by `defineTool()`. */
export interface Tool<Input = unknown, Types extends ToolTypes = ToolTypes> extends ToolSchema {
  /** Never set. It carries the types for `isCallOf`. */
  readonly types?: Types;
  kind: Activity["kind"];
  needsApproval: boolean | "deferred" | undefined;
  /** Set if a page runs its calls, in place of `execute`. */
  client?: { outputSchema?: JsonObject; validate(output: unknown): Promise<Validation> };
  /** Whether a call that a crash cut off may run again. */
  idempotent: boolean;
  timeoutMs: number | undefined;
  validate(input: unknown): Promise<Validation<Input>>;
  /** Throwing makes the call fail, with that message, before anyone is asked. */
  describe(input: Input, context: CallContext): Intent | Promise<Intent>;
  execute(input: Input, context: ToolContext): unknown;
}
