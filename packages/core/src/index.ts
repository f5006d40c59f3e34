export type { Answer, OpenRequest, Part, TurnResult, TurnwiseEvent } from "@turnwise/transcript";
export { isTurnwiseError, TurnwiseError } from "@turnwise/transcript";
export type { Plugin } from "@turnwise/transcript/plugin";
export type { ConversationInfo } from "@turnwise/transcript/store";
export type { Conversation } from "./conversation.ts";
export type { AuditEntry, AuditQuery } from "./facets/audit.ts";
export type { Health } from "./facets/health.ts";
export type { ModelListing } from "./facets/models.ts";
export type { Task } from "./facets/tasks.ts";
export type { ChatMessage } from "./messages.ts";
export type {
  ConversationOptions,
  Input,
  ModelReference,
  OrchestratorOptions,
  Scheduler,
  SendOptions,
} from "./options.ts";
export { Orchestrator } from "./orchestrator.ts";
export { memoryStore } from "./stores/memory.ts";
export type { Turn } from "./turn.ts";
