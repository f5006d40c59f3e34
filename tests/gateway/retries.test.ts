import { createOpenAI } from "@ai-sdk/openai";
import { createGateway } from "@turnwise/server";
import { generateText, streamText } from "ai";
import OpenAI from "openai";
import { expect, onTestFinished, test, vi } from "vitest";
import { headersDueMs } from "../../packages/server/src/http/slow-json.ts";
import { heartbeatMs } from "../../packages/server/src/http/sse.ts";
import { orchestrator, refundCall, start, token } from "./setup.ts";

const app = { approve: () => ({ decision: "allow" }), maxRetries: 0 };
const refundThen = (reply) => (request) => (request.results.length > 0 ? reply : { calls: [refundCall()] });
const messages = [{ role: "user", content: "Refund" }];

function sdkCall(url, api, streams) {
  const model = createOpenAI({ baseURL: `${url}/v1`, apiKey: token })[api]("fake");
  if (!streams) return generateText({ model, messages }).catch((error) => error);
  return new Promise((resolve) =>
    streamText({ model, messages, onError: ({ error }) => resolve(error) }).consumeStream(),
  );
}

const calls = [
  ["chat", false],
  ["chat", true],
  ["responses", false],
  ["responses", true],
];

test.each(calls)(
  "the AI SDK does not retry a turn that failed after a tool (%s, streamed: %s)",
  async (api, streams) => {
    const { url, refunds } = await start(refundThen({ fault: { status: 500 } }), { app });
    expect((await sdkCall(url, api, streams)).message).toContain("Scripted failure");
    expect(refunds).toEqual([5]);
  },
);

test.each([false, true])("nor is its retry run after a lost connection (streamed: %s)", async (streams) => {
  const { url, refunds, model, server } = await start(refundThen({ hold: true }), { app });
  const failure = sdkCall(url, "chat", streams);
  await model.waitForRequest(2);
  server.closeAllConnections();
  expect((await failure).message).toContain("this retry was not run");
  expect(refunds).toEqual([5]);
});

test("the openai package's retry is not run, and its user's own second request is", async () => {
  const { url, refunds, model, server } = await start(
    [{ calls: [refundCall()] }, { hold: true }, { calls: [refundCall()] }, "Done"],
    { app },
  );
  const openai = new OpenAI({ baseURL: `${url}/v1`, apiKey: token });
  const failure = openai.chat.completions.create({ model: "fake", messages }).catch((error) => error);
  await model.waitForRequest(2);
  server.closeAllConnections();
  expect([await failure, refunds]).toMatchObject([{ status: 424, code: "conflict" }, [5]]);
  await openai.chat.completions.create({ model: "fake", messages });
  expect(refunds).toEqual([5, 5]);
});

test("the same request is no retry while the first is awaited, or once it is answered", async () => {
  const refund = { calls: [refundCall()] };
  const { call, refunds, model } = await start([refund, { hold: true }, refund, "Done", refund, "Done"], { app });
  const send = () => call("/v1/chat/completions", { body: { model: "fake", messages } });
  const first = send();
  await model.waitForRequest(2);
  await send();
  model.release();
  await first;
  await send();
  expect(refunds).toEqual([5, 5, 5]);
});

const parts = [{ type: "text", text: "Refund" }];
test.each([
  [
    "/api/ai-sdk/chat",
    { id: "c", messages: [{ id: "m", role: "user", parts }], trigger: "submit-message" },
    { trigger: "regenerate-message" },
  ],
  ["/api/ag-ui", { threadId: "c", runId: "1", messages: [{ id: "m", ...messages[0] }] }, { runId: "2" }],
])("%s replays a request that comes twice, and runs a regeneration", async (path, body, regeneration) => {
  const { call, refunds } = await start(refundThen("Done"), { app });
  await (await call(path, { body })).text();
  expect([await (await call(path, { body })).text(), refunds]).toEqual([expect.stringContaining("Done"), [5]]);
  await (await call(path, { body: { ...body, ...regeneration } })).text();
  expect(refunds).toEqual([5, 5]);
});

test.each([
  ["/v1/chat/completions", ({ model }) => model.release(), { choices: [{ message: { content: "Late" } }] }],
  ["/api/chat/completions", ({ model }) => model.release(), { text: "Late" }],
  ["/v1/chat/completions", ({ gateway }) => gateway.close(), { error: { code: "closed" } }],
  ["/api/chat/completions", ({ gateway }) => gateway.close(), { error: { code: "closed" } }],
])("a long unstreamed turn on %s gets its headers and blank lines first", async (path, end, expected) => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"], shouldAdvanceTime: true });
  onTestFinished(() => vi.useRealTimers());
  const { app, model } = orchestrator([{ text: "Late", hold: true }]);
  const gateway = createGateway(app, { authenticate: () => "ada" });
  const body = JSON.stringify({ model: "fake", messages });
  const responding = gateway.fetch(new Request(`http://localhost${path}`, { method: "POST", body }));
  await model.waitForRequest(1);
  await vi.advanceTimersByTimeAsync(headersDueMs + 1000);
  const reading = (await responding).text();
  await vi.advanceTimersByTimeAsync(heartbeatMs * 2);
  end({ model, gateway });
  expect(await reading).toMatch(/^\n{3,}{/);
  expect(JSON.parse(await reading)).toMatchObject(expected);
});
