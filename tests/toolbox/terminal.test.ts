import { terminalTools } from "@turnwise/tools/terminal";
import { afterEach, expect, test, vi } from "vitest";
import { call, folder, isRunning } from "./support/harness.ts";

const run = (command: string, options = {}, timeoutMs?: number) =>
  call(terminalTools(), "terminal_run", { command, timeoutMs }, { cwd: folder(), ...options });
const ended = (output: string) => {
  const pids = output.match(/^\d+$/gm) ?? [];
  expect(pids).not.toEqual([]);
  return vi.waitFor(() => expect(pids.map(Number).filter(isRunning)).toEqual([]), 20_000);
};

afterEach(() => vi.unstubAllEnvs());

test("asks, runs in the root and streams", async () => {
  const root = folder();
  const result = await call(terminalTools({ root }), "terminal_run", { command: "pwd" });
  expect(result).toMatchObject({ status: "completed", exitCode: 0, output: root, streamed: `${root}\n` });
  expect(result.asked?.actions).toEqual([{ effect: "command", target: "pwd", cwd: root }]);
});

test.each([
  ["reports a failure", "echo bad >&2; exit 3", { status: "failed", exitCode: 3, output: "bad\n[Exit code 3.]" }],
  ["gives no input", "cat", { status: "completed", output: "[No output.]" }],
  ["opens no editor", "$GIT_EDITOR file && echo done", { output: "done" }],
  ["cleans its output", String.raw`printf '\033[31mred\033[0m\0\r\n10%%\r99%%\n\377'`, { output: "red\n99%\n\uFFFD" }],
])("%s", async (_behaviour, command, expected) => {
  expect(await run(command)).toMatchObject(expected);
});

test("keeps the start and the end of a flood, and bounds what it streams", async () => {
  const { output, streamed } = await run("echo first; yes | head -c 20000000; echo last");
  expect(output).toMatch(/^first\n.*\[19970011 characters left out\. Filter.*\nlast$/s);
  expect(output.length).toBeLessThan(30_200);
  expect(streamed.length).toBeLessThan(200_200);
});

test("passes on paths and what the host adds, but no secret", async () => {
  const secrets = {
    OPENAI_API_KEY: "leak",
    DATABASE_URL: "leak",
    KEY_PATH: "leak",
    HTTPS_PROXY: "http://a:leak@proxy.test",
  };
  for (const [name, value] of Object.entries({ ...secrets, JAVA_HOME: "/java" })) vi.stubEnv(name, value);
  const { output } = await call(terminalTools({ env: { ADDED: "yes" } }), "terminal_run", { command: "env" });
  expect(output.split("\n")).toEqual(expect.arrayContaining(["JAVA_HOME=/java", "ADDED=yes"]));
  expect(output).not.toContain("leak");
});

test("returns when the shell exits, and ends what it left running", async () => {
  const { status, output } = await run("sleep 300 & echo $!");
  expect([status, output]).toEqual(["completed", expect.stringContaining("What it left running was ended")]);
  await ended(output);
});

test("a timeout ends the command and keeps its output", async () => {
  const { status, output } = await run("sleep 300 & echo $!; wait", {}, 1500);
  expect([status, output]).toEqual(["failed", expect.stringContaining("Timed out after 1500 ms")]);
  await ended(output);
});

test("a cancel ends processes that ignore SIGTERM or have a group of their own", async () => {
  const controller = new AbortController();
  let printed = "";
  const progress = (text: string) => {
    printed += text;
    if (printed.includes("ready")) controller.abort(new Error("Cancelled"));
  };
  const command = "trap '' TERM; echo $$; set -m; sleep 300 & echo $!; echo ready; wait";
  await expect(run(command, { signal: controller.signal, progress })).rejects.toThrow("Cancelled");
  await ended(printed);
});

test("says when the root is missing", async () => {
  const { output } = await call(terminalTools({ root: `${folder()}/gone` }), "terminal_run", { command: "true" });
  expect(output).toContain("gone does not exist");
});

test("calls only a confined shell a sandbox", () => {
  expect(terminalTools()[0]?.description).not.toContain("sandbox");
  expect(terminalTools({ sandbox: true })[0]?.description).toContain("sandbox");
});
