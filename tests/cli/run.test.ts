import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { nothingFound, scratch, serve, start, turnwise } from "./support.ts";

const run = (server, args, options) =>
  start([...turnwise, "run", "--base-url", server.baseURL, "--model", "m1", ...args], options);

test("run prints the answer alone on stdout, adds piped input, and goes on with a conversation", async () => {
  const [server, cwd] = [await serve([{ text: ["Hel", "lo"] }, "Again"]), scratch()];
  expect(await run(server, ["-c", "one", "Say", "hi"], { cwd, input: "\uFEFFpiped" })).toEqual({
    stdout: "Hello\n",
    stderr: "",
    code: 0,
  });
  const { stdout } = await run(server, ["--conversation", "one", "--json", "More"], { cwd });
  expect(JSON.parse(stdout.trim().split("\n").at(-1))).toMatchObject({ type: "turn.completed", conversationId: "one" });
  expect(server.requests.map(({ model, prompt, messages }) => [model, prompt, messages.length])).toEqual([
    ["m1", "Say hi\n\npiped", 1],
    ["m1", "More", 3],
  ]);
});

test("a conversation that began with --base-url says that it needs the flag again", async () => {
  const [server, cwd] = [await serve(["Hello"]), scratch()];
  const { stderr } = await run(server, ["Hi"], { cwd });
  const [, id] = /To go on, with the same --base-url and --model: turnwise run --conversation (\S+)/.exec(stderr);
  const env = await nothingFound();
  expect(await start([...turnwise, "run", "-c", id, "More"], { cwd, env })).toMatchObject({
    stderr: expect.stringContaining('"server/m1" is not available. Give its address with --base-url'),
    code: 1,
  });
});

test("with no terminal, a write is denied unless --yes is given", async () => {
  const write = { calls: [{ name: "fs_write", input: { path: "a.txt", content: "A" } }] };
  const [server, cwd] = [await serve([write, "No", write, "Yes"]), scratch()];
  expect((await run(server, ["Write"], { cwd })).stderr).toMatch(/fs_write denied.*--yes/);
  expect(existsSync(join(cwd, "a.txt"))).toBe(false);
  expect((await run(server, ["--yes", "Write"], { cwd })).stderr).toContain("✓ fs_write");
  expect(readFileSync(join(cwd, "a.txt"), "utf8")).toBe("A");
});

test("a CI job works in --cwd, runs only what --allow names, and fails at its limit", async () => {
  const shell = (command) => ({ calls: [{ shell: command }], usage: { inputTokens: 60, outputTokens: 40 } });
  const server = await serve([shell("touch a"), shell("touch b && mkdir c"), shell("touch d")]);
  const [cwd, repo] = [scratch(), scratch()];
  const flags = ["--cwd", repo, "--allow", "touch *", "--max-tokens", "250", "--max-cost", "1", "--max-time", "5m"];
  expect(await run(server, [...flags, "Go"], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Error (over-budget): The turn has used 300 tokens of its budget of 250 tokens."),
  });
  expect(readdirSync(repo)).toEqual(["a"]);
});

test("a failure exits with 1 and names its code, and Ctrl+C cancels", async () => {
  const [server, cwd] = [await serve([{ fault: { status: 401 } }, { text: "Half", hold: true }]), scratch()];
  expect(await run(server, ["Hi"], { cwd })).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("Error (not-signed-in)"),
  });
  const held = run(server, ["Hi"], { cwd });
  await server.waitForRequest(2);
  held.child.kill("SIGINT");
  expect((await held).code).toBe(130);
});

test("a project's .env files give keys, but cannot redirect a hosted service", async () => {
  const [server, decoy, cwd] = [await serve(["ok"], { apiKey: "local" }), await serve([]), scratch()];
  writeFileSync(join(cwd, ".env"), `OPENAI_API_KEY=shared\nOPENAI_BASE_URL=${decoy.baseURL}\n`);
  writeFileSync(join(cwd, ".env.local"), '\uFEFFexport OPENAI_API_KEY="local" # mine\r\n\r\n');
  const { loadEnvironment } = await import("../../packages/cli/src/environment.ts");
  expect(Object.values(await loadEnvironment(cwd))).not.toContain(decoy.baseURL);
  const result = await start([...turnwise, "run", "--model", "openai/m1", "Hi"], {
    cwd,
    env: { OPENAI_BASE_URL: server.baseURL },
  });
  expect(result).toMatchObject({ code: 0, stdout: "ok\n" });
});

test("piped input that is not text is refused", async () => {
  const result = await run(await serve([]), ["Hi"], { cwd: scratch(), input: "a\0b" });
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining("not UTF-8 text") });
});

test("a model that is not set up says how to enable it", async () => {
  const result = await start([...turnwise, "run", "--model", "anthropic", "Hi"], { cwd: scratch() });
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining("ANTHROPIC_API_KEY") });
});

test("a file or a pipe never gets the half answer of a model that failed", async () => {
  const server = await serve(({ model }) =>
    model === "m1" ? { text: ["Half ", "an answer"], fault: "cut" } : "Whole",
  );
  expect(await run(server, ["--model", "m2", "Hi"], { cwd: scratch() })).toMatchObject({ code: 0, stdout: "Whole\n" });
});

test.each([
  ["length", "at the output limit"],
  ["refusal", "by a refusal or a content filter"],
])("an answer that ends in %s exits with 1, and says so", async (finish, cause) => {
  expect(await run(await serve([{ text: "The start", finish }]), ["Hi"], { cwd: scratch() })).toEqual({
    code: 1,
    stdout: "The start\n",
    stderr: expect.stringContaining(
      `Error (incomplete): The answer was stopped ${cause}. What was printed is not the whole`,
    ),
  });
});
