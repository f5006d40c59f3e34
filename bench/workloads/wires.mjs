// The frames of one reply on each wire, with the fields that the vendors send.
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
  open: choice({ role: "assistant", content: "" }),
  delta: (content) => choice({ content }),
  close: () => finish("stop"),
};

export function chatCall(step) {
  const call = { index: 0, id: `call_${step}`, type: "function", function: { name: tool.name, arguments: "" } };
  return {
    open: choice({ role: "assistant", tool_calls: [call] }),
    delta: (text) => choice({ tool_calls: [{ index: 0, function: { arguments: text } }] }),
    close: () => finish("tool_calls"),
  };
}

const counts = { input_tokens: 10, output_tokens: 10 };
const message = { id: "msg_0123456789", type: "message", role: "assistant" };

const anthropic = {
  open:
    named("message_start", { message: { ...message, model, content: [], stop_reason: null, usage: counts } }) +
    named("content_block_start", { index: 0, content_block: { type: "text", text: "" } }),
  delta: (text) => named("content_block_delta", { index: 0, delta: { type: "text_delta", text } }),
  close: () =>
    named("content_block_stop", { index: 0 }) +
    named("message_delta", { delta: { stop_reason: "end_turn", stop_sequence: null }, usage: counts }) +
    named("message_stop"),
};

const response = { id: "resp_0123456789", object: "response", created_at: 1_700_000_000, model };
const place = { item_id: message.id, output_index: 0, content_index: 0 };
const partOf = (text) => ({ type: "output_text", text, annotations: [] });

const responses = {
  open:
    named("response.created", { response: { ...response, status: "in_progress", output: [] } }) +
    named("response.output_item.added", { output_index: 0, item: { ...message, status: "in_progress", content: [] } }) +
    named("response.content_part.added", { ...place, part: partOf("") }),
  delta: (delta) => named("response.output_text.delta", { ...place, delta, logprobs: [] }),
  close(text) {
    const item = { ...message, status: "completed", content: [partOf(text)] };
    const whole = { ...response, status: "completed", output: [item], usage: { ...counts, total_tokens: 20 } };
    return (
      named("response.output_text.done", { ...place, text }) +
      named("response.content_part.done", { ...place, part: partOf(text) }) +
      named("response.output_item.done", { output_index: 0, item }) +
      named("response.completed", { response: whole })
    );
  },
};

export const wiresByPath = { "/v1/chat/completions": chat, "/v1/messages": anthropic, "/v1/responses": responses };
