import type { JsonObject, Part } from "@turnwise/transcript";
import type { Message, ModelRequest } from "@turnwise/transcript/provider";
import type { Emit } from "../http/answer.ts";
import { dataUrl, hasText, inputOf, isFilled, ownData, readable, resultText, sendable } from "../http/history.ts";
import { toJson } from "../http/json.ts";
import { ignored } from "../http/notices.ts";
import { answerFormat, parametersOf } from "../http/schema.ts";
import { piecesOf } from "../http/signed-turn.ts";

const neverReasons = /^(ft:)?(gpt-[34]|chatgpt)|-chat\b/;
const alwaysReasons = /^(ft:)?(o\d|gpt-([5-9]|\d\d)|codex)/;

/** A request that holds its whole history, so that OpenAI stores nothing and the log stays the only truth. */
export function responsesRequest(request: ModelRequest, provider: string, model: string, emit: Emit): JsonObject {
  const { instructions, tools, output, settings } = request;
  const choice = settings.toolChoice;
  const mayReason = !neverReasons.test(model);
  let { effort, temperature } = settings;
  if (effort && !mayReason) {
    ignored(request, emit, `${model} does not reason, so \`effort\` is ignored.`);
    effort = undefined;
  }
  if (temperature !== undefined && mayReason && alwaysReasons.test(model) && effort !== "none") {
    ignored(request, emit, `${model} takes no \`temperature\` while it reasons.`);
    temperature = undefined;
  }
  return {
    model,
    stream: true,
    store: false,
    include: mayReason ? ["reasoning.encrypted_content"] : undefined,
    instructions: hasText(instructions) ? instructions : undefined,
    input: sendable(request.messages).flatMap((message) => itemsOf(message, ownData(message, provider, request.model))),
    ...(tools.length > 0 && {
      // Left to its default, `strict` would make every optional argument required.
      tools: tools.map(({ name, description, inputSchema }) => ({
        type: "function",
        name,
        description,
        parameters: parametersOf(inputSchema),
        strict: false,
      })),
      tool_choice: typeof choice === "object" ? { type: "function", name: choice.name } : choice,
    }),
    reasoning: effort && { effort, summary: effort === "none" ? undefined : "auto" },
    temperature,
    max_output_tokens: settings.maxOutputTokens && Math.max(16, settings.maxOutputTokens),
    text: output && { format: { type: "json_schema", ...answerFormat(output) } },
  };
}

function itemsOf(message: Message, data: unknown): JsonObject[] {
  if (message.role === "user") return [{ role: "user", content: contentOf(message.parts) }];
  if (message.role === "tool") {
    const text = resultText(message);
    const output = message.attachments?.length ? contentOf([{ type: "text", text }, ...message.attachments]) : text;
    return [{ type: "function_call_output", call_id: message.callId, output }];
  }
  return piecesOf(message, data).map((piece) => {
    if (piece.type === "reasoning") return piece.block;
    if (piece.type === "text")
      return { role: "assistant", content: [{ type: "output_text", text: piece.text }], phase: piece.phase };
    const { call } = piece;
    return { type: "function_call", call_id: call.id, name: call.name, arguments: toJson(inputOf(call)) };
  });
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
