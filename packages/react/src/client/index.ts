export { type Cache, indexedDbCache } from "./cache.ts";
export { type Client, type ClientOptions, type ConversationQuery, createClient, type SendOptions } from "./client.ts";
export { type ClientToolHandler, runClientTool } from "./client-tools.ts";
export type { ConversationView, LiveConversation } from "./follower.ts";
export type { Input } from "./input.ts";
export type { Port } from "./port.ts";
