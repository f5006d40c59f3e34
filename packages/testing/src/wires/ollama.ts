/** Ollama's own chat API. It has no rules about pairing. */
import type { Part } from "@turnwise/transcript";
import type { Message } from "@turnwise/transcript/provider";
import { type Answer, type Json, toolMessage, type Wire } from "./wire.ts";

export const ollama: Wire = {
  name: "ollama",
  streamType: "application/x-ndjson",
  read,
  *violations(body) {
    for (const { content, tool_calls } of body.messages) {
      if (typeof (content ?? "") !== "string") yield "A message's content must be a string.";
      if (tool_calls?.some((call: Json) => typeof call.function.arguments !== "object"))
        yield "A call's arguments must be an object.";
    }
  },
  stream(answer) {
    const line = (fields: object): string => `${JSON.stringify(fields)}\n`;
    const messages = [
      ...answer.reasoning.map((thinking) => ({ thinking })),
      ...answer.text.map((content) => ({ content })),
      ...(answer.calls.length > 0 ? [callsOf(answer)] : []),
    ];
    return { content: messages.map((message) => line(frame(answer, message))), ending: [line(finished(answer, {}))] };
  },
  whole: (answer) =>
    finished(answer, {
      content: answer.text.join(""),
      thinking: answer.reasoning.join("") || undefined,
      ...callsOf(answer),
    }),
  error: (_status, error) => ({ error }),
};

function read(body: Json): ReturnType<Wire["read"]> {
  const instructions: string[] = [];
  const messages: Message[] = [];
  // Ids are optional on this wire, where a result is matched to its call by order.
  let unanswered: string[] = [];
  for (const { role, content: text = "", images = [], thinking: reasoning, tool_calls = [] } of body.messages) {
    // The wire does not say what kind of image it carries.
    const parts: Part[] = [
      { type: "text", text },
      ...images.map((data: string) => ({ type: "image", mediaType: "image/*", data })),
    ];
    if (role === "system") instructions.push(text);
    else if (role === "user") messages.push({ role, parts });
    else if (role === "tool") messages.push(toolMessage(messages, unanswered.shift() ?? "", parts));
    else {
      const calls = (tool_calls as Json[]).map(({ id, function: call }, index) => ({
        id: id ?? `call-${messages.length}-${index}`,
        name: call.name,
        input: call.arguments,
      }));
      unanswered = calls.map(({ id }) => id);
      messages.push({ role: "assistant", text, calls, ...(reasoning && { reasoning }) });
    }
  }
  const tools = (body.tools ?? []).map(({ function: tool }: Json) => ({ name: tool.name, schema: tool.parameters }));
  return { instructions, messages, tools };
}

function callsOf({ calls }: Answer): object {
  if (calls.length === 0) return {};
  return { tool_calls: calls.map(({ name, input }, index) => ({ function: { index, name, arguments: input } })) };
}

function frame({ model }: Answer, message: object): object {
  return {
    model,
    created_at: new Date().toISOString(),
    message: { role: "assistant", content: "", ...message },
    done: false,
  };
}

function finished(answer: Answer, message: object): object {
  return {
    ...frame(answer, message),
    done: true,
    done_reason: answer.finish === "length" ? "length" : "stop",
    prompt_eval_count: answer.usage.inputTokens,
    eval_count: answer.usage.outputTokens,
  };
}
