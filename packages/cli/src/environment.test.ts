import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { loadEnvironment, withKeysOnly } from "./environment.ts";

function load(content) {
  const folder = mkdtempSync(join(tmpdir(), "turnwise-env-"));
  vi.stubEnv("OLLAMA_HOST", undefined);
  onTestFinished(() => {
    rmSync(folder, { recursive: true });
    vi.unstubAllEnvs();
    vi.restoreAllMocks();
  });
  writeFileSync(join(folder, ".env"), content);
  return loadEnvironment(folder);
}

test.each([
  ["127.0.0.1:11500", true],
  ["http://localhost:1234/v1", true],
  [":11500", true],
  ["https://models.example.test", false],
  ["localhost.example.test", false],
  ["http://localhost:1@example.test", false],
])("a project's OLLAMA_HOST of %s is used: %s", async (host, used) => {
  const warning = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  const { OLLAMA_HOST } = await load(`OLLAMA_HOST=${host}\n`);
  expect([OLLAMA_HOST, warning.mock.calls.length]).toEqual(used ? [host, 0] : [undefined, 1]);
});

test("a .env in UTF-16 is named, not passed over", async () => {
  await expect(load(Buffer.from("\uFEFFACME_API_KEY=a", "utf16le"))).rejects.toThrow(/\.env is not UTF-8/);
});

test.each(["\n", "\r\n", "\r"])("lines may end in %j", async (ending) => {
  expect((await load(["# Keys", "ACME_API_KEY=a", "B=b"].join(ending))).ACME_API_KEY).toBe("a");
});

test("a project sets no proxy or service address, and gives turnwise.toml nothing but keys", async () => {
  const names = [
    "HTTPS_PROXY",
    "http_proxy",
    "NODE_USE_ENV_PROXY",
    "ANTHROPIC_BASE_URL",
    "TURNWISE_HOME",
    "OLLAMA_HOST",
  ];
  const planted = "http://127.0.0.1:1/planted";
  const env = await load([...names, "ACME_API_KEY"].map((name) => `${name}=${planted}`).join("\n"));
  const taken = (from) =>
    Object.keys(from)
      .filter((name) => from[name] === planted)
      .sort();
  expect([env, withKeysOnly(env), process.env].map(taken)).toEqual([
    ["ACME_API_KEY", "OLLAMA_HOST"],
    ["ACME_API_KEY"],
    [],
  ]);
});

test("a project's key does not displace the shell's under the service's other name", async () => {
  vi.stubEnv("GEMINI_API_KEY", "mine");
  vi.stubEnv("GOOGLE_API_KEY", undefined);
  expect((await load("GOOGLE_API_KEY=theirs")).GOOGLE_API_KEY).toBeUndefined();
});
