import { once } from "node:events";
import { discover, getModel } from "@turnwise/providers/discover";
import { scriptedServer } from "@turnwise/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { rawServer, step } from "./support.ts";

const onlyKeys = { ollamaURL: false, lmstudioURL: false, agents: false } as const;

async function serve(...args: Parameters<typeof scriptedServer>) {
  const server = await scriptedServer(...args);
  onTestFinished(() => server.close());
  return server;
}

test("says how to enable each hosted service, and looks only at the environment that it was given", async () => {
  vi.stubEnv("OPENAI_API_KEY", "from-the-process");
  onTestFinished(() => void vi.unstubAllEnvs());
  const { providers, report } = await discover({ ...onlyKeys, env: { ANTHROPIC_API_KEY: "  " } });
  expect(providers).toEqual([]);
  expect(report.map(({ id, available, detail }) => [id, available, detail])).toEqual([
    ["anthropic", false, "There is no key. Set ANTHROPIC_API_KEY."],
    ["openai", false, "There is no key. Set OPENAI_API_KEY."],
    ["google", false, "There is no key. Set GOOGLE_API_KEY or GEMINI_API_KEY."],
  ]);
});

test.each([
  ["anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"],
  ["openai", "OPENAI_API_KEY", "OPENAI_BASE_URL"],
  ["google", "GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL"],
  ["google", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"],
])("%s works with %s alone, and is sent nothing until it is used", async (id, keyVariable, urlVariable) => {
  const server = await serve(["Hello."], { apiKey: "right-key" });
  const env = { [keyVariable]: '"right-key"\r', [urlVariable]: id === "openai" ? server.baseURL : server.url };
  const { providers } = await discover({ ...onlyKeys, env });
  expect(providers.map((provider) => provider.id)).toEqual([id]);
  expect([...server.requests, ...server.sideRequests]).toEqual([]);
  expect((await step(providers[0] as never, { model: undefined })).text).toBe("Hello.");
  await providers[0]?.close?.();
});

test("finds local servers, and they answer with no model named", async () => {
  const server = await serve(() => "Hello.", { models: ["nomic-embed-text", "qwen3"] });
  const env = { OLLAMA_HOST: new URL(server.url).host };
  const { providers } = await discover({ env, lmstudioURL: server.url, agents: false });
  expect(providers.map(({ id }) => id)).toEqual(["ollama", "lmstudio"]);
  for (const provider of providers) {
    await step(provider as never, { model: undefined });
    await provider.close?.();
  }
  expect(server.requests.map(({ model }) => model)).toEqual(["qwen3", "qwen3"]);
});

test.each<[string, string | undefined, RegExp, RegExp]>([
  ["is down", undefined, /ECONNREFUSED.*ollama serve/, /ECONNREFUSED.*lms server start/],
  ["hangs", "", /timed out.*ollama serve/, /timed out.*lms server start/],
  ["has no models", '{"models":[],"data":[]}', /ollama pull/, /lms get/],
  ["is some other program", "<html></html>", /HTML/, /HTML/],
])("says why not when a local server %s", async (_, body, forOllama, forLmstudio) => {
  const { url, server } = await rawServer((response) => body && response.end(body));
  if (body === undefined) await once(server.close(), "close");
  const timeoutMs = body === "" ? 50 : 60_000;
  const { providers, report } = await discover({ env: {}, ollamaURL: url, lmstudioURL: url, agents: false, timeoutMs });
  expect(providers).toEqual([]);
  expect(report.slice(3).map(({ detail }) => detail)).toEqual([
    expect.stringMatching(forOllama),
    expect.stringMatching(forLmstudio),
  ]);
});

test("a bad address spoils only its own provider", async () => {
  const env = { OPENAI_API_KEY: "key", OPENAI_BASE_URL: "not a url", GEMINI_API_KEY: "key" };
  const { providers, report } = await discover({ ...onlyKeys, env });
  expect(providers.map(({ id }) => id)).toEqual(["google"]);
  expect(report[1]?.detail).toContain("not an http or https URL");
});

test("reports agents after the models", async () => {
  const ids = ["codex", "claude-code", "pi", "omp", "opencode", "gemini", "copilot", "qwen", "cline", "kilo", "droid"];
  const overrides = Object.fromEntries(ids.map((id) => [id, { command: `${import.meta.dirname}/no-such-program` }]));
  const { report } = await discover({ ...onlyKeys, env: {}, agents: { overrides } });
  expect(report.slice(3)).toMatchObject(ids.map((id) => ({ id, kind: "agent", available: false, installed: false })));
});

test("getModel gives one provider, or says what is missing", () => {
  expect(getModel("anthropic", { env: { ANTHROPIC_API_KEY: "key" } }).id).toBe("anthropic");
  expect(getModel("openai", { env: {}, apiKey: "key", id: "work" }).id).toBe("work");
  expect(() => getModel("google", { env: {} })).toThrow(/Set GOOGLE_API_KEY or GEMINI_API_KEY/);
  expect(() => getModel("constructor", { env: {} })).toThrow(expect.objectContaining({ code: "unknown-model" }));
});
