import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { environmentWithoutSecrets, launch } from "./index.ts";
import { isAlive } from "./tree.ts";

const env = { PATH: process.env.PATH };
const idle = "setInterval(() => {}, 1000)";

/** A program that ignores SIGTERM and its input, and prints its own pid and those of descendants that are hard to find. */
const family = `
  const { spawn, execSync } = require("child_process");
  const stubborn = ["-c", "trap '' TERM; exec sleep 600"];
  const orphan = (env) => Number(execSync("sleep 600 >/dev/null 2>&1 & echo $!", { env }));
  process.on("SIGTERM", () => {});
  console.log(JSON.stringify({
    root: process.pid,
    ownSession: spawn("sh", stubborn, { detached: true, stdio: "ignore" }).pid,
    ownSessionAndEnvironment: spawn("sh", stubborn, { detached: true, stdio: "ignore", env: { PATH: process.env.PATH } }).pid,
    orphanWithOwnEnvironment: orphan({ PATH: process.env.PATH }),
    daemon: Number(execSync(JSON.stringify(process.execPath), {
      input: 'const child = require("child_process").spawn("sleep", ["600"], { detached: true, stdio: "ignore" }); child.unref(); console.log(String(child.pid))',
    })),
  }));
  ${idle}`;

async function pidsFrom(output: NodeJS.ReadableStream) {
  const [line] = await once(createInterface(output), "line");
  const pids: Record<string, number> = JSON.parse(line);
  const living = () => Object.keys(pids).filter((name) => isAlive(pids[name]));
  onTestFinished(() => {
    for (const name of living()) process.kill(pids[name], "SIGKILL");
  });
  expect(living()).toHaveLength(5);
  return living;
}

async function bystander() {
  const running = await launch({ command: "sleep", args: ["600"], env });
  onTestFinished(async () => void (await running.stop()));
  return running;
}

describe.skipIf(process.platform === "win32")("a program and all that it started", () => {
  test("end on stop(), and nothing else does", async () => {
    const running = await launch({ command: process.execPath, args: ["-e", family], env });
    const living = await pidsFrom(running.stdout);
    const other = await bystander();
    expect(await running.stop()).toMatchObject({ signal: "SIGKILL", stopped: true });
    expect([living(), other.isRunning]).toEqual([[], true]);
  });

  test.each([
    ["is killed", (pid: number) => process.kill(pid, "SIGKILL")],
    ["is killed with its whole group", (pid: number) => process.kill(-pid, "SIGKILL")],
    ["calls process.exit()", (pid: number) => process.kill(pid, "SIGUSR2")],
  ])("end when the host %s, and nothing else does", async (_how, end) => {
    const source = `
      import { launch } from ${JSON.stringify(new URL("./index.ts", import.meta.url).href)};
      process.on("SIGUSR2", () => process.exit());
      const running = await launch({ command: process.execPath, args: ["-e", ${JSON.stringify(family)}], env: process.env });
      running.stdout.pipe(process.stdout);`;
    const flags = ["--conditions=@turnwise/source", "--experimental-strip-types", "--input-type=module"];
    const host = spawn(process.execPath, [...flags, "-e", source], { cwd: import.meta.dirname, env, detached: true });
    onTestFinished(() => void host.kill("SIGKILL"));
    const living = await pidsFrom(host.stdout);
    const other = await bystander();
    end(host.pid as number);
    await vi.waitFor(() => expect(living()).toEqual([]), 20_000);
    expect(other.isRunning).toBe(true);
  });

  test.each([
    ["true", false],
    ["sleep 600 &", true],
  ])("report whether `%s` left something running", async (script, leftovers) => {
    const running = await launch({ command: "sh", args: ["-c", script], env });
    expect(await running.exited).toEqual({ code: 0, signal: undefined, stopped: false, leftovers });
  });
});

test("a program that cannot start is named, and its arguments are not", async () => {
  for (const [command, argument] of [
    ["no-such-program", "made-up-secret"],
    [process.execPath, "made-up-secret\0"],
  ]) {
    const error = await launch({ command, args: [argument], env }).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: "cli-not-found", message: expect.stringContaining(command) });
    expect(error.message).not.toContain("made-up-secret");
  }
});

test("a command gets no key, and no proxy that holds a password", () => {
  const kept = { HOME: "/home/ada", NO_PROXY: "localhost", HTTP_PROXY: "http://proxy.test" };
  const secret = { OPENAI_API_KEY: "a", HTTPS_PROXY: "ada:b@proxy.test", ALL_PROXY: "socks5://c@proxy.test" };
  expect(environmentWithoutSecrets({ ...kept, ...secret })).toEqual(kept);
});
