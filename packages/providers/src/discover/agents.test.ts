import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { agentProviders } from "./agents.ts";

test("an agent that is missing is listed as unavailable, with its install command; an override finds it", async () => {
  const overrides = { pi: { command: process.execPath, args: ["-e", 'console.log("1.0.1")', "--"] } };
  const providers = agentProviders({ inheritEnv: false, env: { PATH: "/nowhere" }, overrides });
  const statuses = await Promise.all(providers.map(async (provider) => [provider.id, await provider.status()]));
  await Promise.all(providers.map((provider) => provider.close?.()));
  const missing = {
    available: false,
    installed: false,
    detail: expect.stringMatching(/on PATH\. Install it with `/),
    searched: ["/nowhere"],
  };
  expect(Object.fromEntries(statuses)).toEqual({
    codex: missing,
    "claude-code": missing,
    pi: expect.objectContaining({ installed: true, version: "1.0.1", detail: expect.stringContaining("untested") }),
    omp: missing,
    opencode: missing,
    gemini: missing,
    copilot: missing,
    qwen: missing,
    cline: missing,
    kilo: missing,
    droid: missing,
  });
});

test.skipIf(process.platform === "win32").each(["pnpm", "mise/shims"])("OpenCode is found in %s", async (place) => {
  const home = await mkdtemp(join(tmpdir(), "turnwise-home-"));
  onTestFinished(() => rm(home, { recursive: true }));
  const folder = join(home, ".local/share", place);
  await mkdir(folder, { recursive: true });
  await writeFile(join(folder, "opencode"), "#!/bin/sh\necho 1.0.1\n", { mode: 0o755 });
  const providers = agentProviders({ inheritEnv: false, env: { PATH: "/nowhere", HOME: home } });
  const status = await providers.find(({ id }) => id === "opencode")?.status();
  expect(status).toMatchObject({ installed: true, version: "1.0.1" });
});

test("Gemini CLI stays behind the gate under another command's name", () => {
  const providers = agentProviders({ overrides: { gemini: { command: "/opt/launch-my-agent" } } });
  expect(providers.find(({ id }) => id === "gemini")?.coverage.command.level).toBe("enforced");
});
