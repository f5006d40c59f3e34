import type { JsonObject, Part } from "@turnwise/transcript";
import type { ToolSchema } from "@turnwise/transcript/plugin";
import type { Message, ModelRequest } from "@turnwise/transcript/provider";
import {
  type AssistantMessage,
  alternating,
  dataUrl,
  hasText,
  inputOf,
  isFilled,
  ownData,
  paragraphs,
  readable,
  resultText,
  sendable,
  withOutputInWords,
} from "../http/history.ts";
import { listOf, merge, objectOf, toJson } from "../http/json.ts";
import { lasting } from "../http/json-bytes.ts";
import { Memo } from "../http/memo.ts";
import { answerFormat, parametersOf } from "../http/schema.ts";
import type { VendorOptions } from "../http/vendor-options.ts";
import type { ChatData } from "./chat-stream.ts";
import type { Dialect } from "./dialects.ts";

/** Builds request bodies. Each message and tool is serialized once, however many steps send it. */
export class ChatRequests {
  readonly #provider: string;
  readonly #dialect: Dialect;
  readonly #vendor: VendorOptions;
  readonly #plain = new WeakMap<Message, JsonObject>();
  /** Messages as they go to the model that made them. */
  readonly #signed = new WeakMap<Message, JsonObject>();
  readonly #tools = new Memo<JsonObject>();

  constructor(provider: string, dialect: Dialect, vendor: VendorOptions) {
    this.#provider = provider;
    this.#dialect = dialect;
    this.#vendor = vendor;
  }

  body(request: ModelRequest, model: string): JsonObject {
    const { settings, output } = request;
    const choice = settings.toolChoice;
    // llama.cpp and LM Studio refuse a named choice. Requiring the only tool on offer says the same to everyone.
    const tools = typeof choice === "object" ? request.tools.filter(({ name }) => name === choice.name) : request.tools;
    const inWords = output && tools.length > 0 && !this.#dialect.formatWithTools;
    const instructions = inWords ? withOutputInWords(request) : request.instructions;
    const fields = {
      model,
      stream: true,
      stream_options: this.#dialect.noStreamOptions ? undefined : { include_usage: true },
      temperature: settings.temperature,
      [this.#dialect.limitField ?? "max_tokens"]: settings.maxOutputTokens,
      tool_choice: tools.length === 0 ? undefined : typeof choice === "object" ? "required" : choice,
      response_format: output && !inWords ? { type: "json_schema", json_schema: answerFormat(output) } : undefined,
      ...(settings.effort && (this.#dialect.effort?.(settings.effort) ?? { reasoning_effort: settings.effort })),
    };

    const offered = [...tools.map((tool) => this.#tool(tool)), ...this.#vendor.toolsFor(request)];
    const isMarked = this.#dialect.marksCache?.test(model);
    const messages = this.#history(request);
    if (isMarked) messages.push(markedForCache(objectOf(messages.pop())));
    const system = { role: "system", content: instructions };
    if (hasText(instructions)) messages.unshift(isMarked ? markedForCache(system) : system);
    return {
      ...merge(fields, this.#vendor.fieldsFor(request)),
      tools: offered.length > 0 ? offered : undefined,
      messages,
    };
  }

  #history(request: ModelRequest): JsonObject[] {
    const messages = alternating(sendable(request.messages));
    const sent: JsonObject[] = [];
    // A tool's message holds only text, so its media follows the last result, as the user's.
    let media: Part[] = [];
    for (let index = 0; index < messages.length; index++) {
      const message = messages[index] as Message;
      if (message.role === "user" && media.length > 0) {
        sent.push({ role: "user", content: contentOf([...media, ...message.parts]) });
        media = [];
        continue;
      }
      sent.push(this.#message(message, request.model));
      if (message.role !== "tool") continue;
      if (message.attachments?.length)
        media.push({ type: "text", text: `From ${message.name}:` }, ...message.attachments);
      const next = messages[index + 1]?.role;
      if (next === "tool" || (next !== "user" && media.length === 0)) continue;
      if (this.#dialect.answersTools) sent.push({ role: "assistant", content: "I have the results." });
      if (next === "user") continue;
      sent.push({ role: "user", content: contentOf(media) });
      media = [];
    }
    return sent;
  }

  #message(message: Message, model: string | undefined): JsonObject {
    const data = ownData(message, this.#provider, model) as ChatData | undefined;
    const cache = data ? this.#signed : this.#plain;
    let sent = cache.get(message);
    if (!sent) {
      sent = lasting(wireMessage(message, data?.version === 1 ? data : undefined, this.#dialect));
      cache.set(message, sent);
    }
    return sent;
  }

  #tool(tool: ToolSchema): JsonObject {
    return this.#tools.get(tool, [], () => lasting(functionTool(tool)));
  }
}

function functionTool({ name, description, inputSchema }: ToolSchema): { type: string; function: JsonObject } {
  return { type: "function", function: { name, description, parameters: parametersOf(inputSchema) } };
}

/** The mark goes on the message's last text. */
function markedForCache(message: JsonObject): JsonObject {
  const parts = typeof message.content === "string" ? [{ type: "text", text: message.content }] : message.content;
  const content = listOf(parts).map(objectOf);
  const last = content.findLastIndex(({ type }) => type === "text");
  if (last !== -1) content[last] = { ...content[last], cache_control: { type: "ephemeral" } };
  return { ...message, content };
}

function wireMessage(message: Message, data: ChatData | undefined, dialect: Dialect): JsonObject {
  if (message.role === "user") return { role: "user", content: contentOf(message.parts) };
  if (message.role === "tool") return { role: "tool", tool_call_id: message.callId, content: resultText(message) };
  return wireAssistant(message, data, dialect);
}

function wireAssistant(
  { text, calls, reasoning }: AssistantMessage,
  data: ChatData | undefined,
  dialect: Dialect,
): JsonObject {
  const echoes = dialect.echo ? dialect.echo === "always" : data?.echo;
  const toolCalls = calls.map((call, index) => ({
    id: call.id,
    type: "function",
    function: { name: call.name, arguments: toJson(inputOf(call)) },
    extra_content: data?.extras?.[index] ?? undefined,
  }));
  // Many chat templates fail on null.
  let content: string | JsonObject[] = hasText(text) ? text : "";
  if (data?.blocks && reasoning) {
    const thinking = { type: "thinking", thinking: [{ type: "text", text: reasoning }] };
    content = content === "" ? [thinking] : [thinking, { type: "text", text }];
  }
  return {
    role: "assistant",
    content,
    reasoning_content: echoes === true ? (reasoning ?? "") : undefined,
    reasoning: echoes === "reasoning" ? reasoning : undefined,
    reasoning_details: data?.details,
    tool_calls: calls.length > 0 ? toolCalls : undefined,
  };
}

/** A plain string where it can be, since some servers take nothing else. */
function contentOf(given: Part[]): string | JsonObject[] {
  const parts = given.filter(isFilled).map(readable);
  if (parts.every((part) => part.type === "text")) return paragraphs(parts.map(({ text }) => text));
  return parts.map((part) => {
    if (part.type === "text") return { type: "text", text: part.text };
    if (part.type === "image") return { type: "image_url", image_url: { url: dataUrl(part) } };
    return { type: "file", file: { filename: part.name ?? "file.pdf", file_data: dataUrl(part) } };
  });
}
