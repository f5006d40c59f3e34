import { isStepCount, streamText, tool as toolOf } from "ai";
import { z } from "zod";
import { maxSteps, tool } from "../workloads/scripts.mjs";

async function providerFor(url, wire) {
  const options = { name: "bench", apiKey: "bench", baseURL: `${url}/v1` };
  if (wire === "chat") return (await import("@ai-sdk/openai-compatible")).createOpenAICompatible(options);
  if (wire === "responses") return (await import("@ai-sdk/openai")).createOpenAI(options);
  return (await import("@ai-sdk/anthropic")).createAnthropic(options);
}

export async function connect({ url, wire, note }) {
  const model = (await providerFor(url, wire))("scripted");
  const tools = note && {
    [tool.name]: toolOf({
      description: tool.description,
      inputSchema: z.object({ text: z.string() }),
      execute: ({ text }) => note(text),
    }),
  };
  return {
    async send(prompt, onText) {
      const result = streamText({ model, prompt, tools, stopWhen: isStepCount(maxSteps) });
      for await (const text of result.textStream) onText(text);
    },
  };
}
