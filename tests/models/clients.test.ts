import { Anthropic } from "@anthropic-ai/sdk";
import { AnthropicVertex } from "@anthropic-ai/vertex-sdk";
import { GoogleGenAI } from "@google/genai/web";
import { anthropic } from "@turnwise/providers/anthropic";
import { google } from "@turnwise/providers/google";
import { openai } from "@turnwise/providers/openai";
import { providerConformance, scriptedServer } from "@turnwise/testing";
import { OpenAI } from "openai";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { cloudBefore, clouds, eventMessage, secret } from "./clouds.ts";
import { rawServer, scripted, step, tools, wires } from "./support.ts";

describe.each(Object.entries(clouds))("%s", (name, { create, model }) => {
  providerConformance({
    name,
    test,
    afterAll,
    omit: ["agent cases"],
    async setup(server) {
      const { url, close } = await cloudBefore(server.url);
      return { provider: () => create(url), model, close };
    },
  });

  test("makes one request, and hides its key in the error", async () => {
    const { url, requests } = await rawServer((response) =>
      response.writeHead(503, { "content-type": "application/json" }).end(`{"message":"Busy, Bearer ${secret}"}`),
    );
    const failed = step(create(url), { model });
    await expect(failed).rejects.toMatchObject({
      code: "overloaded",
      message: expect.stringContaining("Busy, Bearer [redacted]"),
    });
    expect(requests).toHaveLength(1);
  });

  test("times out", async () => {
    const { url } = await rawServer(() => {});
    await expect(step(create(url, { firstByteTimeoutMs: 20 }), { model })).rejects.toMatchObject({ code: "timeout" });
  });

  test("ends its request when it is closed", async () => {
    const ended = Promise.withResolvers();
    const { url } = await rawServer((response) => {
      response.on("close", ended.resolve);
      return provider.close?.();
    });
    const provider = create(url);
    await expect(step(provider, { model })).rejects.toMatchObject({ code: "closed" });
    await ended.promise;
  });

  test("fails over when nobody listens", async () => {
    const { url, server } = await rawServer(() => {});
    server.close();
    await expect(step(create(url), { model })).rejects.toMatchObject({ code: "unreachable" });
  });

  test("takes no address or key of its own", () => {
    expect(() => create("http://127.0.0.1:9", { apiKey: "key" })).toThrow(/`apiKey` is given as well as `client`/);
  });
});

test.each([
  ["throttlingException", "Too many requests, please wait before trying again.", "rate-limited"],
  ["validationException", "Malformed input request.", "bad-request"],
  ["serviceUnavailableException", "Bedrock is unable to process your request.", "overloaded"],
  ["validationException", "Input is too long for requested model.", "context-overflow"],
  ["modelStreamErrorException", "The stream failed.", "server-error"],
])("Bedrock's %s in a stream: %s", async (type, message, code) => {
  const { url } = await rawServer((response) =>
    response
      .writeHead(200, { "content-type": "application/vnd.amazon.eventstream" })
      .end(eventMessage({ ":message-type": "exception", ":exception-type": type }, { message })),
  );
  await expect(step(clouds.bedrock.create(url))).rejects.toMatchObject({ code });
});

test("a client that cannot sign in fails over", async () => {
  const authClient = { getRequestHeaders: () => Promise.reject(new Error("invalid_grant")) } as never;
  const client = new AnthropicVertex({ baseURL: "http://127.0.0.1:9", region: "global", projectId: "p", authClient });
  await expect(step(anthropic({ client }))).rejects.toMatchObject({ code: "not-signed-in" });
});

test.each(["bedrock", "azure"] as const)("%s lists its key, and follows no redirect", async (name) => {
  const other = await rawServer((response) => response.end());
  const { url } = await rawServer((response) => response.writeHead(307, { location: other.url }).end());
  const provider = clouds[name].create(url);
  expect(provider.secrets?.()).toContain(secret);
  await expect(step(provider)).rejects.toMatchObject({ code: "bad-response" });
  expect(other.requests).toEqual([]);
});

const apiKey = "test-key";
const throughClient = {
  anthropic: (baseURL: string) => anthropic({ client: new Anthropic({ baseURL, apiKey, authToken: null }) }),
  openai: (url: string) => openai({ client: new OpenAI({ baseURL: `${url}/v1`, apiKey }) }),
  google: (baseUrl: string) =>
    google({ client: new GoogleGenAI({ apiKey, httpOptions: { baseUrl, apiVersion: "v1beta" } }) }),
};

test.each(["anthropic", "openai", "google"] as const)("a plain request to %s is what its SDK sends", async (name) => {
  const { server, provider } = await scripted(name, () => "Hello.");
  const client = throughClient[name](server.url);
  for (const each of [provider, client])
    await step(each, { model: wires[name].model, tools, instructions: "Be brief." });
  const [ours, theirs] = server.requests.map(({ raw: { path, body, headers } }) => {
    const names = ["authorization", "x-api-key", "x-goog-api-key", "anthropic-version", "anthropic-beta"];
    return { path, body, headers: names.map((header) => headers[header]) };
  });
  expect(ours).toEqual(theirs);
  expect((await client.models()).map(({ id }) => id)).toEqual(["m1"]);
  expect(await client.embed?.({ texts: ["a", "b"] })).toEqual(await provider.embed?.({ texts: ["a", "b"] }));
});

test.each([
  ["anthropic", { ANTHROPIC_AUTH_TOKEN: "token" }, { authorization: "Bearer token" }],
  ["anthropic", { ANTHROPIC_AUTH_TOKEN: "token", ANTHROPIC_API_KEY: "key" }, { authorization: "Bearer key" }],
  [
    "openai",
    { OPENAI_API_KEY: "key", OPENAI_PROJECT_ID: "mine" },
    { authorization: "Bearer key", "openai-project": "mine" },
  ],
] as const)("%s signs in from %j", async (name, env, expected) => {
  const server = await scriptedServer(["Hello."]);
  const provider = { anthropic, openai }[name]({ env, baseURL: server.baseURL });
  onTestFinished(() => server.close());
  await step(provider);
  const sent = Object.entries(server.requests[0]?.raw.headers ?? {}).filter(([header]) =>
    /auth|key|^openai/.test(header),
  );
  expect(Object.fromEntries(sent)).toEqual(expected);
});

test.each([
  ["", "/v1beta"],
  ["/v1beta/", "/v1beta"],
  ["/v1", "/v1"],
])("Gemini at %j is asked under %s", async (given, root) => {
  const { url, requests } = await rawServer((response) => response.writeHead(500).end());
  await expect(step(wires.google.create(url + given), { model: "../x?y" })).rejects.toThrow();
  expect(requests[0]?.url).toBe(`${root}/models/..%2Fx%3Fy:streamGenerateContent?alt=sse`);
});
