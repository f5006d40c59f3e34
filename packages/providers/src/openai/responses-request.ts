import type { JsonObject, Part } from "@turnwise/transcript";
import type { ToolSchema } from "@turnwise/transcript/plugin";
import type { Message, ModelRequest } from "@turnwise/transcript/provider";
import type { OpenAI } from "openai";
import type { Emit } from "../http/answer.ts";
import {
  dataUrl,
  hasText,
  inputOf,
  isFilled,
  ownData,
  readable,
  resultText,
  sendable,
  type ToolMessage,
} from "../http/history.ts";
import { parseJson, textOf, toJson } from "../http/json.ts";
import { lasting } from "../http/json-bytes.ts";
import { Memo } from "../http/memo.ts";
import { answerFormat, parametersOf } from "../http/schema.ts";
import { type Piece, piecesOf } from "../http/signed-turn.ts";
import { mayReason, openaiSettings } from "./traits.ts";

const messagePieces = new Memo<Piece[]>();
/** What each tool, message or piece of a message is sent as. */
const items = new Memo<JsonObject>();

/** A request that holds its whole history, so that OpenAI stores nothing and the log stays the only truth. */
export function responsesRequest(request: ModelRequest, provider: string, model: string, emit: Emit): JsonObject {
  const { instructions, tools, output, settings } = request;
  const choice = settings.toolChoice;
  const { effort, temperature } = openaiSettings(request, model, emit);
  const messages = sendable(request.messages);
  return {
    model,
    stream: true,
    store: false,
    include: mayReason(model) ? ["reasoning.encrypted_content"] : undefined,
    instructions: hasText(instructions) ? instructions : undefined,
    input: inputItems(messages, provider, request.model),
    prompt_cache_key: cacheKey(messages),
    ...(tools.length > 0 && {
      tools: tools.map((tool) => items.get(tool, [], () => lasting(functionTool(tool)))),
      tool_choice: typeof choice === "object" ? { type: "function", name: choice.name } : choice,
    }),
    reasoning: effort && { effort, summary: effort === "none" ? undefined : "auto" },
    temperature,
    max_output_tokens: settings.maxOutputTokens && Math.max(16, settings.maxOutputTokens),
    text: output && { format: { type: "json_schema", ...answerFormat(output) } },
  } satisfies { [Field in keyof OpenAI.Responses.ResponseCreateParams]?: unknown };
}

function functionTool({ name, description, inputSchema }: ToolSchema): JsonObject {
  // Left to its default, `strict` would make every optional argument required.
  return { type: "function", name, description, parameters: parametersOf(inputSchema), strict: false };
}

/** Sends requests that begin alike to one cache: the steps of a conversation, and those of its forks. */
function cacheKey([first]: Message[]): string {
  const opening =
    first?.role === "user" ? first.parts.map((part) => (part.type === "text" ? part.text : part.name)) : [];
  return process.getBuiltinModule("node:crypto").hash("sha256", opening.join("\n"), "hex").slice(0, 32);
}

/** Gives calls the ids that their model gave them. Ours stand in for one that a server has used twice. */
class CallIds {
  readonly #sent = new Map<string, string>();
  readonly #used = new Set<string>();

  /** Says whether `theirs` was taken. */
  adopt(ours: string, theirs: string): boolean {
    if (theirs === "" || this.#used.has(theirs)) return false;
    this.#used.add(theirs);
    this.#sent.set(ours, theirs);
    return true;
  }

  of(ours: string): string {
    return this.#sent.get(ours) ?? ours;
  }
}

/** A model's own items go back as it made them: OpenAI drops the reasoning that follows a changed one. */
function inputItems(messages: Message[], provider: string, model: string | undefined): JsonObject[] {
  const callIds = new CallIds();
  const input: JsonObject[] = [];
  for (const message of messages) {
    if (message.role === "user") {
      input.push(items.get(message, [], () => lasting({ role: "user", content: contentOf(message.parts) })));
    } else if (message.role === "tool") {
      const id = callIds.of(message.callId);
      input.push(items.get(message, [id], () => lasting(resultItem(message, id))));
    } else {
      const data = ownData(message, provider, model);
      const pieces = messagePieces.get(message, [data], () => piecesOf(message, data));
      for (const piece of pieces) input.push(pieceItem(piece, callIds));
    }
  }
  return input;
}

function pieceItem(piece: Piece, callIds: CallIds): JsonObject {
  if (piece.type === "reasoning") return items.get(piece, [], () => lasting({ ...piece.block }));
  if (piece.type === "text") return items.get(piece, [], () => lasting(messageItem(piece)));
  const isOwn = callIds.adopt(piece.call.id, textOf(piece.fields?.call_id));
  const id = callIds.of(piece.call.id);
  return items.get(piece, [id, isOwn], () => lasting(callItem(piece, id, isOwn)));
}

function resultItem(message: ToolMessage, id: string): JsonObject {
  const text = resultText(message);
  const output = message.attachments?.length ? contentOf([{ type: "text", text }, ...message.attachments]) : text;
  return { type: "function_call_output", call_id: id, output };
}

function messageItem({ text, phase, fields }: Extract<Piece, { type: "text" }>): JsonObject {
  // The empty line is what history put between two messages.
  const part = { type: "output_text", text: text.replace(/^\n\n/, "") };
  if (!fields) return { role: "assistant", content: [part], phase };
  const content = [{ ...part, annotations: [] }];
  return { type: "message", role: "assistant", id: fields.id, status: "completed", content, phase };
}

function callItem({ call, fields = {} }: Extract<Piece, { type: "call" }>, id: string, isOwn: boolean): JsonObject {
  const [written, original] = [toJson(inputOf(call)), textOf(fields.arguments)];
  // An approver may have changed the input since.
  const isUnchanged = original !== "" && JSON.stringify(parseJson(original)) === written;
  return {
    type: "function_call",
    ...(isOwn && { id: fields.id, status: "completed" }),
    call_id: id,
    name: call.name,
    arguments: isUnchanged ? original : written,
  };
}

function contentOf(parts: Part[]): JsonObject[] {
  return parts
    .filter(isFilled)
    .map(readable)
    .map((part) => {
      if (part.type === "text") return { type: "input_text", text: part.text };
      if (part.type === "image") return { type: "input_image", image_url: dataUrl(part), detail: "auto" };
      return { type: "input_file", filename: part.name ?? "file.pdf", file_data: dataUrl(part) };
    });
}
