import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { telemetry } from "@turnwise/core/telemetry";
import { expect, onTestFinished, test, vi } from "vitest";
import { call, setUp, tool } from "./support.ts";

async function traced(options) {
  const { app, chat } = setUp([call("lookup", { q: "private" }), "private answer"], {
    tools: [tool("lookup", () => "private")],
    plugins: [telemetry({ env: {}, ...options })],
  });
  await chat.send("private question", { model: "fake/m1", actor: "ada" }).result;
  await app.close();
}

test("a turn is one trace of its model calls and tools, with no content", async () => {
  const exporter = new InMemorySpanExporter();
  await traced({
    tracer: new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).getTracer("test"),
  });
  const spans = exporter.getFinishedSpans();
  const root = spans.at(-1).spanContext().spanId;
  expect(spans.map(({ name, parentSpanContext }) => [name, parentSpanContext?.spanId])).toEqual([
    ["chat m1", root],
    ["execute_tool lookup", root],
    ["chat m1", root],
    ["invoke_agent fake/m1", undefined],
  ]);
  expect(spans[0].attributes).toMatchObject({
    "gen_ai.provider.name": "fake",
    "gen_ai.usage.input_tokens": 10,
    "gen_ai.conversation.id": "c",
    "gen_ai.response.finish_reasons": ["tool_call"],
    "user.id": "ada",
  });
  expect(JSON.stringify(spans.map(({ attributes }) => attributes))).not.toContain("private");
});

test("with keys, spans go to Langfuse's endpoint by the time that close() resolves", async () => {
  const posts = [];
  const server = createServer(async (request, response) => {
    posts.push({ url: request.url, headers: request.headers, body: await json(request) });
    response.end("{}");
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close());
  vi.stubEnv("OTEL_EXPORTER_OTLP_HEADERS", "x-other-vendor=key");
  onTestFinished(() => void vi.unstubAllEnvs());
  await traced({
    content: true,
    env: {
      LANGFUSE_PUBLIC_KEY: "pk",
      LANGFUSE_SECRET_KEY: "sk",
      LANGFUSE_BASE_URL: `http://127.0.0.1:${server.address().port}/`,
    },
  });
  expect(posts).toMatchObject([
    {
      url: "/api/public/otel/v1/traces",
      headers: { authorization: `Basic ${btoa("pk:sk")}`, "x-langfuse-ingestion-version": "4" },
    },
  ]);
  expect(posts[0].headers).not.toHaveProperty("x-other-vendor");
  expect(posts[0].body.resourceSpans[0].scopeSpans[0].spans).toHaveLength(4);
  expect(JSON.stringify(posts[0].body)).toContain("private answer");
});

test("without keys, the same spans are log lines", async () => {
  const lines = [];
  await traced({ log: (line) => lines.push(JSON.parse(line)) });
  expect(lines.map(({ name }) => name)).toEqual(["chat m1", "execute_tool lookup", "chat m1", "invoke_agent fake/m1"]);
  expect(lines[3]).toMatchObject({
    "turnwise.turn.status": "completed",
    "turnwise.turn.input_tokens": 20,
    durationMs: expect.any(Number),
  });
});

test("content is in the conventions' form for messages", async () => {
  const lines = [];
  await traced({ content: true, log: (line) => lines.push(JSON.parse(line)) });
  expect(JSON.parse(lines[2]["gen_ai.output.messages"])).toEqual([
    { role: "assistant", parts: [{ type: "text", content: "private answer" }], finish_reason: "stop" },
  ]);
});

test("a Langfuse that refuses the keys fails no turn, and close() still ends", async () => {
  const server = createServer((_, response) => response.writeHead(401).end()).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close());
  const LANGFUSE_BASE_URL = `http://127.0.0.1:${server.address().port}`;
  const env = { LANGFUSE_PUBLIC_KEY: "pk", LANGFUSE_SECRET_KEY: "sk", LANGFUSE_BASE_URL };
  const lines = [];
  const { app, chat } = setUp(["ok"], { plugins: [telemetry({ env, log: (line) => lines.push(JSON.parse(line)) })] });
  expect(await chat.send("Hi").text()).toBe("ok");
  await app.close();
  expect(lines).toMatchObject([{ name: "export failed", message: expect.stringContaining("Unauthorized") }]);
});

test("a span names no model when none was named, and has the tokens written to the cache", async () => {
  const lines = [];
  const { app, chat } = setUp([{ text: "ok", usage: { inputTokens: 9, cacheWriteTokens: 7 } }], {
    plugins: [telemetry({ env: {}, log: (line) => lines.push(JSON.parse(line)) })],
  });
  await chat.send("Hi").result;
  await app.close();
  expect(lines[0]).toMatchObject({ name: "chat", "gen_ai.usage.cache_write.input_tokens": 7 });
  expect(lines[0]["gen_ai.request.model"]).toBeUndefined();
  expect(() => telemetry({ contents: true })).toThrow('"contents"');
});
