/** Answers to what Codex asks. Whatever is not understood is refused. */
import { isDeepStrictEqual } from "node:util";
import type { AgentHost } from "@turnwise/transcript/provider";
import { replacedText } from "../agent/index.ts";
import { dataUrl } from "../http/history.ts";
import { type Call, callOf, unwrapShell } from "./activities.ts";
import { textOf } from "./history.ts";
import type { Frame, Item, Params } from "./protocol.ts";
import { beforeCommand } from "./saved-rules.ts";
import type { Thread } from "./translate.ts";

export interface Asking {
  host: AgentHost;
  thread: Thread;
  /** Aborts when Codex withdraws the request. */
  signal: AbortSignal;
  /** The host's tools, by the names that Codex knows. */
  tools: ReadonlyMap<string, string>;
  /** The commands that the gate has allowed through the hook in this prompt, by item. */
  allowed: Map<string, string>;
  /** Tells the model something, as a refusal has no field for a reason. */
  tell(text: string): Promise<void>;
}

export async function answer({ method, params }: Frame, asking: Asking): Promise<object | undefined> {
  switch (method) {
    case beforeCommand:
      return hook(params, asking);
    case "item/commandExecution/requestApproval":
      if (wasAllowed(params, asking)) return { decision: "accept" };
      // Never `acceptForSession` or an amendment: those would keep later commands from the gate.
      return { decision: await decide(params.itemId, commandCall(params), asking) };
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
  const { host, thread, signal, tell } = asking;
  const { decision, reason } = await host.authorize({ id, parents: thread.parents, ...call, signal });
  if (decision === "allow") return "accept";
  if (reason && !signal.aborted) await tell(`About the ${call.name} call that was just rejected: ${reason}`);
  return "decline";
}

async function hook(params: Params, { host, thread, signal, allowed }: Asking): Promise<object | undefined> {
  const { itemId: id, command } = params;
  const call = commandCall(params);
  if (!id || !command || !call) return undefined;
  const { decision, reason } = await host.authorize({ id, parents: thread.parents, ...call, signal });
  if (decision === "allow") {
    allowed.set(id, command);
    return {};
  }
  const denial = { permissionDecision: "deny", permissionDecisionReason: reason ?? "The host denied this command." };
  return { hookSpecificOutput: { hookEventName: "PreToolUse", ...denial } };
}

/** Codex goes on to ask about a command that no rule covers. One verdict answers that once. */
function wasAllowed({ itemId = "", command, networkApprovalContext }: Params, { allowed }: Asking): boolean {
  return !!command && !networkApprovalContext && allowed.get(itemId) === unwrapShell(command) && allowed.delete(itemId);
}

function commandCall({ itemId: id = "", command, cwd, networkApprovalContext }: Params): Call | undefined {
  const host = networkApprovalContext?.host;
  if (host) {
    const intent = { actions: [{ effect: "network", target: host } as const], title: host };
    return { kind: "command", name: "exec_command", input: { cmd: command, host }, intent };
  }
  return command ? callOf({ type: "commandExecution", id, command, cwd: cwd ?? undefined }) : undefined;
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
