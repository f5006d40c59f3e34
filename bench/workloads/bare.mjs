// The least that a client can do: split the stream and `JSON.parse`, with no error handling, validation or storage.
import { tool } from "./scripts.mjs";

const wires = {
  chat: { path: "chat/completions", textOf: (frame) => frame.choices[0]?.delta.content },
  anthropic: { path: "messages", textOf: (frame) => frame.delta?.text },
  responses: { path: "responses", textOf: (frame) => frame.delta },
};

/** `post(url, body, onText)` sends a request, and resolves once it has passed on the whole answer. */
export function bareClient({ url, wire, note }, post) {
  const { path, textOf } = wires[wire];
  const parameters = { type: "object", properties: { text: { type: "string" } }, required: ["text"] };
  const tools = note && [{ type: "function", function: { ...tool, parameters } }];

  async function step(messages, onText) {
    const body = { model: "scripted", stream: true, tools, [wire === "responses" ? "input" : "messages"]: messages };
    let rest = "";
    let call;
    await post(`${url}/v1/${path}`, JSON.stringify(body), (piece) => {
      const lines = (rest + piece).split("\n");
      rest = lines.pop();
      for (const line of lines) {
        if (!line.startsWith("data: {")) continue;
        const frame = JSON.parse(line.slice(6));
        const text = textOf(frame);
        if (text) onText(text);
        const part = frame.choices?.[0]?.delta.tool_calls?.[0];
        if (part?.id) call = { id: part.id, type: "function", function: part.function };
        else if (part) call.function.arguments += part.function.arguments;
      }
    });
    return call;
  }

  return {
    async send(prompt, onText) {
      const messages = [{ role: "user", content: prompt }];
      for (let call = await step(messages, onText); call; call = await step(messages, onText)) {
        const content = note(JSON.parse(call.function.arguments).text);
        messages.push({ role: "assistant", tool_calls: [call] }, { role: "tool", tool_call_id: call.id, content });
      }
    },
  };
}
