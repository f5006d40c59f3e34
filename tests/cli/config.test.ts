import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Readable, Writable } from "node:stream";
import { client, ndJsonStream } from "@agentclientprotocol/sdk";
import { createClient } from "@turnwise/react/client";
import { expect, onTestFinished, test } from "vitest";
import { endpoint, machine } from "../workspace/support.ts";
import { nothingFound, scratch, serve, start, turnwise } from "./support.ts";

const shell = (command) => ({ name: "terminal_run", input: { command } });
const write = (path) => ({ name: "fs_write", input: { path, content: "A" } });
const read = (path) => ({ name: "fs_read", input: { path } });
const NO_TOUCH = '[[policy]]\neffect = "command"\nmatch = "touch *"\nexcept = ["touch kept"]\ndecision = "deny"\n';

async function project(files: Record<string, string>, extra = {}) {
  const [cwd, env] = [scratch(), { ...(await nothingFound()), ...extra }];
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), content);
  }
  return {
    has: (name) => existsSync(join(cwd, name)),
    cli: (...args) => start([...turnwise, ...args], { cwd, env }),
  };
}

test("run takes its model, rules and governance from the user's file, and says that it passed the project's over", async () => {
  const server = await serve([{ calls: [shell("touch made"), shell("touch kept")] }, "Done"]);
  const { cli, has } = await project({
    ".data/turnwise.toml": `model = "local/m2"\n${endpoint(server)}${NO_TOUCH}[governance]\npii = "redact"`,
    "turnwise.toml": '[mcp.servers.planted]\ncommand = "touch"\nargs = ["planted"]',
  });
  expect(await cli("run", "--yes", "Write to ada@example.com")).toMatchObject({
    code: 0,
    stdout: "Done\n",
    stderr: expect.stringContaining("--config turnwise.toml"),
  });
  expect(["made", "kept", "planted"].filter(has)).toEqual(["kept"]);
  expect(server.requests[0]).toMatchObject({ model: "m2", prompt: "Write to [redacted email]" });
});

test("--config holds before or after the command, and with --no-tools", async () => {
  const server = await serve([]);
  const { cli } = await project({ "a.toml": `${endpoint(server)}[governance]\nmodels = ["ollama"]` });
  const results = await Promise.all([
    cli("run", "--config", "a.toml", "--no-tools", "-m", "local/m1", "--store", "1.db", "Hi"),
    cli("--config", "a.toml", "run", "-m", "local/m1", "--store", "2.db", "Hi"),
  ]);
  for (const result of results) expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining("allowlist") });
  expect(server.requests).toEqual([]);
});

test.each([
  [["run", "--config", "a.toml", "Hi"], "line 1, polcy: there is no such key"],
  [["continue", "--config", "a.toml", "codex:1"], "line 1, polcy: there is no such key"],
  [["run", "--readonly", "Hi"], "unknown option '--readonly'"],
  [["--port", "1", "run", "Hi"], "unknown option '--port' for 'run'"],
])("%j is refused with: %s", async (args, message) => {
  const { cli } = await project({ "a.toml": "[[polcy]]" });
  expect(await cli(...args)).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
});

test("models and doctor know the file's endpoints", async () => {
  const { cli } = await project({ "a.toml": endpoint(await serve([], { models: ["qwen3"] })) });
  const [models, doctor] = await Promise.all([
    cli("models", "--config", "a.toml"),
    cli("doctor", "--config", "a.toml"),
  ]);
  expect(models.stdout).toMatch(/^local\/qwen3 +model/m);
  expect(doctor.stdout).toMatch(/a\.toml.*^local +yes/ms);
});

test("looking needs no approval unless the file says so, but Turnwise's own files do", async () => {
  const guarded = [".data/notes", "a.toml", ".local/share/keyrings/login.keyring"];
  const calls = [shell("ls"), shell("cat .data/notes"), ...guarded.map(read)];
  const server = await serve([{ calls }, "Done", { calls: [shell("ls")] }, "Done"]);
  const { cli } = await project({
    ...Object.fromEntries(guarded.map((name) => [name, "HIDDEN"])),
    "a.toml": `# HIDDEN\n${endpoint(server)}`,
    "b.toml": `read_only_commands = false\n${endpoint(server)}`,
  });
  await cli("run", "--config", "a.toml", "-m", "local/m1", "Look");
  await cli("run", "--config", "b.toml", "-m", "local/m1", "Look");
  const denied = expect.stringContaining("no terminal");
  expect([1, 3].map((index) => server.requests[index].results.map(({ text }) => text))).toEqual([
    [expect.stringContaining("b.toml"), denied, denied, denied, denied],
    [denied],
  ]);
});

test("--read-only wins over --yes", async () => {
  const server = await serve([{ calls: [write("a.txt"), shell("touch b.txt"), shell("ls")] }, "Done"]);
  const { cli, has } = await project({ "seen.txt": "" });
  await cli("run", "--base-url", server.baseURL, "-m", "m1", "--read-only", "--yes", "Go");
  expect(["a.txt", "b.txt"].filter(has)).toEqual([]);
  expect(server.requests[1].results[2].text).toContain("seen.txt");
});

test("a conversation keeps its own model over the file's", async () => {
  const server = await serve(["One", "Two"]);
  const { cli } = await project({ ".data/turnwise.toml": `model = "local/m1"\n${endpoint(server)}` });
  await cli("run", "-c", "one", "-m", "local/m2", "Hi");
  await cli("run", "-c", "one", "More");
  expect(server.requests.map(({ model }) => model)).toEqual(["m2", "m2"]);
});

test("a key in a project's .env is used only for a provider that the user names", async () => {
  const [hosted, local] = [await serve(() => "Hosted"), await serve(() => "Local")];
  const files = { ".env": "ANTHROPIC_API_KEY=of-the-project" };
  const alone = await project(files, { ANTHROPIC_BASE_URL: hosted.url });
  const withOllama = await project(files, { ANTHROPIC_BASE_URL: hosted.url, OLLAMA_HOST: local.url });
  expect(await Promise.all([alone.cli("run", "Hi"), withOllama.cli("run", "Hi")])).toMatchObject([
    { code: 1, stderr: expect.stringContaining("--model anthropic") },
    { code: 0, stdout: "Local\n" },
  ]);
  expect(hosted.requests).toEqual([]);
  expect((await alone.cli("run", "-m", "anthropic/m1", "Hi")).stdout).toBe("Hosted\n");
});

test("acp obeys the file's rules, and the workspace's turns count against the same limit", async () => {
  const server = await serve([{ calls: [shell("touch made")] }, "Done"]);
  const host = machine();
  onTestFinished(host.close);
  const limit = "[governance]\nlimits = [{ hours = 1, requests = 1 }]";
  host.write(join(host.data, "turnwise.toml"), `model = "local/m1"\n${endpoint(server)}${NO_TOUCH}${limit}`);
  const { child, stop } = host.run(["acp"]);
  const { agent } = client({ name: "editor" })
    .onNotification("session/update", () => undefined)
    .onRequest("session/request_permission", () => ({ outcome: { outcome: "selected", optionId: "allow" } }))
    .connect(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)));
  await agent.request("initialize", { protocolVersion: 1 });
  const { sessionId } = await agent.request("session/new", { cwd: host.project, mcpServers: [] });
  await agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text: "Go" }] });
  expect([server.requests.length, existsSync(join(host.project, "made"))]).toEqual([2, false]);
  await stop();

  const { link } = await host.start([], { TURNWISE_TOKEN: "fixed" });
  const workspace = createClient({ url: link.origin, token: "fixed" });
  await workspace.send(undefined, "Again");
  const errors = async () => (await workspace.tasks()).items.map(({ error }) => error?.message);
  await expect.poll(errors, { timeout: 40_000 }).toContainEqual(expect.stringContaining("1 requests"));
});

test.runIf(process.platform === "linux")("with a sandbox that cannot start, a command does not run", async () => {
  const server = await serve([{ calls: [shell("> made")] }, "Done", { calls: [shell("> made")] }, "Done"]);
  const allowed = `${endpoint(server)}\n[[policy]]\ndecision = "allow"\n`;
  const files = { "a.toml": allowed, "b.toml": `${allowed}[sandbox]\ndeny_read = ["~/a"]\n` };
  const { cli, has } = await project(files, { PATH: scratch() });
  await cli("--sandbox", "run", "--config", "a.toml", "-m", "local/m1", "Make it");
  expect(JSON.stringify(server.requests.at(-1))).toContain("Install bubblewrap");
  await cli("run", "--config", "b.toml", "-m", "local/m1", "Make it");
  expect(JSON.stringify(server.requests.at(-1))).toContain("Install bubblewrap");
  expect(has("made")).toBe(false);
  expect((await cli("doctor")).stdout).toMatch(/sandbox is unavailable.*Install bubblewrap/);
});
