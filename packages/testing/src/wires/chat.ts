/** OpenAI chat completions. The model's name selects Mistral's or DeepSeek's further rules. */
import type { Part } from "@turnwise/transcript";
import type { Message } from "@turnwise/transcript/provider";
import type { ResolvedCall } from "../calls.ts";
import {
  type Answer,
  argumentsOf,
  badToolNames,
  blocksOf,
  halves,
  type Json,
  mediaAt,
  newId,
  parseArguments,
  sse,
  textOf,
  toolMessage,
  type Wire,
} from "./wire.ts";

export const chat: Wire = {
  name: "chat",
  streamType: "text/event-stream",
  read,
  violations,
  stream,
  whole: (answer) => ({
    ...envelope(answer, "chat.completion"),
    choices: [{ index: 0, message: wholeMessage(answer), finish_reason: finishOf(answer) }],
    usage: usageOf(answer),
  }),
  error: openaiError,
};

export function openaiError(status: number, message: string, code?: string): unknown {
  const usual: Record<number, string> = { 401: "invalid_api_key", 429: "rate_limit_exceeded" };
  const type = status >= 500 ? "server_error" : "invalid_request_error";
  return { error: { message, type, param: null, code: code ?? usual[status] ?? null } };
}

function read(body: Json): ReturnType<Wire["read"]> {
  const instructions: string[] = [];
  const messages: Message[] = [];
  for (const { role, content, tool_calls, tool_call_id, reasoning_content: reasoning } of body.messages) {
    if (role === "user") messages.push({ role, parts: partsOf(content) });
    else if (role === "tool") messages.push(toolMessage(messages, tool_call_id, partsOf(content)));
    else if (role !== "assistant") instructions.push(textOf(content));
    else {
      const calls = (tool_calls ?? []).map(({ id, function: call }: Json) => ({
        id,
        name: call.name,
        input: parseArguments(call.arguments),
      }));
      messages.push({ role, text: textOf(content), calls, ...(reasoning && { reasoning }) });
    }
  }
  const tools = (body.tools ?? []).map(({ function: tool }: Json) => ({ name: tool.name, schema: tool.parameters }));
  return { instructions, messages, tools };
}

function partsOf(content: Json): Part[] {
  return blocksOf(content).map((block) => {
    if (block.type === "image_url") return mediaAt(block.image_url.url ?? block.image_url, "image");
    return block.type === "file" ? mediaAt(block.file.file_data, "file") : { type: "text", text: block.text ?? "" };
  });
}

function* violations(body: Json, model: string): Iterable<string> {
  if (body.messages.length === 0) yield "'messages' must not be empty.";
  yield* badToolNames(
    (body.tools ?? []).map((tool: Json) => tool.function.name),
    /^[\w-]{1,64}$/,
  );
  const unanswered = new Set<string>();
  const unpaired = (): string =>
    `An assistant message with 'tool_calls' must be followed by a tool message for each call: ${[...unanswered]}.`;
  for (const [index, message] of body.messages.entries()) {
    if (message.role === "tool") {
      if (!unanswered.delete(message.tool_call_id))
        yield `messages[${index}]: a tool message must answer a preceding call.`;
      continue;
    }
    if (unanswered.size > 0) yield unpaired();
    if (message.tool_calls?.length === 0) yield `messages[${index}].tool_calls must not be an empty array.`;
    if ((message.content ?? message.tool_calls ?? null) === null) yield `messages[${index}].content must not be null.`;
    for (const { id, function: call } of message.tool_calls ?? []) {
      if (id.length > 40) yield `messages[${index}]: the call id "${id}" is longer than 40 characters.`;
      if (unanswered.has(id)) yield `messages[${index}]: the call id "${id}" is used twice.`;
      if (typeof call.arguments !== "string") yield `messages[${index}]: a call's arguments must be a string.`;
      unanswered.add(id);
    }
  }
  if (unanswered.size > 0) yield unpaired();
  if (/stral/.test(model)) yield* mistralViolations(body.messages);
  if (/^deepseek-reasoner/.test(model)) yield* deepseekViolations(body.messages);
}

function* mistralViolations(messages: Json[]): Iterable<string> {
  for (const [index, message] of messages.entries()) {
    if ("reasoning_content" in message) yield `messages[${index}].reasoning_content: extra inputs are not permitted.`;
    if (message.role === "user" && messages[index - 1]?.role === "tool")
      yield "Unexpected role 'user' after role 'tool'.";
    for (const { id } of message.tool_calls ?? []) {
      if (!/^[a-zA-Z0-9]{9}$/.test(id)) yield `The call id "${id}" must be nine letters or digits.`;
    }
  }
}

function* deepseekViolations(messages: Json[]): Iterable<string> {
  for (const message of messages.slice(messages.findLastIndex(({ role }) => role === "user") + 1)) {
    if (message.tool_calls && typeof message.reasoning_content !== "string")
      yield "An assistant message of this tool loop lacks its reasoning_content.";
  }
}

function stream(answer: Answer, body: Json): ReturnType<Wire["stream"]> {
  const head = envelope(answer, "chat.completion.chunk");
  const chunk = (delta: object, finish_reason: string | null = null, usage?: object): string =>
    sse({ ...head, choices: [{ index: 0, delta, finish_reason }], usage });
  const content = [
    chunk({ role: "assistant", content: "" }),
    ...answer.reasoning.map((text) => chunk({ reasoning_content: text })),
    ...answer.text.map((text) => chunk({ content: text })),
    ...answer.calls.flatMap((call, index) => [
      chunk({ tool_calls: [{ index, ...wireCall(call, "", answer.model) }] }),
      ...halves(argumentsOf(call)).map((text) => chunk({ tool_calls: [{ index, function: { arguments: text } }] })),
    ]),
  ];
  // Mistral sends its usage unasked, with the last choice.
  const last = chunk({}, finishOf(answer), /stral/.test(body.model) ? usageOf(answer) : undefined);
  const usage = body.stream_options?.include_usage ? [sse({ ...head, choices: [], usage: usageOf(answer) })] : [];
  return { content, ending: [last, ...usage, "data: [DONE]\n\n"] };
}

function wholeMessage({ model, text, reasoning, calls }: Answer): object {
  return {
    role: "assistant",
    content: text.join("") || null,
    ...(reasoning.length > 0 && { reasoning_content: reasoning.join("") }),
    ...(calls.length > 0 && { tool_calls: calls.map((call) => wireCall(call, argumentsOf(call), model)) }),
  };
}

function wireCall({ name }: ResolvedCall, text: string, model: string): object {
  // Mistral takes back only ids like its own.
  const id = /stral/.test(model) ? newId("call").slice(-9) : newId("call");
  return { id, type: "function", function: { name, arguments: text } };
}

function envelope({ model }: Answer, object: string): object {
  return { id: newId("chatcmpl"), object, created: Math.floor(Date.now() / 1000), model };
}

function finishOf({ finish, calls }: Answer): string {
  if (finish) return finish === "length" ? "length" : "content_filter";
  return calls.length > 0 ? "tool_calls" : "stop";
}

function usageOf({ usage }: Answer): object {
  return {
    prompt_tokens: usage.inputTokens,
    completion_tokens: usage.outputTokens,
    total_tokens: usage.inputTokens + usage.outputTokens,
    prompt_tokens_details: { cached_tokens: usage.cacheReadTokens },
    completion_tokens_details: { reasoning_tokens: usage.reasoningTokens },
  };
}
