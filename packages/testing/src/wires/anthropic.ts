/** Anthropic Messages. */
import type { Part } from "@turnwise/transcript";
import type { Message } from "@turnwise/transcript/provider";
import {
  type Answer,
  argumentsOf,
  badToolNames,
  blocksOf,
  halves,
  type Json,
  namedSse,
  newId,
  runsOf,
  sign,
  textOf,
  toolMessage,
  type Wire,
} from "./wire.ts";

const errorTypes: Record<number, string> = {
  400: "invalid_request_error",
  401: "authentication_error",
  402: "billing_error",
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
  429: "rate_limit_error",
  529: "overloaded_error",
};

export const anthropic: Wire = {
  name: "anthropic",
  streamType: "text/event-stream",
  read,
  violations,
  stream,
  whole: (answer) => ({
    ...opening(answer),
    content: outputsOf(answer).map(({ block }) => block),
    stop_reason: stopOf(answer),
  }),
  error: (status, message, code) => ({
    type: "error",
    error: { type: code ?? errorTypes[status] ?? "api_error", message },
  }),
};

const ofType = (blocks: Json[], type: string): Json[] => blocks.filter((block) => block.type === type);

function read(body: Json): ReturnType<Wire["read"]> {
  const instructions = [textOf(body.system)];
  const messages: Message[] = [];
  for (const { role, content } of body.messages) {
    const blocks = blocksOf(content);
    if (role === "system") instructions.push(textOf(blocks));
    else if (role === "assistant") {
      const calls = ofType(blocks, "tool_use").map(({ id, name, input }) => ({ id, name, input }));
      const reasoning = ofType(blocks, "thinking")
        .map(({ thinking }) => thinking)
        .join("");
      messages.push({ role, text: textOf(blocks), calls, ...(reasoning && { reasoning }) });
    } else {
      for (const result of ofType(blocks, "tool_result"))
        messages.push(toolMessage(messages, result.tool_use_id, partsOf(result.content), result.is_error));
      const parts = partsOf(blocks);
      if (parts.length > 0) messages.push({ role: "user", parts });
    }
  }
  const tools = (body.tools ?? []).map((tool: Json) => ({ name: tool.name, schema: tool.input_schema }));
  return { instructions, messages, tools };
}

function partsOf(content: Json): Part[] {
  return blocksOf(content).flatMap(({ type, text, source }): Part[] => {
    if (type === "text") return [{ type, text }];
    if (!source) return [];
    return [{ type: type === "image" ? "image" : "file", mediaType: source.media_type ?? "", data: source.data }];
  });
}

function* violations(body: Json): Iterable<string> {
  if (!(body.max_tokens > 0)) yield "max_tokens: this field is required.";
  if (body.thinking?.budget_tokens < 1024) yield "thinking.budget_tokens must be at least 1024.";
  yield* badToolNames(
    (body.tools ?? []).map(({ name }: Json) => name),
    /^[\w-]{1,128}$/,
  );

  const turns: { role: string; blocks: Json[] }[] = body.messages
    .filter(({ role }: Json) => role !== "system")
    .map(({ role, content }: Json) => ({ role, blocks: blocksOf(content) }));
  if (turns.length === 0) yield "messages: at least one message is required.";
  if (turns.some(({ role, blocks }, index) => blocks.length === 0 && (role === "user" || index < turns.length - 1)))
    yield "All messages must have content, except a final assistant message.";

  const blocks = turns.flatMap((turn) => turn.blocks);
  const marked = [body, ...(body.tools ?? []), ...blocksOf(body.system), ...blocks].filter(
    (block) => block.cache_control,
  );
  if (marked.length > 4) yield `At most 4 blocks may have cache_control, and ${marked.length} do.`;
  const ids = new Set<string>();
  for (const block of blocks) {
    yield* blockViolations(block);
    if (block.type !== "tool_use") continue;
    if (ids.has(block.id)) yield `tool_use ids must be unique: ${block.id}.`;
    ids.add(block.id);
  }
  yield* pairingViolations(runsOf(turns));
}

function* blockViolations(block: Json): Iterable<string> {
  if (block.type === "text" && block.text.trim() === "") yield "Text content blocks must contain non-whitespace text.";
  if (block.type === "thinking" && block.signature !== sign("anthropic", block.thinking))
    yield "Invalid `signature` in `thinking` block.";
  if (block.type === "tool_result" && block.is_error && !block.content?.length)
    yield "A tool_result's content cannot be empty if `is_error` is true.";
  if (block.type === "tool_result" && block.is_error && blocksOf(block.content).some(({ type }) => type !== "text"))
    yield "A tool_result's content must be all text if `is_error` is true.";
  if (block.type !== "tool_use") return;
  if (!/^[\w-]+$/.test(block.id)) yield `The tool_use id "${block.id}" may hold only letters, digits, "_" and "-".`;
  if (typeof block.input !== "object" || block.input === null || Array.isArray(block.input))
    yield "A tool_use block's input must be an object.";
}

function* pairingViolations(runs: { blocks: Json[] }[]): Iterable<string> {
  let unanswered = new Set<string>();
  for (const { blocks } of [...runs, { blocks: [] }]) {
    const results = ofType(blocks, "tool_result");
    for (const { tool_use_id: id } of results) {
      if (!unanswered.delete(id)) yield `The tool_result ${id} has no tool_use in the previous message.`;
    }
    if (unanswered.size > 0)
      yield `tool_use ids were found without tool_result blocks immediately after: ${[...unanswered]}.`;
    if (results.some((result, index) => blocks[index] !== result))
      yield "tool_result blocks must come first in their message.";
    unanswered = new Set(ofType(blocks, "tool_use").map(({ id }) => id));
  }
}

function outputsOf({ reasoning, text, calls }: Answer): { block: object; blank: object; deltas: object[] }[] {
  const thinking = reasoning.join("");
  const signature = sign("anthropic", thinking);
  const thought = {
    block: { type: "thinking", thinking, signature },
    blank: { thinking: "", signature: "" },
    deltas: [
      ...reasoning.map((piece) => ({ type: "thinking_delta", thinking: piece })),
      { type: "signature_delta", signature },
    ],
  };
  const said = {
    block: { type: "text", text: text.join("") },
    blank: { text: "" },
    deltas: text.map((piece) => ({ type: "text_delta", text: piece })),
  };
  const called = calls.map((call) => ({
    block: { type: "tool_use", id: newId("toolu"), name: call.name, input: call.input },
    blank: { input: {} },
    deltas: halves(argumentsOf(call)).map((partial_json) => ({ type: "input_json_delta", partial_json })),
  }));
  return [...(thinking ? [thought] : []), ...(text.length > 0 ? [said] : []), ...called];
}

function stream(answer: Answer): ReturnType<Wire["stream"]> {
  const message = opening(answer);
  const frames = [
    namedSse("message_start", { message: { ...message, usage: { ...message.usage, output_tokens: 1 } } }),
  ];
  let contentEnd = 1;
  for (const [index, { block, blank, deltas }] of outputsOf(answer).entries()) {
    frames.push(namedSse("content_block_start", { index, content_block: { ...block, ...blank } }));
    for (const delta of deltas) contentEnd = frames.push(namedSse("content_block_delta", { index, delta }));
    frames.push(namedSse("content_block_stop", { index }));
  }
  const usage = { output_tokens: answer.usage.outputTokens };
  frames.push(namedSse("message_delta", { delta: { stop_reason: stopOf(answer), stop_sequence: null }, usage }));
  frames.push(namedSse("message_stop", {}));
  return { content: frames.slice(0, contentEnd), ending: frames.slice(contentEnd) };
}

function opening({ model, usage }: Answer): Json {
  return {
    id: newId("msg"),
    type: "message",
    role: "assistant",
    model,
    content: [],
    stop_reason: null,
    stop_sequence: null,
    usage: {
      input_tokens: usage.inputTokens - usage.cacheReadTokens,
      cache_read_input_tokens: usage.cacheReadTokens,
      cache_creation_input_tokens: 0,
      output_tokens: usage.outputTokens,
    },
  };
}

function stopOf({ finish, calls }: Answer): string {
  if (finish) return finish === "length" ? "max_tokens" : "refusal";
  return calls.length > 0 ? "tool_use" : "end_turn";
}
