// Changes, undo, merge and compare through the gateway, on real git and real commands.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { checkpoints } from "@turnwise/files";
import { TurnwiseProvider, useChanges, useConversation } from "@turnwise/react";
import { fakeModel } from "@turnwise/testing";
import { fileTools } from "@turnwise/tools/fs";
import { expect, test } from "vitest";
import { installDom } from "./dom.ts";
import { eventually, start, temporaryFolder } from "./setup.ts";

const writes =
  (contentOf) =>
  ({ prompt, messages }) =>
    messages.at(-1).role === "tool"
      ? "Done"
      : { calls: [{ name: "fs_write", input: { path: "new.txt", content: contentOf(prompt) } }] };

async function project(options = {}) {
  const cwd = temporaryFolder();
  const app = {
    files: checkpoints({ dir: temporaryFolder() }),
    tools: fileTools({}),
    providers: [
      fakeModel(
        writes(() => "wrong"),
        { id: "other" },
      ),
    ],
    policy: [
      { effect: "write", decision: "allow" },
      { effect: "command", decision: "allow" },
    ],
  };
  const gateway = await start(
    writes((prompt) => prompt),
    { app, roots: [cwd], owners: true, ...options },
  );
  const read = (folder = cwd, name = "new.txt") =>
    existsSync(join(folder, name)) && readFileSync(join(folder, name), "utf8");
  return { ...gateway, cwd, read, ann: gateway.clientOf("ann") };
}

test("an owner sees, undoes and redoes a turn, a conflict touches nothing, and nobody else can", async () => {
  const { ann, clientOf, ended, read, cwd } = await project();
  const { turnId } = await ann.send("c", "one");
  await ended("c");
  expect(await ann.files.changes("c", { turnId })).toEqual([
    { path: "new.txt", kind: "added", patch: expect.stringContaining("+one") },
  ]);
  const bob = clientOf("bob").files;
  for (const attempt of [
    () => bob.changes("c"),
    () => bob.undo("c", { turnId }),
    () => bob.redo("c"),
    () => bob.merge("c"),
    () => bob.compare("c", "x", { models: ["fake"] }),
  ])
    await expect(attempt()).rejects.toMatchObject({ code: "not-found" });

  expect(await ann.files.undo("c", { turnId }, { preview: true })).toMatchObject({ undone: false, paths: ["new.txt"] });
  expect(read()).toBe("one");
  expect([(await ann.files.undo("c", { turnId })).undone, read()]).toEqual([true, false]);
  expect([(await ann.files.redo("c")).undone, read()]).toEqual([true, "one"]);
  writeFileSync(join(cwd, "new.txt"), "mine");
  expect(await ann.files.undo("c", { turnId })).toMatchObject({ undone: false, conflicts: ["new.txt"] });
  expect(read()).toBe("mine");
});

test("an isolated conversation and fork leave the project alone until a merge, and run the host's setup", async () => {
  const turn = ({ isolated }) => ({ isolate: isolated && { setup: "echo ready > setup.log" } });
  const { ann, ended, read } = await project({ turn });
  const { turnId } = await ann.send("c", "one", { isolate: true });
  await ended("c");
  const { workdir } = await ann.conversations.get("c");
  expect([read(), read(workdir), read(workdir, "setup.log")]).toEqual([false, "one", "ready\n"]);
  expect(await (await ann.artifact("c", "new.txt")).text()).toBe("one");
  await expect(ann.send("d", "x", { cwd: workdir })).rejects.toMatchObject({ code: "forbidden" });

  const fork = await ann.conversations.fork("c", { before: turnId, isolate: true });
  expect(read(fork.workdir)).toBe(false);
  await ann.send(fork.id, "two");
  await ended(fork.id);
  expect([(await ann.files.merge(fork.id)).merged, read()]).toEqual([true, "two"]);
  expect(await ann.files.merge("c")).toMatchObject({ merged: false, conflicts: ["new.txt"] });
  expect(await ann.conversations.delete("c")).toEqual({ left: [{ reason: "not-merged" }] });
});

test("compare shows the hook every model, runs its check, and leaves each attempt on its model", async () => {
  const seen = [];
  const turn = ({ model }) => seen.push(model) && { check: { command: "grep -q right new.txt" } };
  const { ann, read } = await project({ turn });
  await ann.configure("c", { model: "agent" });
  const attempts = await ann.files.compare("c", "right", { models: ["other", "fake"] });
  expect(seen).toEqual([["other", "fake"]]);
  expect(attempts.map(({ model, result, changes }) => [model, result.check.exitCode, changes.length])).toEqual([
    ["other", 1, 1],
    ["fake", 0, 1],
  ]);
  const winner = await ann.conversations.get(attempts[1].conversationId);
  expect([winner.owner, winner.model, winner.config]).toEqual(["ann", ["fake"], {}]);
  await ann.files.merge(winner.id);
  expect(read()).toBe("right");
});

test("a client names no command, and isolates nothing outside its roots", async () => {
  const repository = temporaryFolder();
  execFileSync("git", ["init", "--quiet", repository]);
  mkdirSync(join(repository, "ann"));
  const { ann, call, ended } = await project({ roots: [join(repository, "ann")] });
  await ann.send("c", "one");
  await ended("c");
  for (const named of [{ check: { command: "true" } }, { isolate: { setup: "true" } }]) {
    for (const [path, body] of [
      ["/api/acp/session/prompt", { input: "x" }],
      ["/api/conversations/c/fork", {}],
      ["/api/conversations/c/compare", { input: "x", models: ["fake"] }],
    ])
      expect((await call(path, { as: "ann", body: { ...body, ...named } })).status).toBe(400);
  }
  for (const attempt of [
    () => ann.send("d", "x", { isolate: true }),
    () => ann.conversations.fork("c", { isolate: true }),
    () => ann.files.compare("c", "x", { models: ["fake"] }),
    () => ann.files.compare("d", "x", { models: ["fake"], cwd: repository }),
  ])
    await expect(attempt()).rejects.toMatchObject({ code: "forbidden" });
});

test("the host's isolation holds at a door, which shows no call for its setup and check", async () => {
  const turn = () => ({ isolate: { setup: "true" }, check: { command: "false" } });
  const { call, read, ann } = await project({ turn });
  const message = (id, role) => ({ id, role, parts: [{ type: "text", text: "one" }] });
  const send = (id, messages) => call("/api/ai-sdk/chat", { as: "ann", body: { id, messages } });
  const stream = await (await send("c", [message("1", "user")])).text();
  expect([...new Set(stream.match(/"toolName":"\w+"/g))]).toEqual(['"toolName":"fs_write"']);
  expect(stream).toContain("The check command did not pass.");
  expect(read()).toBe(false);

  const withHistory = await send("d", [message("1", "user"), message("2", "assistant"), message("3", "user")]);
  expect((await withHistory.json()).error.code).toBe("unsupported");
  await ann.configure("e", {});
  await expect(ann.send("e", "one")).rejects.toMatchObject({ code: "conflict" });
});

test("useChanges follows a turn and its undo", async () => {
  const { ann } = await project();
  const { renderHook } = await installDom();
  const wrapper = ({ children }) => <TurnwiseProvider client={ann}>{children}</TurnwiseProvider>;
  const { result } = renderHook(() => ({ chat: useConversation("c"), changes: useChanges("c") }), { wrapper });
  await eventually(() => expect(result.current.changes.data).toEqual([]));
  const { turnId } = await result.current.chat.send("one");
  await eventually(() => expect([result.current.chat.running, result.current.changes.data.length]).toEqual([false, 1]));
  await result.current.chat.undo({ turnId });
  await eventually(() => expect(result.current.changes.data).toEqual([]));
});
