import { type Activity, type JsonObject, TurnwiseError } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { CallContext, Intent, Tool, ToolContext } from "@turnwise/transcript/plugin";
import { type Infer, type Schema, toJsonSchema, validatorFor } from "./schema.ts";

/** The model reads `name`, `description` and the schema. `execute` gets only input that passed the schema and the policy. */
export interface ToolDefinition<S extends Schema = Schema, Input = Infer<S, JsonObject>> {
  /** Letters, digits, `_` and `-`, not starting with a digit; 64 at most. */
  name: string;
  description: string;
  /** Must describe an object. Left out, the tool takes no arguments. */
  input?: S | undefined;
  /** What the model is shown, for a schema library that cannot write JSON Schema itself. */
  inputSchema?: JsonObject | undefined;
  /** Applies when no rule matches. Left out, it goes by `describe`, and a tool without that runs unasked. */
  needsApproval?: boolean | undefined;
  /** Set it if a call that a crash cut off may safely run again. */
  idempotent?: boolean | undefined;
  /** No limit by default, or with `Infinity`. */
  timeoutMs?: number | undefined;
  /** How a UI shows the call. */
  kind?: Activity["kind"] | undefined;
  /** Tells the policy what the call would read, write, run or fetch. It must change nothing. */
  describe?: ((input: Input, context: CallContext) => Intent | Promise<Intent>) | undefined;
  /** Returns text, JSON or a `toolResult()`. What it throws becomes a result that the model reads. */
  execute(input: Input, context: ToolContext): unknown;
}

/** Checks the definition at once, so that a mistake shows at start-up and not in the middle of a turn. */
export function defineTool<S extends Schema>(definition: ToolDefinition<S>): Tool<Infer<S, JsonObject>> {
  checkOptionNames("defineTool()", definition, {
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
  const { name, description, input = { type: "object", properties: {} }, execute } = definition;
  const invalid = (problem: string, remedy: string): TurnwiseError =>
    new TurnwiseError({ code: "invalid-config", problem: `The tool ${JSON.stringify(name)} ${problem}.`, remedy });

  if (typeof name !== "string" || !/^[A-Za-z_][\w-]{0,63}$/.test(name)) {
    throw invalid("has a name that models refuse", "Use up to 64 letters, digits, _ and -, starting with a letter.");
  }
  if (typeof execute !== "function") throw invalid("has no `execute` function", "Add one.");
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
    validate: validatorFor(input) as Tool<Infer<S, JsonObject>>["validate"],
    describe: definition.describe ?? (() => ({ actions: [{ effect: "tool" }] })),
    execute,
  };
}
