/** The conformance suite holds each agent to the same. */
import { spawn } from "node:child_process";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";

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

test.skipIf(process.platform !== "linux")(
  "no command gets the host's secrets, and no command or MCP server outlives its kill -9",
  async () => {
    const home = mkdtempSync(join(tmpdir(), "turnwise-host-"));
    onTestFinished(() => rmSync(home, { recursive: true }));
    const args = [join(import.meta.dirname, "support/busy-host.ts"), home, command];
    const env = { PATH: process.env.PATH, DATABASE_URL: "made-up-database" };
    const host = spawn(process.execPath, ["--conditions=@turnwise/source", ...args], { env, stdio: "inherit" });
    onTestFinished(() => void host.kill("SIGKILL"));

    const seen = join(home, "seen.txt");
    await vi.waitUntil(() => existsSync(seen) || host.exitCode !== null, { timeout: 150_000, interval: 250 });
    expect(readFileSync(seen, "utf8")).not.toContain("made-up-database");
    expect(processesOf(home).length).toBeGreaterThanOrEqual(3);

    host.kill("SIGKILL");
    await vi.waitFor(() => expect(processesOf(home)).toEqual([]), { timeout: 20_000, interval: 250 });
  },
);
