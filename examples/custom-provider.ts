// A whole model provider, on a vendor's own client: streaming, tools, usage and coded errors.
import { defineModel, type Message, type ModelProvider } from "@turnwise/providers";
import { TurnwiseError } from "@turnwise/transcript";
import type { OpenAI } from "openai";

const codes: Record<number, string> = { 400: "bad-request", 401: "not-signed-in", 429: "rate-limited" };

export const acme = (client: OpenAI): ModelProvider =>
  defineModel({
    id: "acme",
    async step({ model = "m1", instructions = "", messages, tools, signal }, emit) {
      const history = [{ role: "system" as const, content: instructions }, ...messages.map(toWire)];
      const offered = tools.map(({ inputSchema, ...tool }) => wrap({ ...tool, parameters: inputSchema }));
      const body = { model, messages: history, tools: orNone(offered), stream_options: { include_usage: true } };
      const stream = client.chat.completions.stream(body, { signal, maxRetries: 0 }); // The orchestrator retries.
      stream.on("content", (text) => emit({ type: "content.delta", text }));
      const { choices, usage } = await stream.finalChatCompletion().catch((cause) => {
        const code = cause.status ? (codes[cause.status] ?? "server-error") : "stream-cut";
        throw new TurnwiseError({ code, problem: `Acme failed: ${cause}`, remedy: `Check ${client.baseURL}.`, cause });
      });
      const calls = choices[0]?.message.tool_calls?.flatMap((call) => ("function" in call ? call.function : []));
      return { calls, usage: { inputTokens: usage?.prompt_tokens, outputTokens: usage?.completion_tokens } };
    },
  });

function toWire(from: Message): OpenAI.ChatCompletionMessageParam {
  if (from.role === "user") return { role: "user", content: from.parts.filter((part) => part.type === "text") };
  if (from.role === "tool") return { role: "tool", tool_call_id: from.callId, content: from.text };
  const calls = from.calls.map(({ id, name, input }) => ({ id, ...wrap({ name, arguments: JSON.stringify(input) }) }));
  return { role: "assistant", content: from.text, tool_calls: orNone(calls) };
}
const wrap = <Body>(body: Body) => ({ type: "function" as const, function: body });
const orNone = <Item>(list: Item[]) => (list.length > 0 ? list : undefined);
