"use client";

export type {
  ConversationSummary,
  ProviderSummary,
  SessionConfig,
  SessionSummary,
} from "@turnwise/transcript/gateway";
export type { AuditEntry, Task } from "@turnwise/transcript/reports";
export { type Client, createClient, type Input, indexedDbCache } from "./client/index.ts";
export { saidIn } from "./client/input.ts";
export { TurnwiseProvider, useClient } from "./provider.tsx";
export { useChanges } from "./use-changes.ts";
export { useClientTool } from "./use-client-tool.ts";
export { type UseConversation, useConversation } from "./use-conversation.ts";
export { type Resource, useConversations, useProviders, useRequests, useResource } from "./use-resource.ts";
