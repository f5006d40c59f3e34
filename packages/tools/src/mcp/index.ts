export { findMCPConfigs, type MCPConfig, readMCPConfig } from "./config.ts";
export type { MCPConfigOptions } from "./config-entry.ts";
export type { MCPEntry, MCPHostOptions, MCPServerStatus } from "./connection.ts";
export { MCPHost } from "./host.ts";
export type { MCPOAuthOptions } from "./oauth.ts";
export type { MCPCommand, MCPRemote, MCPTarget } from "./targets.ts";
