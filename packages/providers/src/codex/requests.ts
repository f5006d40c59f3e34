/** Answers to what Codex asks. Whatever is not understood is refused. */

import { isAbsolute, sep } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { AgentHost } from "@turnwise/transcript/provider";
import { commandActions } from "../agent/command-actions.ts";
import { replacedText } from "../agent/index.ts";
import { dataUrl } from "../http/history.ts";
import { type Call, callOf } from "./activities.ts";
import { textOf } from "./history.ts";
import { beforeTool } from "./hooks.ts";
import type { Frame, Item, Params } from "./protocol.ts";
import type { Thread } from "./translate.ts";

export interface Asking {
  host: AgentHost;
  thread: Thread;
  /** Aborts when Codex withdraws the request. */
  signal: AbortSignal;
  /** The host's tools, by the names that Codex knows. */
  tools: ReadonlyMap<string, string>;
  /** The conversation's folder. */
  cwd: string;
  /** The MCP servers in Codex's configuration, as opposed to those of its apps and plugins. */
  mcpServers: string[];
  /** The inputs that the gate has allowed through a hook in this prompt, by item. */
  allowed: Map<string, unknown>;
  /** Tells the model something, as a refusal has no field for a reason. */
  tell(text: string): Promise<void>;
}

export async function answer({ method, params }: Frame, asking: Asking): Promise<object | undefined> {
  switch (method) {
    case beforeTool:
      return hook(params, asking);
    case "item/commandExecution/requestApproval":
      // Never `acceptForSession` or an amendment: those would keep later commands from the gate.
      return { decision: await decide(params.itemId, commandCall(params, asking.cwd), asking) };
    case "item/fileChange/requestApproval": {
      // The request does not say what it would change. Its item does.
      const item = asking.thread.actions.get(params.itemId ?? "");
      const call = item?.changes?.length ? callOf(item, replacedText) : undefined;
      return { decision: await decide(item?.id, call, asking) };
    }
    case "mcpServer/elicitation/request": {
      const item = takeMcpItem(asking.thread, params);
      const action = await decide(item?.id, item && callOf(item), asking);
      return { action, content: action === "accept" ? {} : null };
    }
    case "item/permissions/requestApproval":
      return { permissions: {}, scope: "turn" };
    case "item/tool/call":
      return callTool(params, asking);
    case "item/tool/requestUserInput":
      return ask(params, asking);
    default:
      return undefined;
  }
}

async function decide(id: string | undefined, call: Call | undefined, asking: Asking): Promise<"accept" | "decline"> {
  if (!id || !call) return "decline";
  if (wasAllowed(id, call, asking)) return "accept";
  const { host, thread, signal, tell } = asking;
  const { decision, reason } = await host.authorize({ id, parents: thread.parents, ...call, signal });
  if (decision === "allow") return "accept";
  if (reason && !signal.aborted) await tell(`About the ${call.name} call that was just rejected: ${reason}`);
  return "decline";
}

async function hook(params: Params, asking: Asking): Promise<object | undefined> {
  const { host, thread, signal, allowed } = asking;
  const { itemId: id, tool = "" } = params;
  // Codex asks about these by itself.
  if (asking.mcpServers.some((name) => tool.startsWith(`mcp__${name.replace(/\W/g, "_")}__`))) return {};
  const path = tool === "view_image" && (params.arguments as { path?: string } | null)?.path;
  // Whether Codex expands these is up to its version, so nobody could say what they name.
  if (path && /^(~|\w+:\/\/)/.test(path)) return denial("Give the image's absolute path.");
  const call = hookedCall(params, asking.cwd);
  if (!id || !call) return undefined;
  const { decision, reason } = await host.authorize({ id, parents: thread.parents, ...call, signal });
  if (decision !== "allow") return denial(reason ?? "The host denied this call.");
  allowed.set(id, call.input);
  // Codex reports no item for an image that it cannot open.
  if (path) thread.actions.set(id, { type: "imageView", id, path });
  return {};
}

function denial(permissionDecisionReason: string): object {
  return { hookSpecificOutput: { hookEventName: "PreToolUse", permissionDecision: "deny", permissionDecisionReason } };
}

function hookedCall(params: Params, conversationFolder: string): Call | undefined {
  const { itemId: id = "", tool = "", arguments: input, cwd } = params;
  const { command, path, server } = (input ?? {}) as Record<string, string | undefined>;
  if (tool === "Bash") return commandCall({ ...params, command }, conversationFolder);
  if (tool === "view_image") {
    if (!path) return undefined;
    return callOf({ type: "imageView", id, path: isAbsolute(path) ? path : `${cwd}${sep}${path}` });
  }
  const [, owner = server, name = tool] = /^mcp__(.+?)__(.+)$/.exec(tool) ?? [];
  return callOf({ type: "mcpToolCall", id, server: owner, tool: name, arguments: input });
}

/** Codex may go on to ask about what a hook has put to the gate. One verdict answers that once. */
function wasAllowed(id: string, call: Call, { allowed }: Asking): boolean {
  return allowed.has(id) && isDeepStrictEqual(allowed.get(id), call.input) && allowed.delete(id);
}

function commandCall(params: Params, conversationFolder: string): Call | undefined {
  const { itemId: id = "", command, networkApprovalContext } = params;
  const cwd = params.cwd ?? undefined;
  const host = networkApprovalContext?.host;
  if (host) {
    const intent = { actions: [{ effect: "network", target: host } as const], title: host };
    return { kind: "command", name: "exec_command", input: { cmd: command, host }, intent };
  }
  if (!command) return undefined;
  const call = callOf({ type: "commandExecution", id, command, cwd }) as Call;
  return { ...call, intent: { ...call.intent, actions: commandActions(command, conversationFolder, cwd) } };
}

/** The request names no item. A server's own form, which is no approval, matches none and is declined. */
function takeMcpItem(thread: Thread, { serverName, message = "", _meta }: Params): Item | undefined {
  if (_meta?.codex_approval_kind !== "mcp_tool_call") return undefined;
  const fitting = [...thread.actions.values()].filter(
    ({ server, status, arguments: input }) =>
      server === serverName && status !== "asked" && isDeepStrictEqual(input ?? {}, _meta.tool_params ?? {}),
  );
  const sameTool = fitting.every(({ tool }) => tool === fitting[0]?.tool);
  const item = sameTool ? fitting[0] : fitting.find(({ tool }) => message.includes(`"${tool}"`));
  if (item) thread.actions.set(item.id, { ...item, status: "asked" });
  return item;
}

async function callTool(
  { tool = "", arguments: input }: Params,
  { host, thread, tools, signal }: Asking,
): Promise<object> {
  const result = await host.callTool({ name: tools.get(tool) ?? tool, input, parents: thread.parents, signal });
  const attached = (result.attachments ?? []).map((part) =>
    part.type === "image" ? { type: "inputImage", imageUrl: dataUrl(part) } : { type: "inputText", text: textOf(part) },
  );
  return { success: !result.isError, contentItems: [{ type: "inputText", text: result.text }, ...attached] };
}

async function ask({ questions = [] }: Params, { host, signal }: Asking): Promise<object> {
  const asked = questions.map(({ question, options }) => ({ text: question, ...(options && { options }) }));
  const answers = await host.ask(asked, { signal });
  const entries = answers ? questions.map(({ id }, index) => [id, { answers: answers[index] ?? [] }]) : [];
  return { answers: Object.fromEntries(entries) };
}
