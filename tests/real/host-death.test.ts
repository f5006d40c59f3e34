import { spawn } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { scriptedServer } from "@turnwise/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { realAgent } from "./support/agents.ts";

const names = ["claude-code", "codex", "pi", "omp", "opencode", "gemini"] as const;
const command = "setsid nohup sleep 600 >/dev/null 2>&1 & env > seen.tmp; mv seen.tmp seen.txt; sleep 600";

/** The living processes that have this home folder. A zombie has no environment. */
function processesOf(home: string) {
  return readdirSync("/proc").filter((pid) => {
    try {
      return Number(pid) && readFileSync(`/proc/${pid}/environ`, "utf8").split("\0").includes(`HOME=${home}`);
    } catch {
      return false;
    }
  });
}

test.skipIf(process.platform !== "linux")("no command gets the host's secrets, or outlives its kill -9", async () => {
  const agents = [];
  for (const name of names) {
    // Codex asks the model again while a command runs, so the script has no end.
    const server = await scriptedServer(() => ({ calls: [{ shell: command }] }), { strict: false });
    const agent = await realAgent(name, server);
    onTestFinished(async () => void (await Promise.all([server.close(), agent.close()])));
    agents.push({ name, ...agent });
  }
  const own = join(agents[0].home, "terminal");
  mkdirSync(own);
  const places = [...agents, { name: "terminal and MCP", home: own, cwd: own }];
  const busy = () => places.filter(({ home }) => processesOf(home).length > 0).map(({ name }) => name);

  const args = [join(import.meta.dirname, "support/busy-host.ts"), JSON.stringify({ agents, own, command })];
  const env = { PATH: process.env.PATH, DATABASE_URL: "made-up-database", OPENROUTER_BASE_URL: "made-up-vendor" };
  const host = spawn(process.execPath, ["--conditions=@turnwise/source", ...args], { env, stdio: "inherit" });
  onTestFinished(() => void host.kill("SIGKILL"));

  const notStarted = () => places.filter(({ cwd }) => !existsSync(join(cwd, "seen.txt"))).map(({ name }) => name);
  await vi.waitUntil(() => notStarted().length === 0 || host.exitCode !== null, { timeout: 150_000, interval: 250 });
  expect(notStarted()).toEqual([]);
  for (const { name, cwd } of places)
    expect(readFileSync(join(cwd, "seen.txt"), "utf8"), name).not.toContain("made-up-database");
  expect(readFileSync(join(agents[0].cwd, "seen.txt"), "utf8")).toContain("made-up-vendor");
  expect(busy()).toHaveLength(places.length);

  host.kill("SIGKILL");
  await vi.waitFor(() => expect(busy()).toEqual([]), { timeout: 20_000, interval: 250 });
});
