// Seeing, undoing and isolating what a turn did, on real git and real commands.
import { execFileSync, execSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { memoryStore } from "@turnwise/core";
import { checkpoints } from "@turnwise/files";
import { defineAgent } from "@turnwise/providers";
import { fakeAgent, fakeModel } from "@turnwise/testing";
import { terminalTools } from "@turnwise/tools/terminal";
import { describe, expect, onTestFinished, test } from "vitest";
import { call, nextRequest, open } from "./support.ts";

const run = (command) => call("terminal_run", { command });
/** Runs each line of the prompt as a command, in one step. */
const obedient = (id = "fake") =>
  fakeModel(
    ({ prompt, messages }) =>
      messages.at(-1).role === "tool"
        ? "Done"
        : {
            calls: prompt
              .split("\n")
              .filter((line) => line.startsWith("$ "))
              .flatMap((line) => run(line.slice(2)).calls),
          },
    { id },
  );

function project(more = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "turnwise-files-")));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const cwd = join(root, "app (1)");
  mkdirSync(cwd);
  const write = (name, text, folder = cwd) => writeFileSync(join(folder, name), text);
  const read = (name, folder = cwd) => existsSync(join(folder, name)) && readFileSync(join(folder, name), "utf8");
  write("a.txt", "one\n2\n3\n4\nfive\n");
  const store = memoryStore();
  const reopen = (options = more) =>
    open({
      providers: [obedient()],
      tools: terminalTools(),
      policy: [{ effect: "command", decision: "allow" }],
      files: checkpoints({ dir: join(root, "data") }),
      store,
      ...options,
    });
  const app = reopen();
  return { app, chat: app.conversation({ id: "c", cwd }), cwd, write, read, reopen };
}
const kinds = (changes) => changes.map(({ path, kind }) => `${kind} ${path}`);

test("each action has its own changes, which can be undone and redone after a restart", async () => {
  const { chat, write, read, reopen } = project();
  const turn = chat.send("$ sed -i s/one/ONE/ a.txt\n$ sleep 0.1; echo new > b.txt");
  const [edit, add] = (await turn.result).activities;
  write("a.txt", "ONE\n2\n3\n4\nFIVE\n");
  write("mine.txt", "mine");
  await chat.send("$ true").result;

  const model = obedient();
  const again = reopen({ providers: [model] }).conversation({ id: "c" });
  expect(await again.changes({ activityId: edit.id })).toEqual([
    { path: "a.txt", kind: "modified", patch: expect.stringContaining("-one\n+ONE") },
  ]);
  expect(kinds(await again.changes({ activityId: add.id }))).toEqual(["added b.txt"]);
  expect(kinds(await again.changes())).toEqual(["modified a.txt", "added b.txt"]);

  expect(await again.undo({ turnId: turn.id }, { preview: true })).toEqual({
    undone: false,
    paths: ["a.txt", "b.txt"],
    conflicts: [],
  });
  expect(await again.undo({ activityId: edit.id })).toEqual({ undone: true, paths: ["a.txt"], conflicts: [] });
  expect([read("a.txt"), read("b.txt"), read("mine.txt")]).toEqual(["one\n2\n3\n4\nFIVE\n", "new\n", "mine"]);
  for (const prompt of ["And now?", "And then?"]) await again.send(prompt).result;
  expect(model.requests.map(({ prompt }) => prompt.includes('undone earlier changes to ["a.txt"]'))).toEqual([
    true,
    false,
  ]);

  expect([(await again.redo()).undone, read("a.txt")]).toEqual([true, "ONE\n2\n3\n4\nFIVE\n"]);
  await expect(again.redo()).rejects.toThrow("no undo");
  await expect(again.undo({ turnId: "nope" })).rejects.toMatchObject({ code: "not-found" });
});

test("a conflict touches nothing, and what the user does while a turn waits is theirs", async () => {
  const { app, chat, write, read } = project({ policy: [], approve: "inbox" });
  const turn = chat.send("$ sed -i s/one/ONE/ a.txt; touch b.txt");
  const { id } = await nextRequest(app);
  write("mine.txt", "mine");
  await expect(chat.undo({ turnId: turn.id })).rejects.toMatchObject({ code: "conflict" });
  await app.requests.answer(id, { decision: "allow" });
  await turn.result;
  write("a.txt", "uno\n2\n3\n4\nfive\n");
  expect(kinds(await chat.changes({ turnId: turn.id }))).toEqual(["modified a.txt", "added b.txt"]);
  expect([await chat.undo({ turnId: turn.id }), read("b.txt")]).toMatchObject([
    { undone: false, conflicts: ["a.txt"] },
    "",
  ]);
});

test("an agent's changes are seen, through the gate or past it, but not the text of a secret file", async () => {
  const perform = ({ shell }, { cwd }) => execSync(shell, { cwd }).toString();
  const gated = fakeAgent([{ calls: [{ shell: "rm a.txt" }] }, "Done"], { perform });
  async function prompt() {
    write(".env", "KEY=new\n");
    return {};
  }
  const unseen = defineAgent({ id: "unseen", open: async () => ({ id: "s", prompt, cancel() {}, close() {} }) });
  const { chat, write } = project({ providers: [gated, unseen] });
  write(".env", "KEY=old\n");
  const [{ id }] = (await chat.send("Go").result).activities;
  expect(kinds(await chat.changes({ activityId: id }))).toEqual(["deleted a.txt"]);
  const turn = chat.send("Go", { model: "unseen" });
  await turn.result;
  expect(await chat.changes({ turnId: turn.id })).toEqual([{ path: ".env", kind: "modified" }]);
});

test("a cancelled command's changes are kept", async () => {
  const { chat, read } = project();
  const turn = chat.send("$ touch b.txt; echo made; sleep 30");
  for await (const { field } of turn) if (field === "output") break;
  await turn.result;
  expect([(await chat.undo({ turnId: turn.id })).paths, read("b.txt")]).toEqual([["b.txt"], false]);
});

test("a folder that cannot be tracked fails the turn before any action, unless snapshots are optional", async () => {
  const { app, cwd, reopen } = project();
  const refused = await app.conversation({ cwd: homedir() }).send("$ true").result;
  expect([refused.error.code, refused.activities.some(({ status }) => status === "completed")]).toEqual([
    "files-unavailable",
    false,
  ]);
  const files = { ...checkpoints({ dir: join(cwd, "../data") }), optional: true };
  const events = await Array.fromAsync(reopen({ files }).conversation({ cwd: homedir() }).send("$ true"));
  expect([events.find(({ type }) => type === "notice").code, events.at(-1).type]).toEqual([
    "undo-off",
    "turn.completed",
  ]);
});

describe("an isolated conversation", () => {
  test("is set up once, leaves the project alone, and merges", async () => {
    const { app, cwd, write, read } = project();
    const chat = app.conversation({ id: "own", cwd, isolate: { setup: "echo x >> ready" } });
    const first = await chat.send(`$ sed -i s/one/ONE/ a.txt\n$ touch '${cwd}/stray'`).result;
    const { workdir } = await chat.info();
    await app.conversation({ id: "own" }).send("$ true").result;
    expect(first.activities.map(({ name, status }) => `${name} ${status}`)).toEqual([
      "setup completed",
      "terminal_run completed",
      "terminal_run denied",
    ]);
    expect([read("ready", workdir), read("a.txt"), (await chat.info()).cwd]).toEqual([
      "x\n",
      "one\n2\n3\n4\nfive\n",
      cwd,
    ]);
    expect((await (await chat.fork()).info()).workdir).toBe(workdir);
    expect((await (await app.conversations.import(await chat.export())).info()).workdir).toBeUndefined();

    write("a.txt", "one\n2\n3\n4\nFIVE\n");
    expect([(await chat.merge()).merged, read("a.txt")]).toEqual([true, "ONE\n2\n3\n4\nFIVE\n"]);
    await chat.send("$ touch late").result;
    expect((await chat.delete()).left).toEqual([{ reason: "not-merged", files: [workdir] }]);
  });

  test("is never run without its folder or its setup", async () => {
    const { app, chat, cwd, reopen } = project({ policy: [] });
    await chat.send("Hi").result;
    const code = async (conversation) => (await conversation.send("Hi").result).error.code;
    expect(await code(app.conversation({ id: "c", isolate: true }))).toBe("conflict");
    expect(await code(reopen({ files: undefined }).conversation({ cwd, isolate: true }))).toBe("invalid-config");
    expect(await code(app.conversation({ cwd, isolate: { setup: "npm install" } }))).toBe("setup-failed");
  });

  test("can be a fork with the files as they were before a turn", async () => {
    const model = obedient();
    const { chat, read } = project({ providers: [model] });
    await chat.send("$ echo 1 > b.txt").result;
    const second = chat.send("$ echo 2 > b.txt");
    await second.result;
    const fork = await chat.fork({ before: second.id, isolate: true });
    const { workdir } = await fork.info();
    await fork.send("Again").result;
    expect([read("b.txt", workdir), read("b.txt"), await fork.changes()]).toEqual(["1\n", "2\n", []]);
    expect(model.requests.at(-1).prompt).toContain(`You now work in ${workdir}`);
  });
});

test.each([
  [undefined, 1, 1],
  [3, 0, 3],
])("a check with %s rounds ends with the exit code %i", async (rounds, exitCode, requests) => {
  const model = fakeModel(["Done", run("touch fixed"), "Fixed"]);
  const { chat } = project({ providers: [model], files: undefined });
  const result = await chat.send("Fix it", { check: { command: "test -e fixed || { echo broken; exit 1; }", rounds } })
    .result;
  expect([result.status, result.check.exitCode, model.requests.length]).toEqual(["completed", exitCode, requests]);
  expect(rounds ? model.requests[1].prompt : result.check.output).toContain("broken");
});

test("compare reports every attempt, and the winner merges onto a branch", async () => {
  const writes = (id) => fakeModel([run(`echo ${id} > answer`), "Done"], { id });
  const { chat, cwd, read } = project({ providers: [writes("good"), writes("bad")] });
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=T", "-c", "user.email=t@example.com", ...args], { cwd }).toString();
  for (const args of [
    ["init", "-q"],
    ["add", "."],
    ["commit", "-qm", "Start"],
  ])
    git(...args);
  const attempts = await chat.compare("Answer", {
    models: ["bad", "missing", "good"],
    check: { command: "grep -q good answer" },
  });
  expect(
    attempts.map(({ model, result, changes }) => [model, result.check?.exitCode ?? result.error.code, kinds(changes)]),
  ).toEqual([
    ["bad", 1, ["added answer"]],
    ["missing", "unknown-model", []],
    ["good", 0, ["added answer"]],
  ]);
  await attempts[2].conversation.merge({ branch: "fix", message: "Answer" });
  expect([git("show", "fix:answer"), read("answer")]).toEqual(["good\n", false]);
});
