/** Sessions that the real programs write in a terminal: a slash command, a summary, and one more message. */
import { execFile } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { Orchestrator } from "@turnwise/core";
import { acp } from "@turnwise/providers/acp";
import { claudeCode } from "@turnwise/providers/claude-code";
import { codex } from "@turnwise/providers/codex";
import { openaiCompatible } from "@turnwise/providers/openai";
import { opencode } from "@turnwise/providers/opencode";
import { pi } from "@turnwise/providers/pi";
import { scriptedServer } from "@turnwise/testing";
import { expect, onTestFinished, test } from "vitest";
import { realAgent } from "./support/agents.ts";

const COMMAND = "Find the cause of $ARGUMENTS";
const SKILL = "---\nname: triage\ndescription: Triage\n---\nFind the cause";
const SUMMARY = "<state_snapshot>Keep LEDGER_OLD</state_snapshot>";

test.each([
  {
    name: "claude-code",
    provider: claudeCode,
    files: { ".claude/commands/triage.md": COMMAND },
    runs: [
      ["-p", "/triage YEN-4410"],
      ["-c", "-p", "/compact"],
    ],
    title: "/triage YEN-4410",
  },
  {
    name: "codex",
    provider: codex,
    files: { ".agents/skills/triage/SKILL.md": SKILL },
    runs: [
      ["exec", "--skip-git-repo-check", "$triage YEN-4410"],
      ["exec", "--skip-git-repo-check", "resume", "--last", "Go on"],
    ],
    title: "$triage YEN-4410",
  },
  {
    name: "opencode",
    provider: opencode,
    files: {
      ".config/opencode/command/triage.md": COMMAND,
      ".config/opencode/opencode.jsonc": '{"agent":{"title":{"disable":true}}}',
    },
    runs: [["run", "--command", "triage", "YEN-4410"]],
    title: "Find the cause of YEN-4410",
  },
  {
    name: "pi",
    provider: pi,
    files: {
      ".pi/agent/skills/triage/SKILL.md": SKILL,
      ".pi/agent/settings.json": '{"compaction":{"keepRecentTokens":1}}',
    },
    runs: [["--model", "mock/m1", "-p", "/skill:triage YEN-4410", "Go on"]],
    title: "/skill:triage YEN-4410",
  },
  {
    name: "gemini",
    provider: (options) => acp({ id: "gemini", dialect: "gemini", ...options }),
    files: { ".gemini/commands/triage.toml": 'prompt = "Find the cause of {{args}}"' },
    runs: [["-p", "/triage YEN-4410"]],
    title: "/triage YEN-4410",
    isSummarized: false,
  },
] as const)(
  "a session of $name keeps its command, its summary and its title",
  async (row) => {
    const { name, provider, files, runs, title, isSummarized = true } = row;
    let answers = 0;
    const server = await scriptedServer(({ tools, raw }) => {
      const asksForSummary =
        tools.length === 0 || /CONTEXT CHECKPOINT|create a detailed summary/.test(JSON.stringify(raw.body));
      if (asksForSummary) return SUMMARY;
      // The first answer fills the window.
      return {
        text: `Answer ${++answers}.`,
        usage: { inputTokens: answers === 1 && name !== "claude-code" ? 900_000 : 10, outputTokens: 5 },
      };
    });
    const agent = await realAgent(name, server);
    const { command, args, env } = agent.options;
    const own = provider(agent.options);
    const app = new Orchestrator({ providers: [own, openaiCompatible({ id: "box", baseURL: server.baseURL })] });
    onTestFinished(async () => {
      await app.close();
      await Promise.all([agent.close(), server.close()]);
    });
    for (const [file, content] of Object.entries(files)) {
      mkdirSync(dirname(join(agent.home, file)), { recursive: true });
      writeFileSync(join(agent.home, file), content);
    }
    for (const run of runs) {
      const running = promisify(execFile)(command, [...args.filter((one) => !one.includes("acp")), ...run], {
        env,
        cwd: agent.cwd,
      });
      running.child.stdin?.end();
      await running;
    }

    const [session] = await own.sessions.list({ cwd: agent.cwd });
    expect(session.title).toBe(title);
    const chat = await app.conversations.import({ provider: own.id, sessionId: session.id });
    const inputs = (await chat.events()).flatMap((event) =>
      event.type === "turn.queued" ? [JSON.stringify(event.input)] : [],
    );
    expect(inputs[0]).toContain("Find the cause");
    expect(inputs[0]).toContain("YEN-4410");
    expect(inputs.join()).not.toMatch(/LEDGER_OLD|\/compact/);
    await chat.send("Now fix it.", { model: "box/m1" }).result;
    expect(JSON.stringify(server.requests.at(-1)?.raw.body)).toContain(
      isSummarized ? "LEDGER_OLD" : "/triage YEN-4410",
    );
  },
  180_000,
);
