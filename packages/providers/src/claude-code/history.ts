/** Neutral history to and from Anthropic's content blocks. */
import type { MediaPart, Part } from "@turnwise/transcript";
import type { Message } from "@turnwise/transcript/provider";
import { type ApiMessage, type Block, hostPrefix } from "./protocol.ts";

export function blocksOf(content: string | Block[] | undefined): Block[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []);
}

/** The API refuses a blank text block. */
export function toBlocks(parts: readonly Part[]): Block[] {
  return parts.flatMap((part): Block[] => {
    if (part.type === "text") return part.text.trim() ? [{ type: "text", text: part.text }] : [];
    const { mediaType, name: title, data = "" } = part;
    const source = { type: "base64", media_type: mediaType, data };
    if (part.type === "image") return [{ type: "image", source }];
    if (mediaType === "application/pdf") return [{ type: "document", title, source }];
    if (!/^text\/|json|xml|yaml/.test(mediaType)) {
      return [{ type: "text", text: `[The file ${title ?? mediaType} could not be attached.]` }];
    }
    const text = Buffer.from(data, "base64").toString();
    return [{ type: "document", title, source: { type: "text", media_type: "text/plain", data: text } }];
  });
}

/** Reasoning is left out: the API refuses what it did not sign. */
export function toApiMessages(messages: readonly Message[], hostTools: ReadonlySet<string>): ApiMessage[] {
  const result: { role: string; content: Block[] }[] = [];
  for (const message of messages) {
    const role = message.role === "assistant" ? "assistant" : "user";
    const content = contentOf(message, hostTools);
    const last = result.at(-1);
    // The results of parallel calls have to share one message.
    if (last?.role === role && message.role !== "user") last.content.push(...content);
    else if (content.length > 0) result.push({ role, content });
  }
  return result;
}

function contentOf(message: Message, hostTools: ReadonlySet<string>): Block[] {
  if (message.role === "user") return toBlocks(message.parts);
  const text = { type: "text", text: message.text } as const;
  if (message.role === "tool") {
    const content = toBlocks([text, ...(message.attachments ?? [])]);
    return [{ type: "tool_result", tool_use_id: safe(message.callId), content, is_error: message.isError }];
  }
  const calls = message.calls.map(({ id, name, input }) => ({
    type: "tool_use",
    id: safe(id),
    // A model repeats the names that it sees, so a host tool appears under the name that works here.
    name: hostTools.has(name) ? hostPrefix + name : safe(name),
    input: typeof input === "object" && input !== null && !Array.isArray(input) ? input : { input },
  }));
  return [...toBlocks([text]), ...calls];
}

function safe(name: string): string {
  return name.replace(/[^\w-]/g, "_");
}

export function partsOf(blocks: Block[]): Part[] {
  return blocks.flatMap(({ type, text, source, title }): Part[] => {
    if (type === "text") return text ? [{ type, text }] : [];
    if (source?.type === "text") return [{ type: "text", text: source.data }];
    if (source?.type !== "base64") return [];
    const media = { mediaType: source.media_type, data: source.data, ...(title && { name: title }) };
    return [{ type: type === "image" ? "image" : "file", ...media }];
  });
}

/** A `tool_result` block's text and attachments. */
export function resultOf({ content }: Block): { text: string; attachments?: MediaPart[] } {
  const parts = partsOf(blocksOf(content));
  const attachments = parts.filter((part) => part.type !== "text");
  const text = parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
  return { text, ...(attachments.length > 0 && { attachments }) };
}

/** What Claude Code writes in the user's name. */
const madeUp = /^(\[Request interrupted by user|<(command-name|command-message|local-command-\w+|system-reminder)>)/;

/** One stored message as neutral ones, not yet paired. */
export function fromApiMessage({ role, content, model }: ApiMessage): Message[] {
  const blocks = blocksOf(content);
  if (role === "assistant") {
    const text = blocks.flatMap((block) => (block.type === "text" && block.text ? [block.text] : [])).join("\n\n");
    const calls = blocks
      .filter(({ type }) => type === "tool_use")
      .map(({ id = "", name, input }) => ({ id, name: name?.replace(hostPrefix, "") || "unknown", input }));
    return model === "<synthetic>" || (!text && calls.length === 0) ? [] : [{ role, text, calls }];
  }
  const results = blocks
    .filter(({ type }) => type === "tool_result")
    .map(
      (block): Message => ({
        role: "tool",
        callId: block.tool_use_id ?? "",
        name: "",
        isError: block.is_error === true,
        ...resultOf(block),
      }),
    );
  const parts = partsOf(blocks.filter(({ text = "" }) => !madeUp.test(text)));
  return parts.length > 0 ? [...results, { role: "user", parts }] : results;
}
