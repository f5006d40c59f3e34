// Changes, undo and isolated folders, with real agents in a git repository.
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Orchestrator } from "@turnwise/core";
import { checkpoints } from "@turnwise/files";
import { scriptedServer } from "@turnwise/testing";
import { expect, onTestFinished, test } from "vitest";
import { agentOn } from "../continuity/support/providers.ts";
import { folder } from "../toolbox/support/harness.ts";

const read = (cwd: string, name: string) => existsSync(join(cwd, name)) && readFileSync(join(cwd, name), "utf8");
const kinds = (changes) => changes.map(({ path, kind }) => `${kind} ${path}`);

test.each(["codex", "claude-code", "pi", "opencode"] as const)(
  "%s has its actions undone one by one, and works apart until it is merged",
  async (name) => {
    const server = await scriptedServer();
    const agent = await agentOn(name, server);
    const { cwd, reference: model } = agent;
    const git = (...args: string[]) =>
      execFileSync("git", ["-c", "user.name=T", "-c", "user.email=t@example.com", ...args], { cwd, encoding: "utf8" });
    writeFileSync(join(cwd, "a.txt"), "one\n");
    git("init", "-q");
    git("add", ".");
    git("commit", "-qm", "Start");
    const files = checkpoints({ dir: folder() });
    const asked: unknown[] = [];
    const app = new Orchestrator({
      providers: [agent.create()],
      files,
      policy: [
        { effect: "command", decision: "allow" },
        { effect: "write", match: "**", decision: "allow" },
      ],
      approve(request) {
        asked.push(request);
        return { decision: "allow" };
      },
    });
    onTestFinished(async () => {
      await app.close();
      await Promise.all([server.close(), agent.close()]);
    });

    const chat = app.conversation({ cwd, model });
    server.script([
      { calls: [{ shell: "sed -i s/one/ONE/ a.txt" }] },
      { calls: [{ write: join(cwd, "b.txt"), content: "new\n" }] },
      "Done.",
    ]);
    const { activities, error } = await chat.send("Edit.").result;
    expect(error).toBeUndefined();
    const changes = await Promise.all(activities.map(({ id }) => chat.changes({ activityId: id })));
    expect(changes.map(kinds)).toEqual([["modified a.txt"], ["added b.txt"]]);

    await chat.undo({ activityId: activities[0].id });
    expect([read(cwd, "a.txt"), read(cwd, "b.txt")]).toEqual(["one\n", "new\n"]);
    server.script(["Noted."]);
    await chat.send("And now?").text();
    expect(server.requests.at(-1).prompt).toContain('undone earlier changes to ["a.txt"]');
    await chat.redo();
    expect(read(cwd, "a.txt")).toBe("ONE\n");

    const apart = await chat.fork({ isolate: true });
    const { workdir } = await apart.info();
    server.script([
      { calls: [{ read: join(workdir, "b.txt") }] },
      { calls: [{ shell: "git status --short" }] },
      { calls: [{ write: join(cwd, "stray.txt"), content: "stray\n" }] },
      "Done.",
      { calls: [{ write: join(workdir, "c.txt"), content: "fixed\n" }] },
      "Fixed.",
    ]);
    const check = { command: "grep -q fixed c.txt || { echo code-$((7000 + 391)); exit 1; }", rounds: 2 };
    const result = await apart.send("Fix it.", { check }).result;
    expect(result.error).toBeUndefined();
    expect(result.activities.map(({ status }) => status)).toEqual([
      ...["completed", "completed", "denied"],
      ...["failed", "completed", "completed"],
    ]);
    expect(result.activities[1].output).toContain("M a.txt");
    expect(JSON.stringify(server.requests.at(-1).raw.body)).toContain("code-7391");
    expect([result.check.exitCode, asked, kinds(await apart.changes())]).toEqual([0, [], ["added c.txt"]]);
    expect([read(cwd, "stray.txt"), read(cwd, "c.txt")]).toEqual([false, false]);
    expect(await apart.merge()).toEqual({ merged: true, paths: ["c.txt"], conflicts: [] });
    expect(git("status", "--short")).toBe(" M a.txt\n?? b.txt\n?? c.txt\n");

    const holders = () => spawnSync("grep", ["-rl", "code-7391", agent.home]).stdout.toString();
    expect(holders()).not.toBe("");
    const left = [...(await apart.delete()).left, ...(await chat.delete()).left];
    expect(left.filter(({ reason }) => reason !== "copied")).toEqual([]);
    expect([existsSync(workdir), git("worktree", "list").trim().split("\n").length]).toEqual([false, 1]);
    const stored = readdirSync(files.dataPaths[0], { recursive: true, withFileTypes: true });
    expect(stored.filter((entry) => entry.isFile()).map(({ name }) => name)).toEqual([".gitignore"]);
    expect(holders()).toBe("");
  },
);
