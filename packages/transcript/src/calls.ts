import type { Tool } from "./tool.ts";
import type { Activity, ActivityStatus, ApprovalRequest, OpenRequest, ResultRequest } from "./values.ts";

/** A value as the log keeps it. */
type AsJson<Value> = Value extends { toJSON(): infer Json }
  ? Json
  : Value extends object
    ? { [Key in keyof Value]: AsJson<Value[Key]> }
    : Value;

/** The input of a tool's calls, as the model sends it: before its schema's defaults and transforms. */
export type InputOf<T extends Tool> = NonNullable<T["types"]>["input"];

/** What a tool's `execute` returns, or for a client tool, what the page has to answer. */
export type OutputOf<T extends Tool> = NonNullable<T["types"]>["output"];

type Logged<Output> = Output extends undefined ? "" : AsJson<Output>;

type ActivityOf<T extends Tool> = { input: InputOf<T> } & (
  | { status: "completed"; output: Logged<OutputOf<T>> }
  | { status: Exclude<ActivityStatus, "completed">; output?: unknown }
);

/** An activity or a request, with the types of the tool that it is a call of. */
export type CallOf<T extends Tool, Value = Activity> = Value extends Activity
  ? Value & ActivityOf<T>
  : Value extends ApprovalRequest
    ? Value & { input: InputOf<T> }
    : Value extends ResultRequest
      ? Value & { input: Parameters<T["execute"]>[0] }
      : never;

/**
 * Whether an activity or a request is a call of this tool, with input that has passed its schema. In a browser, give
 * the name and import only the type: `isCallOf<typeof tool>("name", value)`.
 */
export function isCallOf<T extends Tool>(tool: T | string, value: Activity | undefined): value is CallOf<T>;
export function isCallOf<T extends Tool>(
  tool: T | string,
  value: Activity | OpenRequest | undefined,
): value is CallOf<T, Activity | OpenRequest>;
export function isCallOf(tool: Tool | string, value: Activity | OpenRequest | undefined): boolean {
  const name = typeof tool === "string" ? tool : tool.name;
  if (!value) return false;
  if (!("status" in value)) return value.kind !== "question" && value.tool === name;
  const mayBeInvalid = !value.verdict && ["pending", "failed", "cancelled"].includes(value.status);
  return value.name === name && value.input !== undefined && !mayBeInvalid;
}

/** Whether it is an approval that no turn waits for. */
export function isDeferred(request: OpenRequest): boolean {
  return request.kind === "approval" && request.deferred === true;
}
