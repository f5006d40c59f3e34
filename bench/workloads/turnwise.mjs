import { Orchestrator } from "@turnwise/core";
import { maxSteps, tool } from "./scripts.mjs";

async function providerFor(url, wire) {
  const options = { id: "bench", apiKey: "bench", baseURL: `${url}/v1` };
  if (wire === "chat") return (await import("@turnwise/providers/openai")).openaiCompatible(options);
  if (wire === "responses") return (await import("@turnwise/providers/openai")).openai(options);
  return (await import("@turnwise/providers/anthropic")).anthropic({ ...options, baseURL: url });
}

async function toolFor(note) {
  const [{ defineTool }, { z }] = await Promise.all([import("@turnwise/tools"), import("zod")]);
  return defineTool({ ...tool, input: z.object({ text: z.string() }), execute: ({ text }) => note(text) });
}

export async function connect({ url, wire, note, database, model = "scripted" }) {
  const app = new Orchestrator({
    providers: [await providerFor(url, wire)],
    tools: note && [await toolFor(note)],
    store: database && (await import("@turnwise/core/sqlite")).sqliteStore(database),
    maxSteps,
  });
  return {
    async send(prompt, onText) {
      const turn = app.conversation({ model: `bench/${model}` }).send(prompt);
      for await (const event of turn) if (event.type === "content.delta") onText(event.text);
      await turn.text();
    },
    close: () => app.close(),
  };
}
