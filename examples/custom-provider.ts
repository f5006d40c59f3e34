// A whole model provider, for a server that speaks Ollama's chat API.
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { defineModel, type Message, type ModelProvider, type StepResult } from "@turnwise/providers";
import { TurnwiseError } from "@turnwise/transcript";

const codes: Record<number, string> = { 400: "bad-request", 401: "not-signed-in", 429: "rate-limited" };

export function acme(url: string): ModelProvider {
  return defineModel({
    id: "acme",
    async step({ model, instructions = "", messages, tools, signal }, emit) {
      const offered = tools.map((tool) => ({ type: "function", function: { ...tool, parameters: tool.inputSchema } }));
      const history = [{ role: "system", content: instructions }, ...messages.map(toWire)];
      const body = JSON.stringify({ model, messages: history, tools: offered });
      const calls: StepResult["calls"] = [];
      let usage: StepResult["usage"];
      let code = "unreachable";
      try {
        const response = await fetch(`${url}/api/chat`, { method: "POST", body, signal });
        code = response.ok ? "stream-cut" : (codes[response.status] ?? "server-error");
        if (!response.ok || !response.body) throw new Error(await response.text());
        for await (const line of createInterface(Readable.from(response.body))) {
          const { message, done, prompt_eval_count: inputTokens, eval_count: outputTokens } = JSON.parse(line);
          if (message.thinking) emit({ type: "reasoning.delta", text: message.thinking });
          if (message.content) emit({ type: "content.delta", text: message.content });
          for (const call of message.tool_calls ?? [])
            calls.push({ name: call.function.name, input: call.function.arguments });
          if (done) usage = { inputTokens, outputTokens };
        }
        if (!usage) throw new Error("The answer has no end.");
        return { calls, usage };
      } catch (cause) {
        throw new TurnwiseError({ code, problem: `Acme failed: ${cause}`, remedy: `Check ${url}.`, cause });
      }
    },
  });
}

function toWire(message: Message): object {
  const { role } = message;
  if (role === "user")
    return { role, content: message.parts.map((part) => ("text" in part ? part.text : "")).join("\n") };
  const calls = role === "assistant" ? message.calls.map(({ name, input }) => ({ name, arguments: input })) : [];
  return { role, content: message.text, tool_calls: calls.map((call) => ({ function: call })) };
}
