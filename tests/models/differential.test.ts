/** The same conversations through our adapters and through the vendors' AI SDK providers must send the same requests. */
import { createAnthropic } from "@ai-sdk/anthropic";
import { createDeepSeek } from "@ai-sdk/deepseek";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createGroq } from "@ai-sdk/groq";
import { createMistral } from "@ai-sdk/mistral";
import { createOpenAI } from "@ai-sdk/openai";
import { Orchestrator } from "@turnwise/core";
import { openaiCompatible } from "@turnwise/providers/openai";
import { type Reply, scriptedServer } from "@turnwise/testing";
import { defineTool } from "@turnwise/tools";
import { type LanguageModel, Output, stepCountIs, streamText, tool } from "ai";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { differencesBetween, explained } from "./differences.ts";
import { adapters } from "./support.ts";

Reflect.set(globalThis, "AI_SDK_LOG_WARNINGS", false);

const at = (url: string, version = "v1") => ({ baseURL: `${url}/${version}`, apiKey: "test-key" });
const vendors = {
  anthropic: [adapters.anthropic.create, "claude-sonnet-5-5", (url) => createAnthropic(at(url))],
  "anthropic, by budget": [adapters.anthropic.create, "claude-haiku-4-5", (url) => createAnthropic(at(url))],
  openai: [adapters.openai.create, "gpt-6.1-sol", (url) => createOpenAI(at(url))],
  google: [adapters.google.create, "gemini-3.8-flash", (url) => createGoogleGenerativeAI(at(url, "v1beta"))],
  "openai, chat": [
    (url) => openaiCompatible({ id: "chat", dialect: "openai", ...at(url) }),
    "gpt-5.1",
    (url) => createOpenAI(at(url)).chat,
  ],
  deepseek: [adapters.deepseek.create, "deepseek-flash", (url) => createDeepSeek(at(url))],
  groq: [adapters.groq.create, "qwen/qwen3.8-27b", (url) => createGroq(at(url))],
  mistral: [adapters.mistral.create, "mistral-small-latest", (url) => createMistral(at(url))],
} satisfies Record<string, [typeof adapters.chat.create, string, (url: string) => (model: string) => LanguageModel]>;

const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const weather = {
  description: "The weather in a city",
  schema: z.strictObject({ city: z.string(), days: z.number().optional() }),
};
const callFor = (city: string) => ({ name: "get_weather", input: { city } });

interface Conversation {
  script: Reply[];
  hasTools?: true;
  hasImage?: true;
  effort?: "high";
  limits?: { temperature?: number; maxOutputTokens?: number };
  output?: z.ZodType;
}

const conversations: Record<string, Conversation> = {
  text: { script: ["Mild."], limits: { temperature: 0.5, maxOutputTokens: 500 } },
  tools: { script: [{ text: "Looking.", calls: [callFor("Oslo"), callFor("Rome")] }, "Mild."], hasTools: true },
  image: { script: ["A dot."], hasImage: true },
  reasoning: { script: [{ reasoning: "Hm.", calls: [callFor("Oslo")] }, "Mild."], hasTools: true, effort: "high" },
  output: {
    script: ['{"sky":"clear","days":[1]}'],
    output: z.strictObject({ sky: z.enum(["clear", "grey"]), days: z.array(z.int().min(1).max(9)) }),
  },
};

type Vendor = (typeof vendors)[keyof typeof vendors];
const [instructions, text] = ["Be brief.", "How is the weather?"];

async function ours(
  [create, model]: Vendor,
  url: string,
  { hasTools, hasImage, effort, limits, output }: Conversation,
) {
  const provider = create(url);
  const { description, schema: input } = weather;
  const tools = hasTools ? [defineTool({ name: "get_weather", description, input, execute: () => "Mild" })] : [];
  const app = new Orchestrator({ providers: [provider], tools, maxRetries: 0 });
  onTestFinished(() => app.close());
  const image = hasImage ? [{ type: "image" as const, mediaType: "image/png", data: pixel }] : [];
  const chat = app.conversation({ model: `${provider.id}/${model}` });
  const { error } = await chat.send([{ type: "text", text }, ...image], {
    instructions,
    settings: { effort, ...limits },
    output,
  }).result;
  if (error) throw new Error(error.message);
}

async function theirs(
  [, model, create]: Vendor,
  url: string,
  { hasTools, hasImage, effort, limits, output }: Conversation,
) {
  const { description, schema: inputSchema } = weather;
  const image = hasImage ? [{ type: "file" as const, mediaType: "image/png", data: pixel }] : [];
  await streamText({
    model: create(url)(model),
    instructions,
    messages: [{ role: "user", content: [{ type: "text", text }, ...image] }],
    tools: hasTools && { get_weather: tool({ description, inputSchema, execute: () => "Mild" }) },
    output: output && Output.object({ schema: output, name: "answer" }),
    reasoning: effort,
    ...limits,
    // The log is our only store, so the like of it is OpenAI's stateless mode.
    providerOptions: { openai: { store: false } },
    stopWhen: stepCountIs(3),
    maxRetries: 0,
  }).text;
}

/** What one side sends in a conversation. */
async function requestsOf(side: typeof ours, vendor: Vendor, conversation: Conversation) {
  const server = await scriptedServer(conversation.script);
  onTestFinished(() => server.close());
  await side(vendor, server.url, conversation);
  expect(server.requests).toHaveLength(conversation.script.length);
  return server.requests.map(({ raw }) => ({ path: raw.path, ...raw.body }));
}

test.each(Object.keys(vendors) as (keyof typeof vendors)[])("%s differs only where we give a reason", async (name) => {
  const found = new Set<string>();
  for (const conversation of Object.values(conversations)) {
    const sent = [
      await requestsOf(ours, vendors[name], conversation),
      await requestsOf(theirs, vendors[name], conversation),
    ];
    for (const difference of differencesBetween(sent[0], sent[1])) found.add(difference);
  }
  const reasons = explained.filter(({ vendors }) => vendors.test(name));
  expect([...found].filter((difference) => !reasons.some(({ pattern }) => pattern.test(difference)))).toEqual([]);
  const outdated = reasons.filter(({ pattern }) => ![...found].some((difference) => pattern.test(difference)));
  expect(outdated).toEqual([]);
});
