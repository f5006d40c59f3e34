// The least that a client can do: split the stream and `JSON.parse`, with no error handling, validation or storage.
import { tool } from "./scripts.mjs";

const schema = { type: "object", properties: { text: { type: "string" } }, required: ["text"] };

/** `read` passes on a frame's text, and adds to `call` what the frame says of it. `record` gives a step's messages. */
const wires = {
  chat: {
    path: "chat/completions",
    field: "messages",
    offer: { type: "function", function: { ...tool, parameters: schema } },
    read(frame, call, onText) {
      const delta = frame.choices[0]?.delta;
      if (delta?.content) return onText(delta.content);
      const part = delta?.tool_calls?.[0];
      if (part?.id) call.id = part.id;
      else if (part) call.json += part.function.arguments;
    },
    record: ({ id, json }, _input, content) => [
      { role: "assistant", tool_calls: [{ id, type: "function", function: { name: tool.name, arguments: json } }] },
      { role: "tool", tool_call_id: id, content },
    ],
  },
  anthropic: {
    path: "messages",
    field: "messages",
    offer: { ...tool, input_schema: schema },
    read({ delta, content_block }, call, onText) {
      if (delta?.text) onText(delta.text);
      else if (delta?.partial_json) call.json += delta.partial_json;
      else if (content_block?.id) call.id = content_block.id;
    },
    record: ({ id }, input, content) => [
      { role: "assistant", content: [{ type: "tool_use", id, name: tool.name, input }] },
      { role: "user", content: [{ type: "tool_result", tool_use_id: id, content }] },
    ],
  },
  responses: {
    path: "responses",
    field: "input",
    offer: { type: "function", ...tool, parameters: schema },
    // A call's deltas are not needed, since its finished item holds all of the arguments.
    read({ type, delta, item }, call, onText) {
      if (type === "response.output_text.delta") onText(delta);
      else if (item?.call_id) Object.assign(call, { id: item.call_id, json: item.arguments });
    },
    record: ({ id, json }, _input, output) => [
      { type: "function_call", call_id: id, name: tool.name, arguments: json },
      { type: "function_call_output", call_id: id, output },
    ],
  },
};

/** `post(url, body, onText)` sends a request, and resolves once it has passed on the whole answer. */
export function bareClient({ url, wire, note }, post) {
  const { path, field, offer, read, record } = wires[wire];
  const tools = note && [offer];

  async function step(messages, onText) {
    const body = { model: "scripted", stream: true, tools, [field]: messages };
    const call = { id: "", json: "" };
    let rest = "";
    await post(`${url}/v1/${path}`, JSON.stringify(body), (piece) => {
      const lines = (rest + piece).split("\n");
      rest = lines.pop();
      for (const line of lines) if (line.startsWith("data: {")) read(JSON.parse(line.slice(6)), call, onText);
    });
    return call;
  }

  return {
    async send(prompt, onText) {
      const messages = [{ role: "user", content: prompt }];
      for (let call = await step(messages, onText); call.id; call = await step(messages, onText)) {
        const input = JSON.parse(call.json);
        messages.push(...record(call, input, note(input.text)));
      }
    },
  };
}
