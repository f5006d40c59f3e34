import { type JsonObject, type Part, TurnwiseError } from "@turnwise/transcript";
import type { ToolSchema } from "@turnwise/transcript/plugin";
import { forcesCall, type Message, type ModelRequest } from "@turnwise/transcript/provider";
import { fitEffort } from "../effort.ts";
import type { Emit } from "../http/answer.ts";
import {
  alternating,
  hasText,
  inputOf,
  paragraphs,
  readable,
  resultText,
  sendable,
  withOutputInWords,
} from "../http/history.ts";
import { ignored } from "../http/notices.ts";
import type { Abilities } from "./abilities.ts";
import { ollamaTool } from "./schema.ts";

interface WireMessage extends JsonObject {
  content: string;
}

/** The tools that go into the request. Ollama has no `tool_choice`, and refuses tools for a model without them. */
export function offeredTools(
  request: ModelRequest,
  model: string,
  abilities: Abilities,
  emit: Emit,
): readonly ToolSchema[] {
  const { tools, settings } = request;
  const choice = settings.toolChoice;
  const isForced = forcesCall(settings);
  if (tools.length === 0 || choice === "none") return [];
  if (!abilities.tools) {
    const problem = `${model} cannot use tools.`;
    const remedy = 'Choose a model for which `ollama show` lists "tools".';
    if (isForced) throw new TurnwiseError({ code: "unsupported", problem, remedy });
    emit({
      type: "notice",
      code: "tools-unsupported",
      level: "warning",
      message: `${problem} It answers without them. ${remedy}`,
    });
    return [];
  }
  if (isForced) ignored(request, emit, "Ollama cannot make a model call a tool, so it may answer in words.");
  return typeof choice === "object" ? tools.filter(({ name }) => name === choice.name) : tools;
}

/** `request.tools` must be what `offeredTools` gave. */
export function chatRequest(request: ModelRequest, model: string, abilities: Abilities, emit: Emit): JsonObject {
  const { tools, output, settings } = request;
  // A format is a grammar for all that the model writes, which leaves no room for a call.
  const instructions = output ? withOutputInWords(request) : request.instructions;
  const history = alternating(sendable(abilities.tools ? request.messages : request.messages.map(withoutCalls)));
  const messages = history.map((message) => wireMessage(message, abilities));
  if (hasText(instructions)) messages.unshift({ role: "system", content: instructions });
  const offered = tools.map(ollamaTool);

  const last = request.messages.at(-1);
  const newest = last?.role === "user" ? last.parts : last?.role === "tool" ? (last.attachments ?? []) : [];
  if (!abilities.vision && newest.some(({ type }) => type === "image")) {
    emit({
      type: "notice",
      code: "media-unsupported",
      level: "warning",
      message: `${model} cannot see, so images were left out.`,
    });
  }
  const tokens = Math.round(
    messages.reduce((sum, { content }) => sum + content.length, JSON.stringify(offered).length) / 4,
  );
  if (tokens > abilities.contextTokens) {
    const message = `The prompt has about ${tokens} tokens, and ${model} has a window of ${abilities.contextTokens}. Raise \`contextTokens\`, or send less.`;
    emit({ type: "notice", code: "prompt-too-long", level: "warning", message });
  }

  return {
    model,
    messages,
    tools: offered.length > 0 ? offered : undefined,
    format: offered.length > 0 ? undefined : output,
    think: thinkOf(request, model, abilities, emit),
    // Otherwise Ollama cuts a prompt that does not fit, and says nothing. Servers that lack these ignore them.
    truncate: false,
    shift: false,
    options: {
      num_ctx: abilities.contextTokens,
      temperature: settings.temperature,
      num_predict: settings.maxOutputTokens,
    },
  };
}

function thinkOf(
  request: ModelRequest,
  model: string,
  { thinking }: Abilities,
  emit: Emit,
): boolean | string | undefined {
  // A model with no levels takes any of them for "on". GPT-OSS cannot stop thinking.
  const levels = model.includes("gpt-oss") ? ["low", "medium", "high"] : ["none", "low", "medium", "high", "max"];
  const warn = (message: string): void => ignored(request, emit, `${model} ${message}`);
  const effort = fitEffort(request.settings.effort, thinking ? levels : [], warn);
  return effort === "none" ? false : effort;
}

/** The template of a model without tools would drop calls and results, and with them what another model did. */
function withoutCalls(message: Message): Message {
  if (message.role === "user") return message;
  if (message.role === "tool") {
    const text = `The result of ${message.name}: ${resultText(message)}`;
    return { role: "user", parts: [{ type: "text", text }, ...(message.attachments ?? [])] };
  }
  const calls = message.calls.map(({ name, input }) => `I called ${name} with ${JSON.stringify(input)}.`);
  return { role: "assistant", text: paragraphs([message.text, ...calls]), calls: [] };
}

function wireMessage(message: Message, abilities: Abilities): WireMessage {
  if (message.role === "user") return { role: "user", ...contentOf(message.parts, abilities) };
  if (message.role === "tool") {
    const content = contentOf([{ type: "text", text: resultText(message) }, ...(message.attachments ?? [])], abilities);
    return { role: "tool", tool_name: message.name, tool_call_id: message.callId, ...content };
  }
  const calls = message.calls.map((call) => ({ id: call.id, function: { name: call.name, arguments: inputOf(call) } }));
  return {
    role: "assistant",
    content: message.text,
    thinking: abilities.thinking && calls.length > 0 ? message.reasoning : undefined,
    tool_calls: calls.length > 0 ? calls : undefined,
  };
}

function contentOf(given: Part[], { vision }: Abilities): WireMessage {
  const texts: string[] = [];
  const images: unknown[] = [];
  for (const part of given.map(readable)) {
    if (part.type === "text") texts.push(part.text);
    else if (part.type === "image" && vision) images.push(part.data);
    else texts.push(`[${part.name ?? `An ${part.type}`} was left out: this model cannot read it.]`);
  }
  return { content: paragraphs(texts), images: images.length > 0 ? images : undefined };
}
