// Each wire: the frames of an answer and of a call, with the fields that the vendors send, and where a request holds
// its tools' results.
import { tool } from "./scripts.mjs";

const model = "scripted";
const named = (type, fields) => `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`;

function chunk(fields) {
  const head = { id: "chatcmpl-0123456789", object: "chat.completion.chunk", created: 1_700_000_000, model };
  return `data: ${JSON.stringify({ ...head, ...fields })}\n\n`;
}

const choice = (delta, reason = null) => chunk({ choices: [{ index: 0, delta, finish_reason: reason }] });
const usage = { prompt_tokens: 10, completion_tokens: 10, total_tokens: 20 };
const finish = (reason) => `${choice({}, reason)}${chunk({ choices: [], usage })}data: [DONE]\n\n`;

const chat = {
  answer: {
    open: choice({ role: "assistant", content: "" }),
    delta: (content) => choice({ content }),
    close: () => finish("stop"),
  },
  call(step) {
    const call = { index: 0, id: `call_${step}`, type: "function", function: { name: tool.name, arguments: "" } };
    return {
      open: choice({ role: "assistant", tool_calls: [call] }),
      delta: (text) => choice({ tool_calls: [{ index: 0, function: { arguments: text } }] }),
      close: () => finish("tool_calls"),
    };
  },
  resultsIn: (messages) => messages.filter(({ role }) => role === "tool").map(({ content }) => content),
};

const counts = { input_tokens: 10, output_tokens: 10 };
const message = { id: "msg_0123456789", type: "message", role: "assistant" };

function blockReply(content_block, deltaOf, stop_reason) {
  return {
    open:
      named("message_start", { message: { ...message, model, content: [], stop_reason: null, usage: counts } }) +
      named("content_block_start", { index: 0, content_block }),
    delta: (text) => named("content_block_delta", { index: 0, delta: deltaOf(text) }),
    close: () =>
      named("content_block_stop", { index: 0 }) +
      named("message_delta", { delta: { stop_reason, stop_sequence: null }, usage: counts }) +
      named("message_stop"),
  };
}

const anthropic = {
  answer: blockReply({ type: "text", text: "" }, (text) => ({ type: "text_delta", text }), "end_turn"),
  call(step) {
    const block = { type: "tool_use", id: `toolu_${step}`, name: tool.name, input: {} };
    return blockReply(block, (partial_json) => ({ type: "input_json_delta", partial_json }), "tool_use");
  },
  resultsIn: (messages) =>
    messages
      .flatMap(({ content }) => content)
      .filter(({ type }) => type === "tool_result")
      .map(({ content }) => content),
};

const response = { id: "resp_0123456789", object: "response", created_at: 1_700_000_000, model };
const place = { item_id: message.id, output_index: 0, content_index: 0 };
const partOf = (text) => ({ type: "output_text", text, annotations: [] });

const openItem = (item) =>
  named("response.created", { response: { ...response, status: "in_progress", output: [] } }) +
  named("response.output_item.added", { output_index: 0, item: { ...item, status: "in_progress" } });

function closeItem(fields) {
  const item = { ...fields, status: "completed" };
  const whole = { ...response, status: "completed", output: [item], usage: { ...counts, total_tokens: 20 } };
  return (
    named("response.output_item.done", { output_index: 0, item }) + named("response.completed", { response: whole })
  );
}

const responses = {
  answer: {
    open: openItem({ ...message, content: [] }) + named("response.content_part.added", { ...place, part: partOf("") }),
    delta: (delta) => named("response.output_text.delta", { ...place, delta, logprobs: [] }),
    close: (text) =>
      named("response.output_text.done", { ...place, text }) +
      named("response.content_part.done", { ...place, part: partOf(text) }) +
      closeItem({ ...message, content: [partOf(text)] }),
  },
  call(step) {
    const item = { id: `fc_${step}`, type: "function_call", call_id: `call_${step}`, name: tool.name };
    const at = { item_id: item.id, output_index: 0 };
    return {
      open: openItem({ ...item, arguments: "" }),
      delta: (delta) => named("response.function_call_arguments.delta", { ...at, delta }),
      close: (json) =>
        named("response.function_call_arguments.done", { ...at, name: tool.name, arguments: json }) +
        closeItem({ ...item, arguments: json }),
    };
  },
  resultsIn: (items) => items.filter(({ type }) => type === "function_call_output").map(({ output }) => output),
};

export const wiresByPath = { "/v1/chat/completions": chat, "/v1/messages": anthropic, "/v1/responses": responses };
