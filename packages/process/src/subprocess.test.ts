import { existsSync } from "node:fs";
import { chmod, mkdir, mkdtemp, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { JsonObject } from "@turnwise/transcript";
import { describe, expect, onTestFinished, test } from "vitest";
import { locate, programStatus, redact, runProgram, splitLines, startProcess } from "./index.ts";
import { isAlive } from "./tree.ts";

const program = {
  name: "Acme",
  command: "acme",
  install: "npm install -g acme",
  signIn: "acme login",
  testedVersion: "1.2.3",
};
const windows = process.platform === "win32";

async function folderWith(files: Record<string, string>) {
  const root = await realpath(await mkdtemp(join(tmpdir(), "turnwise-")));
  onTestFinished(() => rm(root, { recursive: true }));
  for (const [path, content] of Object.entries(files)) {
    await mkdir(dirname(join(root, path)), { recursive: true });
    await writeFile(join(root, path), content);
    await chmod(join(root, path), 0o755);
  }
  return root;
}

const running = (source: string, env = {}) => ({
  command: process.execPath,
  args: ["-e", source, "--"],
  env,
  inheritEnv: false,
});

async function start(source: string, env = {}) {
  const child = await startProcess(program, running(source, env), { args: [], graceMs: 50 });
  onTestFinished(() => child.close());
  const messages: JsonObject[] = [];
  child.listen((message) => {
    messages.push(message);
    child.replies.resolve(message.id as string, message);
  });
  return { child, messages };
}

describe.skipIf(windows)("locate", () => {
  test.each([
    ".local/bin",
    ".bun/bin",
    ".cargo/bin",
    ".local/share/mise/shims",
    ".volta/bin",
    ".nvm/versions/node/v22.1.0/bin",
    ".npm-global/bin",
    "brew/bin",
  ])("finds a program in %s with a bare PATH", async (place) => {
    const HOME = await folderWith({ [`${place}/acme`]: "" });
    const { command } = await locate(program, {
      inheritEnv: false,
      env: { HOME, HOMEBREW_PREFIX: join(HOME, "brew") },
    });
    expect(command).toBe(join(HOME, place, "acme"));
  });

  test("prefers PATH, then the newest Node, and lets the program find that Node", async () => {
    const [older, newer] = [".nvm/versions/node/v9.0.0/bin", ".nvm/versions/node/v22.0.0/bin"];
    const HOME = await folderWith({
      "bin/acme": "",
      [`${older}/acme`]: "",
      [`${newer}/acme`]: "",
      [`${newer}/node`]: "",
    });
    const find = (PATH: string) => locate(program, { inheritEnv: false, env: { HOME, PATH } });
    expect((await find(join(HOME, "bin"))).command).toBe(join(HOME, "bin/acme"));
    expect(await find("/nowhere")).toEqual({
      command: join(HOME, newer, "acme"),
      args: [],
      env: { HOME, PATH: `/nowhere:${join(HOME, newer)}` },
    });
  });

  test("passes over folders, files that cannot run and relative entries, and says where it looked", async () => {
    const HOME = await folderWith({ "a/acme/file": "", "b/acme": "" });
    await chmod(join(HOME, "b/acme"), 0o644);
    const error = await locate(program, { inheritEnv: false, env: { HOME, PATH: `.::${HOME}/a:${HOME}/b` } }).catch(
      (thrown) => thrown,
    );
    expect(error.code).toBe("cli-not-found");
    expect(error.message).toContain(`"acme" in ${HOME}/a, ${HOME}/b, ${HOME}/.local/bin`);
    expect(error.remedy).toContain("npm install -g acme");
  });

  test("takes a path, with ~", async () => {
    const HOME = await folderWith({ "my tools/acme": "" });
    const find = (command: string) => locate(program, { command, inheritEnv: false, env: { HOME } });
    expect((await find("~/my tools/acme")).command).toBe(join(HOME, "my tools/acme"));
    await expect(find("~/missing")).rejects.toThrow(`There is no program at ${HOME}/missing.`);
  });
});

describe("a Windows shim", () => {
  const npmScript =
    'IF EXIST "%dp0%\\node.exe" (\r\n SET "_prog=%dp0%\\node.exe"\r\n) ELSE (\r\n SET "_prog=node"\r\n)\r\n"%_prog%"  "%dp0%\\lib\\cli.js" %*\r\n';
  test.each([
    ["of npm's runs its script with Node", npmScript, "nodejs/node.exe", ["npm/lib/cli.js"]],
    ["of pnpm's does too", '"%~dp0\\node.exe"  "%~dp0\\..\\cli.js" %*', "nodejs/node.exe", ["cli.js"]],
    ["for a binary runs that", '"%dp0%\\lib\\acme.exe"   %*', "npm/lib/acme.exe", []],
  ])("%s", async (_behaviour, shim, file, args) => {
    const root = await folderWith({ "npm/acme": "#!/bin/sh", "npm/acme.cmd": shim, "nodejs/node.exe": "" });
    const env = { AppData: root, Path: `"${join(root, "nodejs")}";` };
    const launch = await locate(program, { inheritEnv: false, env, args: ["a & b"] }, "win32");
    expect(launch).toMatchObject({
      command: join(root, file),
      args: [...args.map((path) => join(root, path)), "a & b"],
    });
  });

  test("that needs a shell is refused", async () => {
    const root = await folderWith({ "acme.bat": "call something %1" });
    await expect(locate(program, { inheritEnv: false, env: { Path: root } }, "win32")).rejects.toThrow(
      "would need a shell",
    );
  });
});

describe("splitLines", () => {
  test("splits on LF alone, wherever the chunks are cut", () => {
    const bytes = Buffer.from("\uFEFFa\u2028é😀\r\n\nb\n");
    for (let cut = 0; cut <= bytes.length; cut++) {
      const lines: string[] = [];
      const read = splitLines((line) => lines.push(line), expect.unreachable);
      read(bytes.subarray(0, cut));
      read(bytes.subarray(cut));
      expect(lines).toEqual(["a\u2028é😀", "b"]);
    }
  });

  test("stops at a line past the limit", () => {
    const seen: string[] = [];
    const read = splitLines(
      (line) => seen.push(line),
      () => seen.push("overflow"),
      4,
    );
    for (const chunk of ["ok\n123", "45", "6\nlater\n"]) read(Buffer.from(chunk));
    expect(seen).toEqual(["ok", "overflow"]);
  });
});

describe("a process", () => {
  test("answers a request of many megabytes after a banner", async () => {
    const { child } = await start('console.log("Welcome!"); process.stdin.pipe(process.stdout)');
    const text = "x\u2028".repeat(5_000_000);
    expect((await child.request<JsonObject>("a", { id: "a", text })).text === text).toBe(true);
    expect(child.diagnostics).toBe("Welcome!");
  });

  test("that crashes is read to its end, and fails what waits with its last words, less colours and secrets", async () => {
    const source =
      'process.stdout.write(`{"last":1}`); console.error("\\x1b[31mBad key\\x1b[0m " + process.env.ACME_KEY); process.exitCode = 3';
    const { child, messages } = await start(source, { ACME_KEY: "hunter2hunter2" });
    const crash = {
      code: "cli-crashed",
      message: expect.stringContaining("exited with code 3. Its last output:\nBad key [redacted]\n"),
    };
    await expect(child.request("a", {})).rejects.toMatchObject(crash);
    await expect(child.request("b", {})).rejects.toMatchObject(crash);
    expect(messages).toEqual([{ last: 1 }]);
  });

  test("that is silent fails a request by timeout, abort or close", async () => {
    const { child } = await start("process.stdin.resume()");
    await expect(child.request("a", {}, { timeoutMs: 5 })).rejects.toMatchObject({ code: "timeout" });
    await expect(child.request("b", {}, { signal: AbortSignal.timeout(5) })).rejects.toMatchObject({
      name: "TimeoutError",
    });
    await Promise.all([expect(child.request("c", {})).rejects.toMatchObject({ code: "closed" }), child.close()]);
  });

  test("gets only the variables that it needs", async () => {
    const source = 'console.log(JSON.stringify({ id: "env", ...process.env }))';
    const child = await startProcess(
      program,
      { ...running(source, { OWN: "1" }), inheritEnv: undefined },
      { args: [] },
    );
    child.listen((message) => child.replies.resolve("env", message));
    const env = await child.replies.wait<JsonObject>("env");
    expect([env.OWN, env.HOME, env.VITEST]).toEqual(["1", process.env.HOME, undefined]);
    await child.close();
  });

  test("is not started in a folder that does not exist", async () => {
    await expect(startProcess(program, running(""), { args: [], cwd: "/no/such" })).rejects.toMatchObject({
      code: "invalid-config",
    });
  });

  const parent = (env: string) => `
    const { pid } = require("child_process").spawn(process.execPath, ["-e", "setInterval(() => {}, 1000)"], { detached: true, stdio: "inherit", env: ${env} });
    process.on("SIGTERM", () => {});
    setInterval(() => {}, 1000);
    console.log(JSON.stringify({ id: "ready", pid }));`;

  test.skipIf(windows)(
    "that refuses to stop is ended, with a descendant in its own group and environment",
    async () => {
      const { child } = await start(parent("{}"));
      const { pid } = await child.replies.wait<{ pid: number }>("ready");
      await child.close();
      expect([isAlive(pid), child.child.signalCode]).toEqual([false, "SIGKILL"]);
    },
  );

  test.skipIf(windows)("that is killed leaves no orphan, and takes no other process with it", async () => {
    const [{ child }, bystander] = [await start(parent("process.env")), await start("process.stdin.resume()")];
    const { pid } = await child.replies.wait<{ pid: number }>("ready");
    child.child.kill("SIGKILL");
    expect((await child.exited).code).toBe("cli-crashed");
    expect([isAlive(pid), isAlive(bystander.child.child.pid as number)]).toEqual([false, true]);
  });
});

test.each([
  [
    "the tested version",
    'console.log("acme 1.2.3")',
    true,
    { available: true, installed: true, version: "1.2.3", signedIn: true },
  ],
  [
    "another version",
    'console.log("1.9.0")',
    undefined,
    { available: true, installed: true, version: "1.9.0", detail: expect.stringContaining("untested") },
  ],
  [
    "an unknown major version",
    'console.log("Acme CLI v2.0.0-beta.1.")',
    true,
    {
      available: false,
      installed: true,
      version: "2.0.0-beta.1",
      detail: "Acme 2.0.0-beta.1 is not supported: Turnwise knows only 1.x. Install Acme 1.2.3, or upgrade Turnwise.",
    },
  ],
  [
    "no sign-in",
    'console.log("1.2.3")',
    false,
    {
      available: false,
      installed: true,
      version: "1.2.3",
      signedIn: false,
      detail: expect.stringContaining("acme login"),
    },
  ],
  [
    "a broken install",
    'console.error("No binary"); process.exit(1)',
    true,
    { available: false, installed: true, detail: expect.stringContaining("No binary") },
  ],
])("programStatus reports %s", async (_what, source, signedIn, expected) => {
  expect(await programStatus(program, running(source), async () => signedIn)).toEqual(expected);
});

test.each([
  ["Authorization: Bearer abcdefghijklmnop", "Authorization: Bearer [redacted]"],
  ["https://ada:pass@proxy.test/?api_key=abcdefgh12", "https://ada:[redacted]@proxy.test/?api_key=[redacted]"],
  ["Wrong key sk-abcdefghijklmnop", "Wrong key [redacted]"],
  ["task-notification failed: true", "task-notification failed: true"],
])("redact %s", (text, expected) => {
  expect(redact(text, { AUTH_ENABLED: "true" })).toBe(expected);
});

test("runProgram starts in an empty folder, and removes it", async () => {
  const source = 'console.log(JSON.stringify([process.cwd(), require("fs").readdirSync(".")]))';
  const [cwd, files] = JSON.parse((await runProgram(program, running(source), [])).stdout);
  expect([files, existsSync(cwd)]).toEqual([[], false]);
});
