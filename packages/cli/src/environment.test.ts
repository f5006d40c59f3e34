import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { loadEnvironment } from "./environment.ts";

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
