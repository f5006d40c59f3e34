import { createHash } from "node:crypto";
import type { JsonObject, MediaPart } from "@turnwise/transcript";
import type { AgentHost, OpenOptions } from "@turnwise/transcript/provider";
import { objectOf, textOf } from "../../http/json.ts";
import { type Loopback, listenOnLoopback } from "./server.ts";

/** Agents put the server's name in front, and models take 64 characters in all. */
const maxNameLength = 48;
const protocolVersions = ["2025-11-25", "2025-06-18", "2025-03-26"];

export interface HostTools extends Loopback {
  /** The tools' names on this endpoint. */
  names: ReadonlySet<string>;
  /** Whether the agent has ever asked for the list. */
  wasListed(): boolean;
}

/** Offers one session's host tools over MCP's streamable HTTP, on a port and with a token of their own. */
export async function serveHostTools(tools: OpenOptions["tools"], callTool: AgentHost["callTool"]): Promise<HostTools> {
  const byName = new Map(tools.map((tool) => [shorten(tool.name), tool]));
  const running = new Map<unknown, AbortController>();

  let wasListed = false;

  const call = async (id: unknown, params: JsonObject, hungUp: AbortSignal): Promise<object> => {
    const name = byName.get(textOf(params.name))?.name;
    if (!name) return { error: { code: -32602, message: "There is no such tool." } };
    const withdrawn = new AbortController();
    running.set(id, withdrawn);
    const signal = AbortSignal.any([hungUp, withdrawn.signal]);
    const { text, isError, attachments = [] } = await callTool({ name, input: params.arguments ?? {}, signal });
    running.delete(id);
    return { result: { content: [{ type: "text", text }, ...attachments.map(blockOf)], isError } };
  };

  const answer = async ({ id, method, params }: JsonObject, signal: AbortSignal): Promise<object> => {
    switch (method) {
      case "initialize": {
        const asked = textOf(objectOf(params).protocolVersion);
        const protocolVersion = protocolVersions.includes(asked) ? asked : protocolVersions[0];
        const serverInfo = { name: "turnwise", version: "1" };
        return { result: { protocolVersion, capabilities: { tools: {} }, serverInfo } };
      }
      case "ping":
        return { result: {} };
      case "tools/list": {
        wasListed = true;
        const listed = [...byName].map(([name, { description, inputSchema }]) => ({ name, description, inputSchema }));
        return { result: { tools: listed } };
      }
      case "tools/call":
        return call(id, objectOf(params), signal);
      default:
        return { error: { code: -32601, message: "Method not found." } };
    }
  };

  const loopback = await listenOnLoopback((message, signal) => {
    if (message.method === "notifications/cancelled") running.get(objectOf(message.params).requestId)?.abort();
    if (message.id === undefined || message.method === undefined) return undefined;
    return answer(message, signal).then((reply) => ({ jsonrpc: "2.0", id: message.id, ...reply }));
  });
  return { ...loopback, names: new Set(byName.keys()), wasListed: () => wasListed };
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
