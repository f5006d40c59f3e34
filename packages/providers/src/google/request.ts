import type { Content, GenerateContentConfig, Part as WirePart } from "@google/genai/web";
import type { JsonObject, Part } from "@turnwise/transcript";
import type { ModelRequest } from "@turnwise/transcript/provider";
import type { Emit } from "../http/answer.ts";
import {
  type AssistantMessage,
  alternating,
  hasText,
  inputOf,
  isFilled,
  ownData,
  readable,
  resultText,
  sendable,
  withOutputInWords,
} from "../http/history.ts";
import { ignored } from "../http/notices.ts";
import { parametersOf } from "../http/schema.ts";
import type { Signatures } from "./stream.ts";

export const readableMedia = /^(image|audio|video)\/|^application\/pdf$/;

/** What Google says to send for a call that Gemini did not make. */
const unsigned = "skip_thought_signature_validator";
const budgets: Record<string, number> = { none: 0, minimal: 512, low: 2_048, medium: 8_192 };
const modes = { auto: "AUTO", none: "NONE", required: "ANY" };

/** An alias such as `gemini-flash-latest` counts as the newest; another family, such as Gemma, as the oldest. */
function versionOf(model: string): number {
  if (!model.includes("gemini-")) return 0;
  return Number(/gemini-(\d+(\.\d+)?)/.exec(model)?.[1] ?? Number.POSITIVE_INFINITY);
}

export function contentsOf(request: ModelRequest, provider: string, model: string): Content[] {
  const contents: Content[] = [];
  const messages = alternating(sendable(request.messages));
  // A turn of results must hold one part for each call and nothing else, so their media follows it.
  let media: Part[] = [];
  for (const [index, message] of messages.entries()) {
    if (message.role === "user") {
      contents.push({ role: "user", parts: partsOf(message.parts) });
    } else if (message.role === "assistant") {
      const own = ownData(message, provider, request.model) as Signatures | undefined;
      contents.push({ role: "model", parts: modelParts(message, own?.version === 1 ? own : undefined, model) });
    } else {
      const { callId: id, name, isError, attachments = [] } = message;
      if (messages[index - 1]?.role !== "tool") contents.push({ role: "user", parts: [] });
      const response = { [isError ? "error" : "output"]: resultText(message) };
      contents.at(-1)?.parts?.push({ functionResponse: { id, name, response } });
      media.push(...attachments);
      if (messages[index + 1]?.role === "tool" || media.length === 0) continue;
      contents.push({ role: "user", parts: partsOf(media) });
      media = [];
    }
  }
  return contents;
}

export function configOf(request: ModelRequest, model: string, emit: Emit): GenerateContentConfig {
  const { tools, output, settings } = request;
  const choice = settings.toolChoice;
  // Before Gemini 3, a request may have tools or a format, but not both.
  const inWords = output && tools.length > 0 && versionOf(model) < 3;
  const instructions = inWords ? withOutputInWords(request) : request.instructions;
  const functionDeclarations = tools.map(({ name, description, inputSchema }) => ({
    name,
    description,
    // `parameters` refuses much of JSON Schema; this field takes it.
    parametersJsonSchema: parametersOf(inputSchema),
  }));
  const calling =
    typeof choice === "object"
      ? { mode: "ANY", allowedFunctionNames: [choice.name] }
      : choice && { mode: modes[choice] };
  // The SDK's enums are plain strings, and naming them would load it.
  return {
    systemInstruction: hasText(instructions) ? instructions : undefined,
    temperature: settings.temperature,
    maxOutputTokens: settings.maxOutputTokens,
    thinkingConfig: thinkingOf(request, model, emit),
    ...(tools.length > 0 && {
      tools: [{ functionDeclarations }],
      toolConfig: calling && { functionCallingConfig: calling },
    }),
    ...(output &&
      !inWords && { responseMimeType: "application/json", responseJsonSchema: { ...output, $schema: undefined } }),
  } as GenerateContentConfig;
}

function thinkingOf(request: ModelRequest, model: string, emit: Emit): JsonObject | undefined {
  const { effort } = request.settings;
  const version = versionOf(model);
  if (version < 2.5 || /image|tts/.test(model)) {
    if (effort) ignored(request, emit, `${model} takes no \`effort\`.`);
    return undefined;
  }
  if (!effort) return { includeThoughts: true };
  const canStop = version < 3 && !model.includes("-pro");
  if (effort === "none" && !canStop) ignored(request, emit, `${model} always thinks, so \`effort\` is \`low\`.`);
  const level = effort === "none" && !canStop ? "low" : effort;
  if (version >= 3) return { includeThoughts: true, thinkingLevel: level.toUpperCase() };
  return { includeThoughts: level !== "none", thinkingBudget: budgets[level] ?? 24_576 };
}

function modelParts({ text, calls }: AssistantMessage, own: Signatures | undefined, model: string): WirePart[] {
  const called = calls.map((call, index) => ({
    functionCall: { id: call.id, name: call.name, args: inputOf(call) },
    // Of parallel calls, only the first is signed.
    thoughtSignature: own?.calls[index] || (index === 0 && versionOf(model) >= 3 ? unsigned : undefined),
  }));
  const said = hasText(text) ? [{ text, thoughtSignature: own?.text }] : [];
  return [...(own?.builtIn ?? []), ...said, ...called];
}

function partsOf(parts: Part[]): WirePart[] {
  return parts
    .filter(isFilled)
    .map((part) => (part.type === "file" && !readableMedia.test(part.mediaType) ? readable(part) : part))
    .map((part) =>
      part.type === "text" ? { text: part.text } : { inlineData: { mimeType: part.mediaType, data: part.data } },
    );
}
