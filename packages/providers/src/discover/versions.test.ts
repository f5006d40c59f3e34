import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { checkVersion } from "@turnwise/process";
import type { AgentHost, OpenOptions } from "@turnwise/transcript/provider";
import { expect, onTestFinished, test } from "vitest";
import { agentProviders } from "./agents.ts";

async function folder() {
  const path = await mkdtemp(join(tmpdir(), "turnwise-"));
  onTestFinished(() => rm(path, { recursive: true }));
  return path;
}

const ids = ["codex", "claude-code", "pi", "omp", "gemini", "copilot", "qwen", "cline", "kilo", "droid"];

test.each(ids)("%s of an unknown major version is unavailable, and opens no session", async (id) => {
  const cwd = await folder();
  const overrides = { [id]: { command: process.execPath, args: ["-e", 'console.log("99.0.0")', "--"] } };
  const agent = agentProviders({ inheritEnv: false, env: { HOME: cwd }, overrides }).find((each) => each.id === id);
  const reason = expect.stringContaining("99.0.0 is not supported");
  expect(await agent?.status()).toEqual({ available: false, installed: true, version: "99.0.0", detail: reason });
  const opening = { cwd, tools: [], signal: new AbortController().signal } as unknown as OpenOptions;
  await expect(agent?.open(opening, {} as AgentHost)).rejects.toMatchObject({ code: "cli-not-found", message: reason });
});

test.skipIf(process.platform === "win32").each([
  ["its own npm package", "acme", "1.4.0"],
  ["the program, when the package is a launcher's", "npx", "1.5.0"],
])("the version comes from %s", async (_what, bin, expected) => {
  const installed = join(await folder(), "node_modules", "package");
  await mkdir(join(installed, "dist"), { recursive: true });
  await writeFile(join(installed, "package.json"), JSON.stringify({ version: "1.4.0", bin: { [bin]: "dist/cli" } }));
  const command = join(installed, "dist", "cli");
  await writeFile(command, "#!/bin/sh\necho 1.5.0\n", { mode: 0o755 });
  expect(await checkVersion({ name: "Acme", command: "acme", testedVersion: "1.2.3" }, { command })).toBe(expected);
});
