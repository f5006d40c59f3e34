import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { HttpModelOptions } from "@turnwise/providers";
import { anthropic } from "@turnwise/providers/anthropic";
import { google } from "@turnwise/providers/google";
import { ollama } from "@turnwise/providers/ollama";
import { lmstudio, openai, openaiCompatible } from "@turnwise/providers/openai";
import { scriptedServer } from "@turnwise/testing";
import type { Message, ModelEvent, ModelProvider, ModelRequest } from "@turnwise/transcript/provider";
import { onTestFinished } from "vitest";

type Create = (url: string, options?: HttpModelOptions) => ModelProvider;

const hosted = { env: {}, apiKey: "test-key" };
const compatible =
  (dialect?: "deepseek" | "groq" | "mistral" | "openrouter"): Create =>
  (url, options) =>
    openaiCompatible({ id: "chat", baseURL: `${url}/v1`, dialect, ...options });

/** One adapter for each wire, with a model name that makes the scripted server apply that vendor's rules. */
export const wires = {
  chat: { model: "m1", create: compatible() },
  openai: { model: "gpt-5.5", create: (url, options) => openai({ ...hosted, baseURL: `${url}/v1`, ...options }) },
  anthropic: {
    model: "claude-sonnet-5-5",
    create: (url, options) => anthropic({ ...hosted, baseURL: url, ...options }),
  },
  google: { model: "gemini-3.8-flash", create: (url, options) => google({ ...hosted, baseURL: url, ...options }) },
  ollama: { model: "m1", create: (url, options) => ollama({ env: {}, baseURL: url, ...options }) },
} satisfies Record<string, { model: string; create: Create }>;

export const adapters = {
  ...wires,
  lmstudio: { model: "m1", create: (url, options) => lmstudio({ baseURL: url, ...options }) },
  mistral: { model: "mistral-large-latest", create: compatible("mistral") },
  deepseek: { model: "deepseek-reasoner", create: compatible("deepseek") },
  groq: { model: "m1", create: compatible("groq") },
  openrouter: { model: "m1", create: compatible("openrouter") },
} satisfies Record<string, { model: string; create: Create }>;

export const tools = [
  {
    name: "get_weather",
    description: "The weather in a city",
    inputSchema: {
      type: "object",
      properties: { city: { type: "string" }, days: { type: "number" } },
      required: ["city"],
    },
  },
  { name: "get_time", description: "The time", inputSchema: { type: "object" } },
];

export const user = (text: string): Message => ({ role: "user", parts: [{ type: "text", text }] });

/** Runs one step and gathers what it streamed. */
export async function step(provider: ModelProvider, request: Partial<ModelRequest> = {}) {
  const events: ModelEvent[] = [];
  const defaults = {
    model: "m1",
    messages: [user("Hi")],
    tools: [],
    settings: {},
    signal: new AbortController().signal,
  };
  const result = await provider.step({ ...defaults, ...request }, (event) => events.push(event));
  const joined = (type: string) =>
    events.map((event) => (event.type === type && "text" in event ? event.text : "")).join("");
  const notices = events.flatMap((event) => (event.type === "notice" ? [event.code] : []));
  return {
    ...result,
    text: joined("content.delta"),
    reasoning: joined("reasoning.delta"),
    streamedArguments: joined("call.delta"),
    notices,
  };
}

/** An adapter on a scripted server of its own. Both end with the test. */
export async function scripted(
  name: keyof typeof adapters,
  script: Parameters<typeof scriptedServer>[0],
  options?: HttpModelOptions,
) {
  const server = await scriptedServer(script);
  const provider = adapters[name].create(server.url, options);
  onTestFinished(async () => {
    await provider.close?.();
    await server.close();
  });
  return {
    server,
    provider,
    step: (request?: Partial<ModelRequest>) => step(provider, { model: adapters[name].model, ...request }),
    body: () => server.requests.at(-1)?.raw.body,
  };
}

/** A server that sends exactly what the handler writes. It ends with the test. */
export async function rawServer(handle: (response: ServerResponse, request: IncomingMessage, body: string) => unknown) {
  const requests: IncomingMessage[] = [];
  const server = createServer(async (request, response) => {
    requests.push(request);
    await handle(response, request, Buffer.concat(await request.toArray()).toString());
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return { server, requests, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

/** A `fetch` whose reply comes in exactly these reads, which no socket would promise. */
export function replying(reads: (string | Uint8Array)[]): typeof fetch {
  return async (url) =>
    String(url).endsWith("/api/show")
      ? Response.json({ capabilities: ["tools", "thinking"] })
      : new Response(ReadableStream.from(reads.map((read) => Buffer.from(read))));
}

/** For an adapter whose `fetch` goes nowhere. */
export const nowhere = "http://model.invalid";

export const sse = (frame: unknown) => `data: ${JSON.stringify(frame)}\n\n`;
export const delta = (fields: object) => sse({ choices: [{ index: 0, delta: fields, finish_reason: null }] });
export const finish = (reason = "stop") => sse({ choices: [{ index: 0, delta: {}, finish_reason: reason }] });
export const done = "data: [DONE]\n\n";
