import { createAnthropic } from "@ai-sdk/anthropic";
import { createDeepSeek } from "@ai-sdk/deepseek";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import type { LanguageModelV3 } from "@ai-sdk/provider";
import { Orchestrator } from "@turnwise/core";
import { fromAISDK } from "@turnwise/providers/ai-sdk";
import { fakeModel, providerConformance, scriptedServer } from "@turnwise/testing";
import { defineTool } from "@turnwise/tools";
import type { Provider } from "@turnwise/transcript/provider";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { rawServer, step } from "./support.ts";

const apiKey = "dummy-Secret-0123456789";
const models = {
  anthropic: (url: string) => createAnthropic({ apiKey, baseURL: `${url}/v1` })("claude-sonnet-4-5"),
  google: (url: string) => createGoogleGenerativeAI({ apiKey, baseURL: `${url}/v1beta` })("gemini-3.8-flash"),
  responses: (url: string) => createOpenAI({ apiKey, baseURL: `${url}/v1` })("gpt-5.5"),
  deepseek: (url: string) => createDeepSeek({ apiKey, baseURL: `${url}/v1` })("deepseek-v4-pro"),
};

function appOn(...providers: Provider[]) {
  const app = new Orchestrator({
    providers,
    tools: [defineTool({ name: "look", description: "Look", execute: () => "Seen." })],
  });
  onTestFinished(() => app.close());
  return app;
}

async function serve(script: Parameters<typeof scriptedServer>[0]) {
  const server = await scriptedServer(script);
  onTestFinished(() => server.close());
  return server;
}

describe.each(Object.entries(models))("%s", (name, create) => {
  providerConformance({
    name,
    test,
    afterAll,
    omit: ["agent cases"],
    setup: ({ url }) => ({ provider: () => fromAISDK(create(url), { id: name }) }),
  });

  test("hides its key in an error, and keeps the wait", async () => {
    const { url } = await rawServer((response) =>
      response.writeHead(429, { "retry-after": "7" }).end(`{"error":{"message":"Slow down, ${apiKey}"}}`),
    );
    await expect(step(fromAISDK(create(url)), { model: undefined })).rejects.toMatchObject({
      code: "rate-limited",
      retryAfterMs: 7000,
      message: expect.stringContaining("Slow down, [redacted]"),
    });
  });

  test("fails over when nobody listens", async () => {
    const { url, server } = await rawServer(() => {});
    server.close();
    const app = appOn(fromAISDK(create(url), { id: "first" }), fakeModel(["Here."]));
    expect(
      await app
        .conversation()
        .send("Hi", { model: ["first", "fake"] })
        .text(),
    ).toBe("Here.");
  });

  test.each([[[]], [["look"]]])("gives typed output with the tools %j", async (tools) => {
    const server = await serve(['{"city":"Paris"}']);
    const output = z.object({ city: z.string() });
    const result = await appOn(fromAISDK(create(server.url)))
      .conversation()
      .send("Where?", { output, tools }).result;
    expect(result.output).toEqual({ city: "Paris" });
    expect(JSON.stringify(server.requests[0]?.raw.body)).toContain("city");
  });
});

test.each([
  ["anthropic", /"signature":"[^"]/],
  ["google", /"thoughtSignature":"(?!skip)/],
  ["responses", /"encrypted_content":"[^"]/],
] as const)("%s gets its signed reasoning back", async (name, signed) => {
  const server = await serve([{ reasoning: "Hm.", calls: [{ name: "look", input: {} }] }, "Done."]);
  const chat = appOn(fromAISDK(models[name](server.url))).conversation();
  const result = await chat.send("Look.", { settings: { effort: "medium" } }).result;
  expect(result).toMatchObject({ text: "Done.", reasoning: "Hm.", usage: { inputTokens: 20, outputTokens: 10 } });
  expect(JSON.stringify(server.requests[1]?.raw.body)).toMatch(signed);
});

test.each([{ user: "ada" }, { openai: { user: "ada" } }])("passes on the options %j", async (vendorOptions) => {
  const server = await serve(["Hello."]);
  await step(fromAISDK(models.responses(server.url), { vendorOptions }), { model: undefined });
  expect(server.requests[0]?.raw.body).toMatchObject({ user: "ada", store: false });
});

/** A model that keeps what it was asked, and streams these parts. */
function handMade(specificationVersion: string, parts: object[] = []) {
  const asked: Parameters<LanguageModelV3["doStream"]>[0][] = [];
  const doStream = async (options: (typeof asked)[number]) => {
    asked.push(options);
    return { stream: ReadableStream.from(parts) };
  };
  return { specificationVersion: specificationVersion as "v3", provider: "acme.chat", modelId: "m1", doStream, asked };
}

const finish = (unified: string, raw?: string) => ({
  type: "finish",
  finishReason: { unified, raw },
  usage: { inputTokens: {}, outputTokens: {} },
});

test.each(["v1", "v2", "v5"])("refuses a model of the specification %s", (version) => {
  expect(() => fromAISDK(handMade(version))).toThrow(`version ${version} of the AI SDK's specification`);
});

test("refuses a model's name, and the name of another model", async () => {
  expect(() => fromAISDK("openai/gpt-5.5" as never)).toThrow("was not given a language model");
  await expect(step(fromAISDK(handMade("v4")), { model: "m2" })).rejects.toMatchObject({ code: "unknown-model" });
});

test("gives a v3 model its own form of a file, and says that it takes no effort", async () => {
  const model = handMade("v3", [finish("stop")]);
  const messages = [
    { role: "user" as const, parts: [{ type: "image" as const, mediaType: "image/png", data: "AAAA" }] },
  ];
  const { notices } = await step(fromAISDK(model), { messages, settings: { effort: "low" } });
  expect(model.asked[0]?.prompt).toEqual([
    { role: "user", content: [{ type: "file", mediaType: "image/png", data: "AAAA" }] },
  ]);
  expect(notices).toEqual(["setting-ignored"]);
});

test.each([
  [finish("other", "new_reason"), "server-error"],
  [finish("other"), "stream-cut"],
  [{ type: "error", error: { type: "overloaded_error", message: "Overloaded" } }, "overloaded"],
])("runs no call after %j", async (last, code) => {
  const call = { type: "tool-call", toolCallId: "1", toolName: "look", input: "{}" };
  await expect(step(fromAISDK(handMade("v4", [call, last])))).rejects.toMatchObject({ code });
});

test("commentary is not the answer, and goes back with its phase", async () => {
  const said = (phase: string, delta: string) => [
    { type: "text-start", id: delta, providerMetadata: { openai: { phase } } },
    { type: "text-delta", id: delta, delta },
  ];
  const texts = [...said("commentary", "Looking."), ...said("final_answer", "Noon."), ...said("commentary", "Bye.")];
  const model = handMade("v4", [...texts, finish("stop")]);
  const chat = appOn(fromAISDK(model)).conversation();
  expect(await chat.send("When?").text()).toBe("Noon.");
  await chat.send("Thanks.").result;
  expect(model.asked[1]?.prompt[1]?.content).toMatchObject([
    { text: "Looking.", providerOptions: { openai: { phase: "commentary" } } },
    { text: expect.stringContaining("Noon."), providerOptions: { openai: { phase: "final_answer" } } },
  ]);
});

test("text that stops for an unknown reason stands, with a notice", async () => {
  const model = handMade("v4", [{ type: "text-delta", id: "1", delta: "Noon." }, finish("other", "eos")]);
  expect(await step(fromAISDK(model))).toMatchObject({ text: "Noon.", notices: ["unknown-stop"] });
});
