// Programs as a user runs them: the handoff example, and `turnwise continue` on a session from an agent's own terminal.
import { execFile } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { scriptedServer } from "@turnwise/testing";
import { afterAll, expect, test } from "vitest";
import { timesIn } from "../continuity/support/count.ts";
import { agentOn } from "../continuity/support/providers.ts";

const server = await scriptedServer();
const [claude, codex] = [await agentOn("claude-code", server), await agentOn("codex", server)];
afterAll(() => Promise.all([server, claude, codex].map((part) => part.close())));

const { cwd } = claude;
const env = { ...codex.options.env, ...claude.options.env, TURNWISE_HOME: join(claude.home, "turnwise") };

async function run(command: string, ...args: string[]) {
  const running = promisify(execFile)(command, args, { cwd, env });
  running.child.stdin?.end();
  return (await running).stdout;
}
const node = (file: string, ...args: string[]) =>
  run(process.execPath, "--conditions=@turnwise/source", join(import.meta.dirname, "..", "..", file), ...args);
const turnwise = (...args: string[]) => node("packages/cli/src/bin.ts", ...args);
const linesOf = (text: string) => text.match(/^\{.*/gm).map((line) => JSON.parse(line));

function expectAsResult(fact: string, wire: string) {
  const request = server.requests.at(-1);
  const results = request.messages.filter(({ role }) => role === "tool");
  expect([request.wire, timesIn(request.raw.body, fact), timesIn(results, fact)]).toEqual([wire, 1, 1]);
  expect(server.rejections).toEqual([]);
}

test("the example hands Claude Code's command and its output to Codex", async () => {
  await run("git", "init", "--quiet");
  await writeFile(join(cwd, "walrus.txt"), "");
  server.script([{ calls: [{ shell: "git status --short" }] }, "One new file.", "Add a file"]);
  expect(await node("examples/handoff.ts")).toBe("One new file.\nAdd a file\n");
  expectAsResult("?? walrus.txt", "responses");
});

test("turnwise continue takes a Claude Code session to Codex, whose own resume command then reopens it", async () => {
  server.script([{ calls: [{ shell: "echo code-$((7000 + 391))" }] }, "Found it."]);
  const flags = ["--allowedTools", "Bash", "--output-format", "json", "--print"];
  const [{ session_id: id }] = linesOf(await run(claude.options.command, ...flags, "Find the code."));

  server.script(["I have it."]);
  const events = linesOf(await turnwise("continue", `claude-code:${id}`, "--model", "codex", "--json", "Use it."));
  expect(events.at(-1).type).toBe("turn.completed");
  expect(events.find(({ type }) => type === "provider.switched")).toMatchObject({ from: "claude-code", to: "codex" });
  expectAsResult("code-7391", "responses");

  server.script(["Still here."]);
  const { sessionId } = events.findLast(({ type }) => type === "session.bound");
  await run(codex.options.command, "exec", "--skip-git-repo-check", "resume", sessionId, "Still there?");
  expectAsResult("code-7391", "responses");
  expect(timesIn(server.requests[0].messages, "I have it.")).toBe(1);
});

test("turnwise continue takes a Codex session to a model, with no new message", async () => {
  server.script([{ calls: [{ shell: "echo code-$((5000 + 512))" }] }, "Found it."]);
  const flags = ["exec", "--json", "--skip-git-repo-check", "--sandbox", "workspace-write"];
  const [{ thread_id: id }] = linesOf(await run(codex.options.command, ...flags, "Find the code."));

  server.script(["Going on."]);
  expect(await turnwise("continue", `codex:${id}`, "--base-url", server.baseURL, "--model", "m1")).toBe("Going on.\n");
  expectAsResult("code-5512", "chat");
  expect(server.requests[0].prompt).toContain("Continue from where you stopped");
});
