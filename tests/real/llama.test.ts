import { join } from "node:path";
import { openaiCompatible } from "@turnwise/providers/openai";
import { defineTool } from "@turnwise/tools";
import { afterAll, beforeAll, expect, test } from "vitest";
import { z } from "zod";
import { type LocalServer, startLocalServer, toolchain } from "./support/local-server.ts";
import { appOn, brief, question, realModelCases } from "./support/model-cases.ts";
import { chatModel, weightsOf } from "./support/ollama.ts";

const key = "llama-test-key";
let server: LocalServer;
beforeAll(async () => {
  server = await startLocalServer(join(toolchain, "llama", "bin", "llama-server"), "/health", (port) => ({
    args: ["-m", weightsOf(chatModel), "--port", `${port}`, "--api-key", key, "-c", "1024", "-np", "1", "-t", "1"],
  }));
});
afterAll(() => server.close());

const llama = (apiKey = key) => openaiCompatible({ id: "llama", baseURL: server.baseURL, apiKey });

realModelCases(() => ({ provider: llama(), model: "llama" }));

test("takes a history with a call and its result", async () => {
  const weather = defineTool({
    name: "weather",
    description: "The weather in a city",
    input: z.object({ city: z.string() }),
    execute: () => "Mild",
  });
  const app = appOn(llama(), { tools: [weather] });
  const chat = await app.conversations.import({
    messages: [
      { role: "user", parts: [{ type: "text", text: "Weather in Oslo?" }] },
      { role: "assistant", text: "", calls: [{ id: "call_1", name: "weather", input: { city: "Oslo" } }] },
      { role: "tool", callId: "call_1", name: "weather", text: "Mild", isError: false },
    ],
  });
  expect(await chat.send(question, brief).result).toMatchObject({ status: "completed" });
});

test.each([
  ["a wrong key", "wrong-key", question, "not-signed-in"],
  ["a prompt that does not fit", key, "word ".repeat(2_000), "context-overflow"],
])("reports %s", async (_, apiKey, prompt, code) => {
  const { error } = await appOn(llama(apiKey)).conversation().send(prompt, brief).result;
  expect(error?.code).toBe(code);
});
