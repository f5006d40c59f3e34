import { type Activity, type JsonObject, TurnwiseError } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { CallContext, Intent, Tool, ToolContext } from "@turnwise/transcript/plugin";
import { type Infer, type InferInput, type Schema, toJsonSchema, validatorFor } from "./schema.ts";
import type { MarkedResult } from "./tool-result.ts";

const CLIENT_TIMEOUT_MS = 120_000;

/** The model reads `name`, `description` and the schema. `execute` gets only input that passed the schema and the policy. */
export interface ToolDefinition<S extends Schema = Schema, Input = Infer<S, JsonObject>, Returned = unknown> {
  /** Letters, digits, `_` and `-`, not starting with a digit; 64 at most. */
  name: string;
  description: string;
  /** Must describe an object. Left out, the tool takes no arguments. */
  input?: S | undefined;
  /** What the model is shown, for a schema library that cannot write JSON Schema itself. */
  inputSchema?: JsonObject | undefined;
  /**
   * Applies when no rule matches. Left out, it goes by `describe`, and a tool without that runs unasked.
   * With `"deferred"` the chat goes on meanwhile, and the decision starts a turn of its own.
   */
  needsApproval?: boolean | "deferred" | undefined;
  /** Set it if a call that a crash cut off may safely run again. */
  idempotent?: boolean | undefined;
  /** No limit by default, or with `Infinity`. */
  timeoutMs?: number | undefined;
  /** How a UI shows the call. */
  kind?: Activity["kind"] | undefined;
  /** Tells the policy what the call would read, write, run or fetch. It must change nothing. */
  describe?: ((input: Input, context: CallContext) => Intent | Promise<Intent>) | undefined;
  /** Returns text, JSON or a `toolResult()`. What it throws becomes a result that the model reads. */
  execute(input: Input, context: ToolContext): Returned;
}

/** A tool that runs in the user's page. Its call waits as a request of the kind `result`. */
export interface ClientToolDefinition<S extends Schema = Schema, Output extends Schema = Schema>
  extends Omit<ToolDefinition<S>, "execute" | "idempotent" | "timeoutMs" | "kind"> {
  client: true;
  /** What the page's result must pass. Left out, any JSON does. */
  output?: Output | undefined;
  /** How long the call waits for a page. Default 2 minutes. */
  timeoutMs?: number | undefined;
}

type Defined<S, Output> = Tool<Infer<S, JsonObject>, { input: InferInput<S, JsonObject>; output: Output }>;
type Unwrapped<Returned> = Returned extends MarkedResult<infer Output> ? Output : Returned;

/** Checks the definition at once, so that a mistake shows at start-up and not in the middle of a turn. */
export function defineTool<S extends Schema, Output extends Schema>(
  definition: ClientToolDefinition<S, Output>,
): Defined<S, Infer<Output>>;
export function defineTool<S extends Schema, Returned = unknown>(
  definition: ToolDefinition<S, Infer<S, JsonObject>, Returned>,
): Defined<S, Unwrapped<Awaited<Returned>>>;
export function defineTool(
  definition: Omit<ToolDefinition<Schema, unknown>, "execute"> &
    Partial<Pick<ToolDefinition<Schema, unknown>, "execute"> & Pick<ClientToolDefinition, "client" | "output">>,
): Tool {
  checkOptionNames("defineTool()", definition, {
    client: true,
    output: true,
    name: true,
    description: true,
    input: true,
    inputSchema: true,
    needsApproval: true,
    idempotent: true,
    timeoutMs: true,
    kind: true,
    describe: true,
    execute: true,
  });
  const { name, description, input = { type: "object", properties: {} }, execute, client, output } = definition;
  const invalid = (problem: string, remedy: string): TurnwiseError =>
    new TurnwiseError({ code: "invalid-config", problem: `The tool ${JSON.stringify(name)} ${problem}.`, remedy });

  if (typeof name !== "string" || !/^[A-Za-z_][\w-]{0,63}$/.test(name)) {
    throw invalid("has a name that models refuse", "Use up to 64 letters, digits, _ and -, starting with a letter.");
  }
  if (client && execute) throw invalid("has both `client` and `execute`", "Leave one out.");
  if (!client && typeof execute !== "function")
    throw invalid("has no `execute` function", "Add one, or set `client: true` if a page runs it.");
  if (!client && output) throw invalid("has an `output` schema, which only a client tool takes", "Leave it out.");
  if (![undefined, true, false, "deferred"].includes(definition.needsApproval))
    throw invalid("has a `needsApproval` that is not known", 'Give true, false or "deferred".');
  if (definition.timeoutMs !== undefined && !(typeof definition.timeoutMs === "number" && definition.timeoutMs >= 0)) {
    throw invalid("has a `timeoutMs` that is no length of time", "Give milliseconds, or leave it out for no limit.");
  }
  const inputSchema = definition.inputSchema ?? toJsonSchema(input);
  if (inputSchema.type !== undefined && inputSchema.type !== "object") {
    throw invalid("does not take an object", "Wrap its input, as in z.object({ value: … }).");
  }
  return {
    name,
    description,
    inputSchema: { type: "object", ...inputSchema },
    kind: definition.kind ?? "tool",
    needsApproval: definition.needsApproval,
    idempotent: definition.idempotent ?? false,
    timeoutMs: definition.timeoutMs,
    validate: validatorFor(input),
    describe: definition.describe ?? (() => ({ actions: [{ effect: "tool" }] })),
    execute:
      execute ??
      (() => {
        throw invalid("runs in a page", "Call it through an orchestrator.");
      }),
    ...(client && {
      kind: "client",
      // Waiting for the page again repeats nothing, so the turn may give up its process meanwhile.
      idempotent: true,
      timeoutMs: definition.timeoutMs ?? CLIENT_TIMEOUT_MS,
      client: {
        outputSchema: output && toJsonSchema(output),
        validate: output ? validatorFor(output) : async (value) => ({ ok: true, value }),
      },
    }),
  };
}
