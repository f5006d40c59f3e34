export type { Intent, Tool, ToolContext, ToolResult } from "@turnwise/transcript/plugin";
export { askUser } from "./ask-user.ts";
export { type ClientToolDefinition, defineTool, type ToolDefinition } from "./define-tool.ts";
export { type PolicyCall, type PolicyRule, readOnlyCommands } from "./policy/rules.ts";
export type { Infer, Schema } from "./schema.ts";
export { type MarkedResult, toolResult } from "./tool-result.ts";
