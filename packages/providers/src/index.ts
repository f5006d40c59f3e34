export type {
  AgentEvent,
  AgentHost,
  AgentProvider,
  AgentSession,
  Message,
  ModelEvent,
  ModelProvider,
  ModelRequest,
  Provider,
  StepResult,
} from "@turnwise/transcript/provider";
export { type InstructionFiles, mayLoadInstructions } from "./agent/instruction-files.ts";
export type { AgentOptions } from "./agent/options.ts";
export { isProjectTrusted, type Project } from "./agent/trust.ts";
export { type AgentDefinition, defineAgent, defineModel, type ModelDefinition } from "./define.ts";
export type { HttpModelOptions, Price, VendorModelOptions } from "./http/options.ts";
