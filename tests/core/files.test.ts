// Seeing, undoing and isolating what a turn did, on real git and real commands.
import { execFileSync, execSync } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { memoryStore } from "@turnwise/core";
import { governance } from "@turnwise/core/governance";
import { sqliteStore } from "@turnwise/core/sqlite";
import { team } from "@turnwise/core/team";
import { checkpoints } from "@turnwise/files";
import { defineAgent } from "@turnwise/providers";
import { fakeAgent, fakeModel } from "@turnwise/testing";
import { terminalTools } from "@turnwise/tools/terminal";
import { describe, expect, onTestFinished, test } from "vitest";
import { call, nextRequest, open, until } from "./support.ts";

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
  return { app, chat: app.conversation({ id: "c", cwd }), cwd, write, read, reopen, store };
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
  const talk = await Array.fromAsync(reopen({ files }).conversation({ cwd: homedir() }).send("Hi"));
  expect(talk.filter(({ type }) => type === "notice")).toEqual([]);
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
  const merged = { type: "files.merged", paths: ["answer"], branch: "fix" };
  expect((await attempts[2].conversation.events()).at(-1)).toMatchObject(merged);
});

const waitFor = (name) => `until test -e ${name}; do sleep 0.02; done`;

test("two conversations in one folder, one through a link, keep their changes apart", async () => {
  const { app, chat, cwd, write, read } = project();
  symlinkSync(cwd, join(cwd, "../link"));
  const other = app.conversation({ cwd: join(cwd, "../link") });
  const slow = chat.send(`$ touch ../started; ${waitFor("../go")}; touch slow`);
  await until(() => read("../started") === "");
  const quick = other.send("$ touch quick");
  await quick.result;
  await expect(other.undo({ turnId: quick.id })).rejects.toMatchObject({ code: "conflict" });
  write("../go", "");
  await slow.result;
  expect([kinds(await chat.changes()), kinds(await other.changes())]).toEqual([["added slow"], ["added quick"]]);
});

test("a store that lies in the folder is no change of a turn's", async () => {
  const { cwd, reopen } = project();
  const chat = reopen({ store: sqliteStore(join(cwd, "chats.db")) }).conversation({ cwd });
  await chat.send("$ touch b.txt").result;
  expect(kinds(await chat.changes())).toEqual(["added b.txt"]);
});

test("each of a team's workers has its own changes", async () => {
  const delegate = (task) => ({ name: "delegate", input: { role: "worker", task } });
  const planner = fakeModel([{ calls: [delegate("$ touch x"), delegate("$ touch y")] }, "Done"], { id: "planner" });
  const crew = team({ id: "crew", planner: "planner", roles: { worker: { model: "fake", description: "Works" } } });
  const { chat } = project({ providers: [crew, planner, obedient()] });
  const workers = (await chat.send("Go").result).activities.filter(({ kind }) => kind === "agent");
  const changes = await Promise.all(workers.map(({ id }) => chat.changes({ activityId: id })));
  expect(changes.map(kinds)).toEqual([["added x"], ["added y"]]);
});

test("a command that is withdrawn while it waits for another does not hold up the next", async () => {
  async function prompt(host) {
    const command = (command, signal?) => host.callTool({ name: "terminal_run", input: { command }, signal });
    const first = command(`touch ../started; ${waitFor("../go")}`);
    await until(() => read("../started") === "");
    await command("touch never", AbortSignal.timeout(200));
    write("../go", "");
    await first;
    await command("touch next");
    return {};
  }
  const agent = defineAgent({
    id: "agent",
    capabilities: { tools: true },
    open: async (_, host) => ({ id: "s", prompt: () => prompt(host), cancel() {}, close() {} }),
  });
  const { chat, read, write } = project({ providers: [agent] });
  await chat.send("Go").result;
  expect(kinds(await chat.changes())).toEqual(["added next"]);
});

test("a fallback's changes join those of the provider that failed", async () => {
  const first = fakeModel([run("touch x"), { fault: { status: 401 } }], { id: "first" });
  const { chat } = project({ providers: [first, fakeModel([run("touch y"), "Done"], { id: "second" })] });
  const turn = chat.send("Go", { model: ["first", "second"] });
  await turn.result;
  expect((await chat.undo({ turnId: turn.id })).paths).toEqual(["x", "y"]);
});

test("the first words do not wait for the first snapshot", async () => {
  const { cwd, reopen } = project();
  const real = checkpoints({ dir: join(cwd, "../data") });
  const { promise, resolve } = Promise.withResolvers();
  const files = { ...real, snapshot: (folder) => promise.then(() => real.snapshot(folder)) };
  const turn = reopen({ files, providers: [fakeModel(["Hello"])] })
    .conversation({ cwd })
    .send("Hi");
  for await (const { type } of turn) if (type === "content.delta") resolve(undefined);
  expect((await turn.result).text).toBe("Hello");
});

describe("after a restart", () => {
  test("a parked turn goes on, and what the user did meanwhile is theirs", async () => {
    const model = fakeModel([run("touch a.txt"), run("touch b.txt"), "Done"]);
    const { app, chat, write, reopen } = project({ policy: [], approve: "inbox", providers: [model] });
    const { id } = chat.send("Go");
    const first = await nextRequest(app);
    await app.requests.answer(first.id, { decision: "allow" });
    const second = await until(async () => (await app.requests.list()).find(({ id }) => id !== first.id));
    await app.close();
    write("mine.txt", "mine");
    const next = reopen();
    await next.requests.answer(second.id, { decision: "allow" });
    await next.conversation({ id: "c" }).turn(id).result;
    expect(kinds(await next.conversation({ id: "c" }).changes())).toEqual(["added b.txt"]);
  });

  test.each([fakeModel, fakeAgent])("the answer to a setup command counts (%#)", async (fake) => {
    const { app, cwd, read, reopen } = project({ policy: [], approve: "inbox", providers: [fake(["Hello"])] });
    const { id } = app.conversation({ id: "own", cwd, isolate: { setup: "touch ready" } }).send("Hi");
    const request = await nextRequest(app);
    await app.close();
    const next = reopen();
    await next.requests.answer(request.id, { decision: "allow" });
    const chat = next.conversation({ id: "own" });
    const { activities, text } = await chat.turn(id).result;
    expect(text).toBe("Hello");
    expect([activities.map(({ status }) => status), read("ready", (await chat.info()).workdir)]).toEqual([
      ["completed"],
      "",
    ]);
  });

  test.each([
    ["in an action", "running", "terminal_run"],
    ["between an action and its snapshot", "completed", "terminal_run"],
    ["in the check", "running", "check"],
  ])("a turn whose process died %s has its changes and its check", async (_, status, name) => {
    const { chat, cwd, reopen } = project();
    const turn = chat.send("$ touch b.txt", { check: { command: "test -e b.txt" } });
    await turn.result;
    // What the store held at that moment.
    const log = await chat.events();
    const end = log.findIndex(({ activity }) => activity?.name === name && activity.status === status);
    const left = memoryStore();
    await left.create(
      { id: "c", cwd },
      { events: log.slice(0, end + 1), summary: { status: "running", requests: [] } },
    );
    const { conversationId, seq, at, turnId, ...event } = log[0];
    await left.post("c", { type: "send", id: turn.id, event });
    const again = reopen({ store: left }).conversation({ id: "c" });
    expect((await again.turn(turn.id).result).check.exitCode).toBe(0);
    expect(kinds(await again.changes())).toEqual(["added b.txt"]);
  });
});

test("continue() keeps the check, but an imported file chooses no command", async () => {
  const { app, chat, cwd, read } = project({ providers: [fakeModel(() => "Done")] });
  await chat.send("Hi", { check: { command: "echo x >> ran" } }).result;
  await chat.continue().result;
  const copy = await app.conversations.import(await chat.export(), { cwd });
  expect([(await copy.continue().result).check, read("ran")]).toEqual([undefined, "x\nx\n"]);
});

test("a check runs again on the answer to steering, and leaves `output` in shape", async () => {
  const { chat, read, write } = project({ providers: [fakeModel(['{"n":1}', '{"n":2}'])] });
  const command = `echo x >> ../ran; ${waitFor("../go")}`;
  const turn = chat.send("Count", { check: { command }, output: { type: "object" } });
  await until(() => read("../ran"));
  await chat.steer("Again");
  write("../go", "");
  expect([await turn.result, read("../ran")]).toMatchObject([{ output: { n: 2 }, check: { exitCode: 0 } }, "x\nx\n"]);
});

test("redact erases a check's output, and names the files whose snapshots it cannot reach", async () => {
  const { chat } = project();
  const turn = chat.send("$ echo walrus > pin", { check: { command: "cat pin" } });
  await turn.result;
  const { left } = await chat.redact({ turnIds: [turn.id] });
  expect(await chat.export()).not.toContain("walrus");
  expect(left).toEqual([{ reason: "snapshots", files: ["pin"] }]);
});

test("a fork is told of an undo, and does not claim to undo its original's turn", async () => {
  const model = obedient();
  const { chat } = project({ providers: [model] });
  const turn = chat.send("$ touch b.txt");
  await turn.result;
  await chat.undo({ turnId: turn.id });
  const fork = await (await chat.fork()).fork();
  await expect(fork.undo({ turnId: turn.id })).rejects.toMatchObject({ code: "not-found" });
  await fork.send("And now?").result;
  expect(model.requests.at(-1).prompt).toContain('undone earlier changes to ["b.txt"]');
});

test("a fork of a fork merges all that the project lacks, whether it shares a folder or not", async () => {
  const { app, cwd, read } = project();
  const first = app.conversation({ cwd, isolate: true });
  await first.send("$ touch x").result;
  const shared = await first.fork();
  await shared.send("$ touch y").result;
  const last = await shared.fork({ isolate: true });
  await last.send("$ touch z").result;
  expect((await last.merge()).paths).toEqual(["x", "y", "z"]);
  await shared.send("$ touch w").result;
  expect([(await shared.merge()).merged, read("w")]).toEqual([true, ""]);
});

test("the project's rules follow into an isolated folder, and a link to the project is no way to write it", async () => {
  const { cwd, write, read, reopen } = project();
  const link = join(cwd, "../link");
  symlinkSync(cwd, link);
  write("pay.csv", "walrus");
  const policy = [
    { effect: "command", decision: "allow" },
    { effect: "read", match: `${link}/pay.*`, decision: "deny" },
  ];
  const chat = reopen({ policy }).conversation({ cwd: link, isolate: true });
  const { activities } = await chat.send(`$ cat pay.csv\n$ touch '${cwd}/x'\n$ touch '${link}/x'\n$ touch x`).result;
  expect([activities.map(({ status }) => status), read("x")]).toEqual([
    ["denied", "denied", "denied", "completed"],
    false,
  ]);
});

test("no folder is left behind by a conversation, a fork or a comparison that could not be made", async () => {
  const { chat, cwd, store, reopen } = project();
  await chat.send("Hi").result;
  const files = checkpoints({ dir: join(cwd, "../data") });
  let room = 0;
  const create = store.create.bind(store);
  store.create = (...args) => (room-- > 0 ? create(...args) : Promise.reject(new Error("No room")));
  const app = reopen({ files });
  const again = app.conversation({ id: "c" });
  expect((await app.conversation({ cwd, isolate: true }).send("Hi").result).status).toBe("failed");
  await expect(again.fork({ isolate: true })).rejects.toThrow();
  room = 1;
  await expect(again.compare("Hi", { models: ["fake", "fake"] })).rejects.toThrow();
  expect([await files.isolated(), (await store.list()).items.length]).toEqual([[], 1]);
});

test.each(["compare", "conversation"])("the attempts of a comparison share the budget given to %s()", async (where) => {
  const model = fakeModel(() => ({ ...call("missing"), usage: { inputTokens: 100, outputTokens: 0 } }));
  const { app, cwd } = project({ providers: [model] });
  const budgetFor = (name) => (name === where ? { tokens: 950 } : undefined);
  const chat = app.conversation({ cwd, budget: budgetFor("conversation") });
  const compare = () => chat.compare("Go", { models: ["fake", "fake"], budget: budgetFor("compare") });
  expect((await compare()).map(({ result }) => result.error?.code)).toEqual(["over-budget", "over-budget"]);
  const calls = model.requests.length;
  expect(calls).toBeOneOf([10, 11]);
  await compare();
  expect(model.requests.length > calls).toBe(where === "compare");
});

test("a comparison's attempts are titled by their models, with the message as it was screened", async () => {
  const providers = ["one", "two"].map((id) => fakeModel(["Done"], { id }));
  const { app, chat } = project({ providers, plugins: [governance({ pii: "redact" })] });
  await chat.compare("Mail ann@example.com", { models: ["one", "two"] });
  expect((await app.conversations.list()).items.map(({ title }) => title).sort()).toEqual(
    ["", "one: ", "two: "].map((model) => `${model}Mail [redacted email]`),
  );
});

test("a signal cancels every attempt of a comparison", async () => {
  const { chat, cwd, read } = project();
  const controller = new AbortController();
  const options = { models: ["fake", "fake"], signal: controller.signal };
  const attempts = chat.compare(`$ touch b.txt; echo >> '${cwd}/../started'; sleep 30`, options);
  await until(() => read("../started") === "\n\n");
  controller.abort();
  expect((await attempts).map(({ result, changes }) => [result.status, ...kinds(changes)])).toEqual([
    ["cancelled", "added b.txt"],
    ["cancelled", "added b.txt"],
  ]);
});
