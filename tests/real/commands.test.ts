// Commands, compacting, and going back and forth with a terminal. TURNWISE_MATRIX=full runs every agent.
import { execFile } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { Orchestrator } from "@turnwise/core";
import { fakeModel, scriptedServer } from "@turnwise/testing";
import { MCPHost } from "@turnwise/tools/mcp";
import { expect, onTestFinished, test, vi } from "vitest";
import { timesIn } from "../continuity/support/count.ts";
import { agentOn } from "../continuity/support/providers.ts";

const { TURNWISE_MATRIX } = process.env;
const TYPED = '/triage one "two words" three';
const NUMBERED = "BEGIN $1|$2 END";

/** `say` gives the arguments that send one message, after those that choose a session. */
const rows = [
  {
    name: "claude-code",
    files: { ".claude/commands/triage.md": "BEGIN $0|$1|$ARGUMENTS[2]|$7|$ARGUMENTS END" },
    say: (text, resume = []) => [...resume, "-p", text],
  },
  { name: "codex", say: (text, resume = []) => ["exec", "--skip-git-repo-check", ...resume, text] },
  {
    name: "opencode",
    files: {
      ".config/opencode/command/triage.md": NUMBERED,
      ".config/opencode/opencode.jsonc": '{"agent":{"title":{"disable":true}}}',
    },
    first: ["run", "--command", "triage", "one", "two words", "three"],
    say: (text, resume = []) => ["run", ...resume, text],
  },
  {
    name: "pi",
    files: { ".pi/agent/prompts/triage.md": `${NUMBERED} $@ \${@:2} \${5:-none} END` },
    say: (text, resume = []) => ["--model", "mock/m1", ...resume, "-p", text],
  },
  {
    name: "omp",
    files: { ".omp/agent/commands/triage.md": `${NUMBERED} $@[2] END` },
    say: (text, resume = []) => ["--model", "mock/m1", ...resume, "-p", text],
  },
  {
    name: "gemini",
    files: { ".gemini/commands/triage.toml": 'prompt = "BEGIN {{args}} END"' },
    say: (text, resume = []) => [...resume, "-p", text],
  },
].filter(({ name }) => TURNWISE_MATRIX === "full" || name === "claude-code");

test.each(rows)(
  "$name and a conversation take turns",
  async ({ name, files, say, first = say(TYPED) }) => {
    const server = await scriptedServer(({ prompt }) => ({
      text: prompt.includes("Summarize this conversation") ? "They spoke of LEDGER." : "Noted.",
      usage: { inputTokens: 4000, outputTokens: 5 },
    }));
    const agent = await agentOn(name, server);
    const provider = agent.create();
    const app = new Orchestrator({ providers: [provider] });
    onTestFinished(async () => {
      vi.unstubAllEnvs();
      await app.close();
      await Promise.all([agent.close(), server.close()]);
    });
    const { command, args, env } = agent.options;
    for (const key of [
      "HOME",
      "XDG_CONFIG_HOME",
      "CLAUDE_CONFIG_DIR",
      "CODEX_HOME",
      "PI_CODING_AGENT_DIR",
      "GEMINI_CLI_HOME",
    ])
      vi.stubEnv(key, env[key] ?? "");
    for (const [file, content] of Object.entries(files ?? {})) {
      mkdirSync(dirname(join(agent.home, file)), { recursive: true });
      writeFileSync(join(agent.home, file), content);
    }
    writeFileSync(join(agent.cwd, "a.txt"), "walrus-1");
    async function terminal(words) {
      const running = promisify(execFile)(command, [...args.filter((one) => !one.includes("acp")), ...words], {
        env,
        cwd: agent.cwd,
      });
      running.child.stdin?.end();
      await running;
    }
    const told = (...texts) => texts.map((text) => timesIn(server.requests.at(-1).messages, text));
    const filledIn = () => JSON.stringify(server.requests.at(-1).messages).match(/BEGIN.*?END(?![^"]*END)/g);

    await terminal(first);
    const [theirs] = filledIn() ?? [];
    const [{ id }] = await provider.sessions.list({ cwd: agent.cwd });
    const chat = await app.conversations.import({ provider: name, sessionId: id });
    const send = (text) => chat.send(text, { expand: true, model: agent.reference }).text();
    await send(TYPED);
    expect(filledIn()?.at(-1)).toBe(theirs);
    const { context } = await chat.state();
    expect(context).toEqual({
      tokens: expect.toSatisfy((tokens) => tokens === 4000 || tokens === 4005),
      window: expect.any(Number),
    });
    // Each skill that the agent announces is one that its model may load.
    const announced = (provider.commands?.(agent.cwd) ?? []).map((skill) => skill.name);
    const request = JSON.stringify(server.requests.at(-1).raw.body);
    expect.soft(announced.filter((skill) => !request.includes(`\\n- ${skill}`))).toEqual([]);
    expect(announced.length > 0).toBe(name === "claude-code");

    await terminal(say("kiwi-2", provider.sessions.resumeArgs(id).slice(1)));
    const original = await provider.sessions.load(id);
    await send("Read @a.txt");
    expect(told("kiwi-2", "walrus-1")).toEqual([1, 1]);

    const copy = await chat.resumeCommand();
    expect([copy.sessionId === id, copy.behind]).toEqual([false, false]);
    await terminal(say("kiwi-3", copy.command.split(" ").slice(1)));
    expect(told("kiwi-2", "walrus-1", "kiwi-3")).toEqual([1, 1, 1]);
    expect([await chat.sync(), await chat.sync()]).toEqual([1, 0]);

    await chat.compact();
    expect(told("kiwi-2", "kiwi-3")).toEqual([1, 1]);
    await send("Go on");
    expect(told("LEDGER", "Noted.")).toEqual([1, 0]);
    expect((await provider.sessions.load(id)).messages).toEqual(original.messages);
    expect(server.rejections).toEqual([]);
  },
  240_000,
);

test("an MCP server's prompts are commands, which a rule for its tools denies too", async () => {
  const host = new MCPHost({ connectTimeoutMs: 120_000 });
  const model = fakeModel(() => "Done.");
  const policy = [{ tool: "s__simple*", decision: "deny" }] as const;
  const app = new Orchestrator({ providers: [model], plugins: [host], policy });
  onTestFinished(() => app.close());
  const entry = "../../.toolchain/mcp/node_modules/@modelcontextprotocol/server-everything/dist/index.js";
  await host.connect({ command: process.execPath, args: [join(import.meta.dirname, entry)] }, "s");
  const chat = app.conversation({ owner: "ann" });
  expect(await chat.commands()).toContainEqual(
    expect.objectContaining({ name: "s:args-prompt", hint: "<city> [state]" }),
  );
  for (const text of ['/s:args-prompt state=Fife "St Andrews"', "/s:simple-prompt"])
    await chat.send(text, { expand: true }).text();
  expect(model.requests.map(({ prompt }) => prompt)).toEqual([
    expect.stringContaining("St Andrews, Fife"),
    "/s:simple-prompt",
  ]);
  await expect(chat.send("/s:args-prompt", { expand: true }).text()).rejects.toThrow("It needs `city`");
});
