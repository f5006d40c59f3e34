export type { PolicyRule, Schema } from "@turnwise/tools";
export type {
  Answer,
  ApprovalRequest,
  OpenRequest,
  Part,
  TurnResult,
  TurnwiseEvent,
  Usage,
} from "@turnwise/transcript";
export { isTurnwiseError, TurnwiseError } from "@turnwise/transcript";
export type { Plugin } from "@turnwise/transcript/plugin";
export type { ConversationInfo } from "@turnwise/transcript/store";
export type { AuditEntry, AuditQuery } from "./api/audit.ts";
export type { Conversation } from "./api/conversation.ts";
export type { Health } from "./api/health.ts";
export type { ChatMessage } from "./api/messages.ts";
export type { ModelListing } from "./api/models.ts";
export { Orchestrator } from "./api/orchestrator.ts";
export type { Task } from "./api/tasks.ts";
export type { Turn } from "./api/turn-handle.ts";
export type { UsageRow } from "./api/usage.ts";
export type {
  ConversationOptions,
  Input,
  ModelReference,
  OrchestratorOptions,
  Scheduler,
  SendOptions,
} from "./options.ts";
export { memoryStore } from "./stores/memory.ts";
