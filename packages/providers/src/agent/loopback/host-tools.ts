import { createHash } from "node:crypto";
import type { JsonObject, MediaPart } from "@turnwise/transcript";
import type { AgentHost, OpenOptions } from "@turnwise/transcript/provider";
import { isObject, parseJson } from "../../http/json.ts";
import { mcpHandler } from "./mcp.ts";
import { type Loopback, listenOnLoopback } from "./server.ts";

/** Agents put the server's name in front, and models take 64 characters in all. */
const maxNameLength = 48;

export interface HostTools extends Loopback {
  /** The tools' names on this endpoint. */
  names: ReadonlySet<string>;
  /** Whether the agent has ever asked for the list. */
  wasListed(): boolean;
}

/** Offers one session's host tools over MCP's streamable HTTP, on a port and with a token of their own. */
export async function serveHostTools(tools: OpenOptions["tools"], callTool: AgentHost["callTool"]): Promise<HostTools> {
  const byName = new Map(tools.map((tool) => [shorten(tool.name), tool]));
  let wasListed = false;
  const handler = mcpHandler({
    name: "turnwise",
    list() {
      wasListed = true;
      return [...byName].map(([name, { description, inputSchema }]) => ({ name, description, inputSchema }));
    },
    async call({ name: offered, arguments: input = {} }, signal) {
      const name = byName.get(offered)?.name;
      if (!name) return undefined;
      const { text, isError, attachments = [] } = await callTool({ name, input, signal });
      return { content: [{ type: "text", text }, ...attachments.map(blockOf)], isError, ...structureFor(text) };
    },
  });
  const loopback = await listenOnLoopback(handler);
  return { ...loopback, names: new Set(byName.keys()), wasListed: () => wasListed };
}

/** Gemini CLI takes text that is JSON for the structured result, and then fails the call unless that is an object. */
function structureFor(text: string): JsonObject {
  const value = parseJson(text);
  return value === undefined || isObject(value) ? {} : { structuredContent: { text } };
}

function shorten(name: string): string {
  if (name.length <= maxNameLength) return name;
  return `${name.slice(0, maxNameLength - 9)}_${createHash("sha256").update(name).digest("hex").slice(0, 8)}`;
}

/** A picture or file as MCP and ACP both carry it. */
export function blockOf({ type, mediaType: mimeType, data = "", name }: MediaPart): JsonObject {
  if (type === "image") return { type: "image", mimeType, data };
  const uri = `attachment:${encodeURIComponent(name ?? "file")}`;
  const body = mimeType.startsWith("text/") ? { text: Buffer.from(data, "base64").toString() } : { blob: data };
  return { type: "resource", resource: { uri, mimeType, ...body } };
}
