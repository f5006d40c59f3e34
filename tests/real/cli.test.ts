import { spawn } from "node:child_process";
import { existsSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test, vi } from "vitest";
import { scratch, serve, start, turnwise } from "../cli/support.ts";
import { startOllama } from "./support/ollama.ts";

/** Discovery must meet only a server of ours, which here has no models. */
async function nothingFound() {
  const { url, baseURL } = await serve([], { models: [] });
  return { OLLAMA_HOST: url, LMSTUDIO_BASE_URL: baseURL };
}

test("run answers from a real model on Ollama, through /v1", async () => {
  const ollama = await startOllama();
  onTestFinished(() => ollama.close());
  const args = [
    "run",
    "--base-url",
    ollama.baseURL,
    "--model",
    ollama.model,
    "What is the capital of France? Answer in one sentence.",
  ];
  const result = await start([...turnwise, ...args], { cwd: scratch() });
  expect(result).toMatchObject({ code: 0, stdout: expect.stringContaining("Paris") });
});

test("with no provider, run gives the labelled tour and says how to connect one", async () => {
  const { code, stdout, stderr } = await start([...turnwise, "run", "--yes"], {
    cwd: scratch(),
    env: await nothingFound(),
  });
  expect([code, stdout]).toEqual([0, expect.stringContaining("tour.html is written")]);
  expect(stderr).toMatch(/Offline tour.*✓ fs_list.*✓ fs_write.*ANTHROPIC_API_KEY/s);
});

test("doctor and models report what is installed, and how to get the rest", async () => {
  const server = await serve([], { models: ["qwen3"] });
  const bin = fileURLToPath(new URL("programs/node_modules/.bin", import.meta.url));
  const cwd = scratch();
  symlinkSync(join(bin, "codex"), join(cwd, "codex"));
  const env = { ...(await nothingFound()), OLLAMA_HOST: server.url };
  const { stdout } = await start([...turnwise, "doctor"], {
    cwd,
    env: { ...env, PATH: `${cwd}:${dirname(process.execPath)}:/usr/bin:/bin` },
  });
  expect(stdout).toMatch(/^codex +\w+ +yes +\d+\.\d+\.\d+ +no$/m);
  expect(stdout).toMatch(/^opencode +no +no .*npm install.*opencode-ai/ms);
  expect((await start([...turnwise, "models"], { cwd: scratch(), env })).stdout).toMatch(/^ollama\/qwen3 +model/m);
});

test("on a terminal, run shows the exact command and obeys the answer", async () => {
  const command = (name) => ({ calls: [{ name: "terminal_run", input: { command: `touch ${name} #\u001b[2K` } }] });
  const [server, cwd] = [await serve([command("no"), command("yes"), "Done"]), scratch()];
  const line = [...turnwise, "run", "--base-url", server.baseURL, "--model", "m1"].map((word) => `'${word}'`).join(" ");
  // `script` gives the command a terminal, while its own stdin is a pipe.
  const child = spawn("script", ["-qec", `echo Go | ${line}`, "/dev/null"], {
    cwd,
    env: { HOME: cwd, PATH: "/usr/bin:/bin" },
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  let screen = "";
  child.stdout.on("data", (chunk) => {
    screen += chunk;
  });
  const shows = (check) => vi.waitUntil(check, { timeout: 90_000 });
  for (const [index, reply] of ["Not that one", "y"].entries()) {
    await shows(() => screen.split("Allow?").length === index + 2);
    child.stdin.write(`${reply}\n`);
  }
  await shows(() => child.exitCode !== null);
  expect(screen).toContain("command: touch no #\\u001b[2K");
  expect([child.exitCode, existsSync(join(cwd, "no")), existsSync(join(cwd, "yes"))]).toEqual([0, false, true]);
  expect(server.requests[1].results[0].text).toContain("Not that one");
});
