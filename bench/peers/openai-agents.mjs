import { Agent, OpenAIProvider, Runner, setTracingDisabled, tool as toolOf } from "@openai/agents";
import { z } from "zod";
import { maxSteps, tool } from "../workloads/scripts.mjs";

export function connect({ url, wire, note }) {
  // Its docs advise this for any server but OpenAI's, to which traces would be sent.
  setTracingDisabled(true);
  const modelProvider = new OpenAIProvider({ apiKey: "bench", baseURL: `${url}/v1`, useResponses: wire !== "chat" });
  const runner = new Runner({ modelProvider });
  const execute = ({ text }) => note(text);
  const tools = note ? [toolOf({ ...tool, parameters: z.object({ text: z.string() }), execute })] : [];
  const agent = new Agent({ name: "Bench", model: "scripted", tools });
  return {
    async send(prompt, onText) {
      const result = await runner.run(agent, prompt, { stream: true, maxTurns: maxSteps });
      for await (const { type, data } of result) {
        if (type === "raw_model_stream_event" && data.type === "output_text_delta") onText(data.delta);
      }
      await result.completed;
    },
  };
}
