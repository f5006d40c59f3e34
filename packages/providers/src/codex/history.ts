/** Neutral history to and from the Responses API items that a Codex thread is made of. */
import type { Part } from "@turnwise/transcript";
import type { Message } from "@turnwise/transcript/provider";
import { dataUrl } from "../http/history.ts";

interface Content {
  type: string;
  text?: string;
  image_url?: string;
}

export interface ResponseItem {
  type: string;
  role?: string;
  content?: Content[];
  call_id?: string;
  name?: string;
  arguments?: string;
  input?: string;
  output?: string | Content[];
  internal_chat_message_metadata_passthrough?: { content_item_kinds?: string[] };
}

/** Codex refuses a tool named like an MCP tool, and silently drops one named like its own. */
const reserved =
  /^(mcp(__.*)?|exec|wait|exec_command|write_stdin|shell|shell_command|apply_patch|view_image|update_plan|web_search|tool_search|request_user_input(_async)?|send_message_to_user_async|list_agent_models|(list|read)_mcp_resource.*)$/;

/** The name under which Codex is offered a host tool. */
export function offeredName(name: string): string {
  return reserved.test(name) ? `host_${name}`.slice(0, 64) : name;
}

/** Reasoning is left out: only its origin accepts it. */
export function toItems(messages: readonly Message[], hostTools: ReadonlySet<string>): ResponseItem[] {
  return messages.flatMap((message): ResponseItem[] => {
    if (message.role === "user") return [{ type: "message", role: "user", content: message.parts.map(toContent) }];
    if (message.role === "tool") {
      const { callId, text, attachments = [] } = message;
      const output = attachments.length > 0 ? [{ type: "input_text", text }, ...attachments.map(toContent)] : text;
      return [{ type: "function_call_output", call_id: callId, output }];
    }
    const { text, calls } = message;
    return [
      ...(text ? [{ type: "message", role: "assistant", content: [{ type: "output_text", text }] }] : []),
      ...calls.map(({ id, name, input }) => ({
        type: "function_call",
        call_id: id,
        name: hostTools.has(name) ? offeredName(name) : name.replace(/[^\w-]/g, "_"),
        arguments: JSON.stringify(input ?? {}),
      })),
    ];
  });
}

export function developerMessage(text: string): ResponseItem {
  return { type: "message", role: "developer", content: [{ type: "input_text", text }] };
}

function toContent(part: Part): Content {
  if (part.type === "image") return { type: "input_image", image_url: dataUrl(part) };
  return { type: "input_text", text: textOf(part) };
}

export function textOf(part: Part): string {
  return part.type === "text" ? part.text : `[The file ${part.name ?? part.mediaType} could not be attached.]`;
}

/** One stored item as a message, not yet paired. `undefined` for what Codex itself added. */
export function fromItem(item: ResponseItem): Message | undefined {
  const { type, call_id: id = "", name = "" } = item;
  if (type === "function_call" || type === "custom_tool_call") {
    return { role: "assistant", text: "", calls: [{ id, name, input: inputOf(item) }] };
  }
  if (type === "function_call_output" || type === "custom_tool_call_output") {
    const parts: Part[] =
      typeof item.output === "string" ? [{ type: "text", text: item.output }] : partsOf(item.output);
    const attachments = parts.filter((part) => part.type !== "text");
    return {
      role: "tool",
      callId: id,
      name,
      text: joinText(parts),
      isError: false,
      ...(attachments.length > 0 && { attachments }),
    };
  }
  if (type !== "message") return undefined;
  if (item.role === "assistant") return { role: "assistant", text: joinText(partsOf(item.content)), calls: [] };
  const kinds = item.internal_chat_message_metadata_passthrough?.content_item_kinds;
  const parts = partsOf(item.content?.filter(({ text }, index) => isUsersOwn(text, kinds?.[index])));
  return item.role === "user" && parts.length > 0 ? { role: "user", parts } : undefined;
}

/** The instructions that Codex adds after a message that names a skill, as in `$review`. */
export function skillIn({ content, internal_chat_message_metadata_passthrough: metadata }: ResponseItem): Part[] {
  const kinds = metadata?.content_item_kinds;
  return partsOf(content?.filter((_, index) => kinds?.[index] === "skills.selected_skill_instructions"));
}

/** Codex speaks as the user too. Older versions do not label that, so there it is known by how it opens. */
function isUsersOwn(text: string | undefined, kind = "unknown"): boolean {
  if (kind !== "unknown") return kind.startsWith("user.");
  return !/^(<(environment_context|user_instructions|turn_aborted)>|# AGENTS\.md instructions)/.test(text ?? "");
}

function inputOf({ arguments: json, input }: ResponseItem): unknown {
  try {
    return json === undefined ? { input } : JSON.parse(json);
  } catch {
    return { input: json };
  }
}

function partsOf(content: Content[] = []): Part[] {
  return content.flatMap(({ text, image_url: url = "" }): Part[] => {
    const [head, mediaType] = /^data:([^;,]+);base64,/.exec(url) ?? [];
    if (head && mediaType) return [{ type: "image", mediaType, data: url.slice(head.length) }];
    return text ? [{ type: "text", text }] : [];
  });
}

function joinText(parts: Part[]): string {
  return parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
}
