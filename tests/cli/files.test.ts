import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratch, serve, start, turnwise } from "./support.ts";

/** The model runs its prompt as a command, with its own name for MODEL, or reads the file that it names. */
async function project() {
  const server = await serve(({ prompt, model, messages }) => {
    if (messages.at(-1).role === "tool") return "Done";
    const [, path] = /^read (.*)/.exec(prompt) ?? [];
    const command = prompt.replace("MODEL", model);
    return { calls: [path ? { name: "fs_read", input: { path } } : { name: "terminal_run", input: { command } }] };
  });
  const [cwd, home] = [scratch(), scratch()];
  const cli = (...args) =>
    start([...turnwise, ...args], { cwd, env: { HOME: home, TURNWISE_HOME: join(home, "data") } });
  const run = (...args) => cli("run", "--base-url", server.baseURL, "-m", "m1", ...args);
  const read = (name) => existsSync(join(cwd, name)) && readFileSync(join(cwd, name), "utf8");
  writeFileSync(join(cwd, "a.txt"), "one\n");
  return { server, cwd, cli, run, read };
}

test("diff shows a command's changes, undo goes back a turn at a time, and a conflict is named", async () => {
  const { cwd, cli, run, read } = await project();
  await run("-y", "-c", "c", "echo two > a.txt");
  await run("-y", "-c", "c", "echo new > \"$(printf 'b\\033\\n.txt')\"");
  expect((await cli("diff")).stdout).toMatch(/^# modified a.txt\n[^#]*-one\n\+two\n# added b\\u001b\\n.txt\n/);
  expect(await cli("undo")).toMatchObject({ code: 0, stdout: "Undid b\\u001b\\n.txt\n" });
  expect([(await cli("undo", "--preview")).stdout, read("a.txt")]).toEqual(["Would undo a.txt\n", "two\n"]);
  expect([(await cli("undo")).code, read("a.txt")]).toEqual([0, "one\n"]);
  expect([(await cli("redo")).code, read("a.txt")]).toEqual([0, "two\n"]);
  writeFileSync(join(cwd, "a.txt"), "mine\n");
  expect(await cli("undo")).toMatchObject({ code: 1, stderr: expect.stringContaining("Conflict: a.txt") });
  expect(read("a.txt")).toBe("mine\n");
}, 120_000);

test("an isolated run reads its folder unasked, is merged to a branch, and is then pruned", async () => {
  const { cwd, cli, run, read } = await project();
  const git = (...args) => execFileSync("git", args, { cwd, encoding: "utf8" });
  git("init", "--quiet");
  git("config", "user.name", "Test");
  git("config", "user.email", "test@example.com");
  git("add", ".");
  git("commit", "--quiet", "--message", "First");
  expect((await run("--isolate", "-c", "c", "read a.txt")).stderr).toContain("✓ fs_read");
  await run("-y", "-c", "c", "echo two > a.txt");
  expect((await cli("isolated", "--prune")).stdout).toMatch(/^c +unmerged/m);
  expect((await cli("merge", "--branch", "fix")).stdout).toBe("Committed a.txt\n");
  expect([read("a.txt"), git("show", "fix:a.txt")]).toEqual(["one\n", "two\n"]);
  expect((await cli("isolated", "--prune")).stdout).toMatch(/^c +removed/m);
}, 120_000);

test("compare says whose check passed, and merge takes only a named attempt", async () => {
  const { server, cli, read } = await project();
  const flags = ["--base-url", server.baseURL, "-m", "m1", "-m", "m2", "-y", "--check", "grep m2 a.txt"];
  const { stdout, code } = await cli("compare", ...flags, "echo MODEL > a.txt");
  const [loser, winner] = [/m1 +done +failed \(1\) +1 +(\S+)/, /m2 +done +passed +1 +(\S+)/].map(
    (row) => row.exec(stdout)[1],
  );
  expect([code, read("a.txt")]).toEqual([0, "one\n"]);
  expect((await cli("merge")).stderr).toContain("More than one");
  expect([(await cli("merge", "-c", winner)).code, read("a.txt")]).toEqual([0, "m2\n"]);
  expect(await cli("merge", "-c", loser)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Conflict: a.txt"),
  });
  expect((await cli("isolated", "--prune", "--force", "-c", loser)).stdout).toContain("removed");
}, 120_000);
