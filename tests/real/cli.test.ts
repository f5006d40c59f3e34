import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test, vi } from "vitest";
import { nothingFound, scratch, serve, start, turnwise } from "../cli/support.ts";
import { realAgent } from "./support/agents.ts";
import { startOllama } from "./support/ollama.ts";

test("run answers from a real model on Ollama, through /v1", async () => {
  const ollama = await startOllama();
  onTestFinished(() => ollama.close());
  // The prompt names a random folder, so this small model's answer varies. The relay notes what it said.
  let said = "";
  const relay = createServer(async (request, response) => {
    // Without a temperature, Ollama's /v1 uses 1 in place of the model's own.
    const body = request.method === "POST" ? JSON.stringify({ ...(await json(request)), temperature: 0 }) : undefined;
    const reply = await fetch(new URL(request.url, ollama.baseURL), { method: request.method, body });
    const text = await reply.text();
    for (const [frame] of text.matchAll(/(?<=^data: )\{.*/gm))
      said += JSON.parse(frame).choices[0]?.delta.content ?? "";
    response.writeHead(reply.status, { "content-type": reply.headers.get("content-type") }).end(text);
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void relay.close());
  const server = ["--base-url", `http://127.0.0.1:${relay.address().port}/v1`, "--model", ollama.model];
  const question = "What is the capital of France? Answer in one sentence.";
  const { code, stdout } = await start([...turnwise, "run", ...server, question], { cwd: scratch() });
  expect(said).toMatch(/\w/);
  expect([code, stdout.trim()]).toEqual([0, said.trim()]);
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
  const pattern = (name) => ({ calls: [{ name: "terminal_run", input: { command: `mkdir ${name}` } }] });
  const [server, cwd] = [await serve([command("no"), command("yes"), pattern("a"), pattern("b"), "Done"]), scratch()];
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
  for (const [index, reply] of ["Not that one", "y", "1"].entries()) {
    await shows(() => screen.split("Allow?").length === index + 2);
    child.stdin.write(`${reply}\n`);
  }
  await shows(() => child.exitCode !== null);
  expect(screen).toContain("command: touch no #\\u001b[2K");
  expect([child.exitCode, existsSync(join(cwd, "no")), existsSync(join(cwd, "yes"))]).toEqual([0, false, true]);
  expect(server.requests[1].results[0].text).toContain("Not that one");
  expect([screen, existsSync(join(cwd, "b"))]).toEqual([expect.stringContaining("[1] always allow mkdir *"), true]);
});

test("a folder is trusted at the prompt or in turnwise.toml, which also decides what an agent inherits", async () => {
  const server = await serve([{ calls: [{ shell: "echo is-$TURNWISE_TOKEN$SHOP_FLOUR" }] }, "Done"]);
  const codex = await realAgent("codex", server);
  onTestFinished(() => codex.close());
  const { cwd, home } = codex;
  const env = { ...codex.options.env, TURNWISE_HOME: join(home, "data"), SHOP_FLOUR: "rye", TURNWISE_TOKEN: "fixed" };
  for (const args of ["init -q", "config filter.own.clean cat"]) execFileSync("git", args.split(" "), { cwd, env });
  const line = [...turnwise, "run", "--model", "codex", "Hi"].map((word) => `'${word}'`).join(" ");
  const child = spawn("script", ["-qec", line, "/dev/null"], { cwd, env });
  onTestFinished(() => void child.kill("SIGKILL"));
  let screen = "";
  child.stdout.on("data", (chunk) => (screen += chunk));
  await vi.waitUntil(() => screen.includes("Trust it?") || child.exitCode !== null, { timeout: 90_000 });
  child.stdin.write("n\n");
  await vi.waitUntil(() => child.exitCode !== null, { timeout: 90_000 });
  expect(screen).toMatch(/Trust .*work, so that Codex .*`cat`\?\s+That code runs as you.*trust_project = true/s);
  expect([child.exitCode, server.requests]).toEqual([1, []]);

  mkdirSync(env.TURNWISE_HOME, { recursive: true });
  const settings =
    '[agents.codex]\ntrust_project = true\ninherit_env = true\n[[policy]]\neffect = "command"\ndecision = "allow"';
  writeFileSync(join(env.TURNWISE_HOME, "turnwise.toml"), settings);
  expect(await start([...turnwise, "run", "--model", "codex", "Hi"], { cwd, env })).toMatchObject({
    code: 0,
    stdout: "Done\n",
  });
  expect(server.requests[1].results[0].text).toContain("is-rye");
});
