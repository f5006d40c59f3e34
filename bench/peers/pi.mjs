import { Agent } from "@earendil-works/pi-agent-core";
import { createModels, createProvider } from "@earendil-works/pi-ai";
import { obj, str } from "@earendil-works/pi-schema";
import { tool } from "../workloads/scripts.mjs";

const apis = {
  chat: ["openai-completions", "openAICompletionsApi"],
  responses: ["openai-responses", "openAIResponsesApi"],
  anthropic: ["anthropic-messages", "anthropicMessagesApi"],
};

export async function connect({ url, wire, note }) {
  const [api, factory] = apis[wire];
  const model = {
    id: "scripted",
    name: "Scripted",
    api,
    provider: "bench",
    baseUrl: wire === "anthropic" ? url : `${url}/v1`,
    reasoning: false,
    input: ["text"],
    cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
    contextWindow: 10_000_000,
    maxTokens: 32_000,
  };
  const models = createModels();
  models.setProvider(
    createProvider({
      id: "bench",
      auth: { apiKey: { name: "Bench", resolve: async () => ({ auth: { apiKey: "bench" } }) } },
      models: [model],
      api: (await import(`@earendil-works/pi-ai/api/${api}.lazy`))[factory](),
    }),
  );
  const execute = async (_id, { text }) => ({ content: [{ type: "text", text: note(text) }], details: {} });
  const tools = note ? [{ ...tool, label: tool.name, parameters: obj({ text: str() }), execute }] : [];
  return {
    async send(prompt, onText) {
      const agent = new Agent({ initialState: { model, tools }, streamFn: models.streamSimple.bind(models) });
      agent.subscribe(({ type, assistantMessageEvent: event }) => {
        if (type === "message_update" && event.type === "text_delta") onText(event.delta);
      });
      await agent.prompt(prompt);
    },
  };
}
