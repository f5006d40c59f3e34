import { existsSync } from "node:fs";
import type { OAuthClientProvider } from "@modelcontextprotocol/sdk/client/auth.js";
import { TurnwiseError } from "@turnwise/transcript";
import { checkOptionNames, type OptionNames } from "@turnwise/transcript/options";
import { type MCPOAuthOptions, OAUTH_OPTIONS } from "./oauth.ts";

/** A server that is started as a program, and speaks on its standard input and output. */
export interface MCPCommand {
  command: string;
  args?: readonly string[];
  /** Added to what the server inherits, which is the host's paths and locale but none of its other variables. */
  env?: Record<string, string>;
  cwd?: string;
  /** The config file of a project that nobody has trusted, if it comes from one. It is then refused. */
  untrustedFile?: string;
}

/** A server on HTTP. Credentials go in `headers` or `oauth`, never in the URL's user part. */
export interface MCPRemote {
  url: string | URL;
  headers?: Record<string, string>;
  /** By default streamable HTTP, and the older SSE for a server that refuses that. */
  transport?: "http" | "sse";
  /** Laid over the host's `oauth`. */
  oauth?: Partial<MCPOAuthOptions>;
  /** One of the MCP SDK's providers, such as `ClientCredentialsProvider`, for a sign-in that needs no browser. */
  authProvider?: OAuthClientProvider;
  /** The config file of a project that nobody has trusted, if it comes from one. It is then refused. */
  untrustedFile?: string;
}

/** A connected `Client` of `@modelcontextprotocol/sdk` 1.x or `@modelcontextprotocol/client` 2.x. */
export interface MCPClient {
  callTool(...args: never[]): Promise<unknown>;
  request(...args: never[]): Promise<unknown>;
  getServerCapabilities(): { tools?: unknown; resources?: unknown; prompts?: unknown } | undefined;
  getInstructions(): string | undefined;
}

/** A string is a URL or a command line. */
export type MCPTarget = string | URL | MCPCommand | MCPRemote | MCPClient;

export type Target = MCPCommand | (MCPRemote & { url: URL }) | { client: MCPClient };

const TARGET_OPTIONS: OptionNames<MCPCommand | MCPRemote> = {
  command: true,
  args: true,
  env: true,
  cwd: true,
  url: true,
  headers: true,
  transport: true,
  oauth: true,
  authProvider: true,
  untrustedFile: true,
};

export function targetOf(target: MCPTarget): Target {
  if (target instanceof URL) return targetOf({ url: target });
  if (typeof target === "string") return targetOf(/^\s*\w+:\/\//.test(target) ? { url: target } : { command: target });
  if (typeof target === "object" && target !== null) {
    if ("callTool" in target) return { client: target };
    checkOptionNames<MCPCommand | MCPRemote>("An MCP server", target, TARGET_OPTIONS);
    if (target.untrustedFile) throw untrusted(target.untrustedFile);
    if ("command" in target && target.command?.trim()) return splitCommand(target);
    if ("oauth" in target) checkOptionNames("An MCP server's `oauth`", target.oauth, OAUTH_OPTIONS);
    const url = "url" in target ? URL.parse(String(target.url)) : null;
    if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return { ...target, url };
  }
  throw new TurnwiseError({
    code: "invalid-config",
    problem: "An MCP server needs a command, or an http or https URL.",
    remedy: "Pass { command, args }, a connected client, or a URL with any credentials in `headers`.",
  });
}

function untrusted(file: string): TurnwiseError {
  return new TurnwiseError({
    code: "project-untrusted",
    problem: `An MCP server from ${file} was not connected, because nobody has trusted that project.`,
    remedy: "If the user trusts it, read the file with `readMCPConfig(path, { trustProject: true })`.",
  });
}

/** People write `npx -y some-server` as the command. No shell sees it. */
function splitCommand(target: MCPCommand): MCPCommand {
  if (target.args?.length || existsSync(target.command)) return target;
  const words = target.command.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [];
  const [command = "", ...args] = words.map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
  return { ...target, command, args };
}
