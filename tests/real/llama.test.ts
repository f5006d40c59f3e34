import { join } from "node:path";
import { openaiCompatible } from "@turnwise/providers/openai";
import { defineTool } from "@turnwise/tools";
import { afterAll, beforeAll, expect, test } from "vitest";
import { z } from "zod";
import { type LocalServer, startLocalServer, toolchain } from "./support/local-server.ts";
import { appOn, brief, question, realModelCases } from "./support/model-cases.ts";
import { chatModel, weightsOf } from "./support/ollama.ts";

const key = "llama-test-key";
const template = join(import.meta.dirname, "support", "tools-template.jinja");
let server: LocalServer;
beforeAll(async () => {
  server = await startLocalServer(join(toolchain, "llama", "bin", "llama-server"), "/health", (port) => ({
    args: [
      "-m",
      weightsOf(chatModel),
      "--port",
      `${port}`,
      "--api-key",
      key,
      "-c",
      "1024",
      "-np",
      "1",
      "-t",
      "1",
      "--chat-template-file",
      template,
    ],
  }));
});
afterAll(() => server.close());

const llama = (apiKey = key) => openaiCompatible({ id: "llama", baseURL: server.baseURL, apiKey });

realModelCases(() => ({ provider: llama(), model: "llama" }));

test("streams a tool call, and takes its result", async () => {
  const weather = defineTool({
    name: "weather",
    description: "The weather in a city",
    input: z.object({ city: z.enum(["Oslo", "Lima"]) }),
    execute: ({ city }) => `Mild in ${city}`,
  });
  // So small a model needs to be shown a call before it makes one.
  const chat = await appOn(llama(), { tools: [weather] }).conversations.import({
    messages: [
      { role: "user", parts: [{ type: "text", text: "Weather in Oslo?" }] },
      { role: "assistant", text: "", calls: [{ id: "call_1", name: "weather", input: { city: "Oslo" } }] },
      { role: "tool", callId: "call_1", name: "weather", text: "Mild in Oslo", isError: false },
      { role: "assistant", text: "It is mild.", calls: [] },
    ],
  });
  const settings = { toolChoice: "required", temperature: 0, maxOutputTokens: 40 } as const;
  const { status, activities } = await chat.send("Weather in Lima?", { settings, maxSteps: 2 }).result;
  expect(status).toBe("completed");
  expect(activities[0]).toMatchObject({ status: "completed", output: expect.stringMatching(/^Mild in (Oslo|Lima)$/) });
});

test.each([
  ["a wrong key", "wrong-key", question, "not-signed-in"],
  ["a prompt that does not fit", key, "word ".repeat(2_000), "context-overflow"],
])("reports %s", async (_, apiKey, prompt, code) => {
  const { error } = await appOn(llama(apiKey)).conversation().send(prompt, brief).result;
  expect(error?.code).toBe(code);
});
