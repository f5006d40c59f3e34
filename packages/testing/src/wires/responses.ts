/** OpenAI Responses, with nothing stored: each request holds its whole history. */
import type { Part } from "@turnwise/transcript";
import type { Message } from "@turnwise/transcript/provider";
import type { OfferedTool, ResolvedCall } from "../calls.ts";
import { openaiError } from "./chat.ts";
import {
  type Answer,
  argumentsOf,
  badToolNames,
  blocksOf,
  halves,
  type Json,
  mediaAt,
  namedSse,
  newId,
  parseArguments,
  sign,
  textOf,
  toolMessage,
  type Wire,
} from "./wire.ts";

export const responses: Wire = {
  name: "responses",
  streamType: "text/event-stream",
  read,
  violations,
  stream,
  whole: (answer, body) => finished(newId("resp"), answer, outputsOf(answer, body)),
  error: openaiError,
};

const isCall = ({ type }: Json): boolean => type === "function_call" || type === "custom_tool_call";
/** Codex also sends context, such as its goal, as an output that has a name in place of a call. */
const isResult = ({ type, name, call_id }: Json): boolean =>
  (type === "function_call_output" || type === "custom_tool_call_output") && (call_id !== undefined || !name);

function itemsOf({ input }: Json): Json[] {
  return typeof input === "string" ? [{ role: "user", content: input }] : input;
}

function read(body: Json): ReturnType<Wire["read"]> {
  const instructions: string[] = body.instructions ? [body.instructions] : [];
  const tools = toolsOf(body.tools ?? []);
  const messages: Message[] = [];
  const assistant = (): Extract<Message, { role: "assistant" }> => {
    if (messages.at(-1)?.role !== "assistant") messages.push({ role: "assistant", text: "", calls: [] });
    return messages.at(-1) as Extract<Message, { role: "assistant" }>;
  };
  for (const item of itemsOf(body)) {
    if (item.type === "additional_tools") tools.push(...toolsOf(item.tools));
    else if (item.type === "reasoning") assistant().reasoning = textOf(item.summary);
    else if (isResult(item)) messages.push(toolMessage(messages, item.call_id, partsOf(item.output)));
    else if (item.role === "user") messages.push({ role: "user", parts: partsOf(item.content) });
    else if (item.role === "assistant") assistant().text += textOf(item.content);
    else if (item.role) instructions.push(textOf(item.content));
    else if (isCall(item))
      assistant().calls.push({
        id: item.call_id,
        name: item.name,
        input: item.input ?? parseArguments(item.arguments),
      });
  }
  return { instructions, messages, tools };
}

function toolsOf(tools: Json[], namespace?: string): OfferedTool[] {
  return tools.flatMap((tool) =>
    tool.type === "namespace"
      ? toolsOf(tool.tools, tool.name)
      : { name: tool.name ?? tool.type, schema: tool.parameters, freeform: tool.type === "custom", namespace },
  );
}

function partsOf(content: Json): Part[] {
  return blocksOf(content).map((block) => {
    if (block.type === "input_image") return mediaAt(block.image_url, "image");
    return block.type === "input_file" ? mediaAt(block.file_data, "file") : { type: "text", text: block.text ?? "" };
  });
}

function* violations(body: Json): Iterable<string> {
  if (body.previous_response_id) yield `The previous response "${body.previous_response_id}" was not found.`;
  yield* badToolNames(
    toolsOf(body.tools ?? []).map(({ name }) => name),
    /^[\w-]{1,64}$/,
  );
  const items = itemsOf(body);
  const unanswered = new Set<string>();
  const ids = new Set(items.map(({ id }) => id));
  for (const [index, item] of items.entries()) {
    if (item.call_id?.length > 64) yield `input[${index}].call_id is longer than 64 characters.`;
    if (item.type === "function_call" && item.id && !item.id.startsWith("fc"))
      yield `input[${index}].id must begin with 'fc'.`;
    if (item.role === "assistant" && blocksOf(item.content).some(({ type }) => type === "input_text"))
      yield `input[${index}]: an assistant's content must be 'output_text' or 'refusal'.`;
    const [, reasoningId] = /_(rs_\w+)$/.exec(item.id ?? "") ?? [];
    if (reasoningId && !ids.has(reasoningId))
      yield `input[${index}] was provided without its required 'reasoning' item.`;
    if (isCall(item)) unanswered.add(item.call_id);
    if (isResult(item) && !unanswered.delete(item.call_id)) yield `No tool call found for the output ${item.call_id}.`;
    if (item.type !== "reasoning") continue;

    const [nonce = "", signature] = item.encrypted_content?.split(".") ?? [];
    const next = items[index + 1] ?? {};
    if (!Array.isArray(item.summary)) yield `Missing required parameter: 'input[${index}].summary'.`;
    if (!item.encrypted_content && body.store === false) yield `The item "${item.id}" was not found: 'store' is false.`;
    if (item.encrypted_content && signature !== sign("responses", nonce))
      yield `The encrypted content of input[${index}] could not be verified.`;
    if (!isCall(next) && next.role !== "assistant" && next.type !== "reasoning")
      yield `input[${index}], of type 'reasoning', was provided without its required following item.`;
  }
  for (const id of unanswered) yield `No tool output found for the call ${id}.`;
}

type Frame = [type: string, data: object];

/** An output item, as it begins and ends, with the frames in between. */
interface Output {
  item: Json;
  blank: object;
  deltas: Frame[];
  closing: Frame[];
}

function outputsOf(answer: Answer, body: Json): Output[] {
  const encrypted = body.include?.includes("reasoning.encrypted_content");
  const outputs = [...(answer.text.length > 0 ? [messageOutput(answer.text)] : []), ...answer.calls.map(callOutput)];
  if (answer.reasoning.length === 0) return outputs;
  const reasoning = reasoningOutput(answer.reasoning, encrypted);
  // An item that comes back with its id must bring its reasoning along, so the id says which that is.
  for (const { item } of outputs) item.id += `_${reasoning.item.id}`;
  return [reasoning, ...outputs];
}

function reasoningOutput(pieces: string[], encrypted: boolean): Output {
  const id = newId("rs");
  const part = { type: "summary_text", text: pieces.join("") };
  const at = { summary_index: 0 };
  return {
    item: {
      type: "reasoning",
      id,
      summary: [part],
      ...(encrypted && { encrypted_content: `${id}.${sign("responses", id)}` }),
    },
    blank: { summary: [], encrypted_content: undefined },
    deltas: [
      ["reasoning_summary_part.added", { ...at, part: { ...part, text: "" } }],
      ...pieces.map((delta): Frame => ["reasoning_summary_text.delta", { ...at, delta }]),
    ],
    closing: [
      ["reasoning_summary_text.done", { ...at, text: part.text }],
      ["reasoning_summary_part.done", { ...at, part }],
    ],
  };
}

function messageOutput(pieces: string[]): Output {
  const part = { type: "output_text", text: pieces.join(""), annotations: [] };
  const at = { content_index: 0 };
  return {
    item: { type: "message", id: newId("msg"), role: "assistant", status: "completed", content: [part] },
    blank: { status: "in_progress", content: [] },
    deltas: [
      ["content_part.added", { ...at, part: { ...part, text: "" } }],
      ...pieces.map((delta): Frame => ["output_text.delta", { ...at, delta }]),
    ],
    closing: [
      ["output_text.done", { ...at, text: part.text }],
      ["content_part.done", { ...at, part }],
    ],
  };
}

function callOutput(call: ResolvedCall): Output {
  const [type, prefix, field] = call.freeform
    ? ["custom_tool_call", "ctc", "input"]
    : ["function_call", "fc", "arguments"];
  const { name, namespace } = call;
  const text = argumentsOf(call);
  return {
    item: { type, id: newId(prefix), call_id: newId("call"), name, namespace, status: "completed", [field]: text },
    blank: { status: "in_progress", [field]: "" },
    deltas: halves(text).map((delta) => [`${type}_${field}.delta`, { delta }]),
    closing: [[`${type}_${field}.done`, { [field]: text }]],
  };
}

function stream(answer: Answer, body: Json): ReturnType<Wire["stream"]> {
  const id = newId("resp");
  const outputs = outputsOf(answer, body);
  const frames: string[] = [];
  const send = (type: string, data: object): number =>
    frames.push(namedSse(`response.${type}`, { sequence_number: frames.length, ...data }));

  let contentEnd = send("created", {
    response: {
      id,
      object: "response",
      created_at: Math.floor(Date.now() / 1000),
      status: "in_progress",
      model: answer.model,
      output: [],
    },
  });
  for (const [output_index, { item, blank, deltas, closing }] of outputs.entries()) {
    const at = { output_index, item_id: item.id };
    send("output_item.added", { output_index, item: { ...item, ...blank } });
    for (const [type, data] of deltas) contentEnd = send(type, { ...at, ...data });
    for (const [type, data] of closing) send(type, { ...at, ...data });
    send("output_item.done", { output_index, item });
  }
  send(answer.finish ? "incomplete" : "completed", { response: finished(id, answer, outputs) });
  return { content: frames.slice(0, contentEnd), ending: frames.slice(contentEnd) };
}

function finished(id: string, { model, finish, usage }: Answer, outputs: Output[]): object {
  return {
    id,
    object: "response",
    created_at: Math.floor(Date.now() / 1000),
    model,
    status: finish ? "incomplete" : "completed",
    incomplete_details: finish ? { reason: finish === "length" ? "max_output_tokens" : "content_filter" } : null,
    output: outputs.map(({ item }) => item),
    usage: {
      input_tokens: usage.inputTokens,
      input_tokens_details: { cached_tokens: usage.cacheReadTokens },
      output_tokens: usage.outputTokens,
      output_tokens_details: { reasoning_tokens: usage.reasoningTokens },
      total_tokens: usage.inputTokens + usage.outputTokens,
    },
  };
}
