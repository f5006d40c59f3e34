import { chat, maxIterations, toolDefinition } from "@tanstack/ai";
import { openaiCompatibleText } from "@tanstack/ai-openai/compatible";
import { maxSteps, tool } from "../workloads/scripts.mjs";

async function toolFor(note) {
  const { z } = await import("zod");
  return toolDefinition({ ...tool, inputSchema: z.object({ text: z.string() }) }).server(({ text }) => note(text));
}

export async function connect({ url, wire, note }) {
  const api = wire === "chat" ? "chat-completions" : "responses";
  const adapter = openaiCompatibleText("scripted", { apiKey: "bench", baseURL: `${url}/v1`, api });
  const tools = note && [await toolFor(note)];
  let threads = 0;
  return {
    async send(prompt, onText) {
      const messages = [{ role: "user", content: prompt }];
      const threadId = `thread-${threads++}`;
      const stream = chat({ adapter, threadId, messages, tools, agentLoopStrategy: maxIterations(maxSteps) });
      for await (const chunk of stream) {
        if (chunk.type === "TEXT_MESSAGE_CONTENT") onText(chunk.delta);
      }
    },
  };
}
