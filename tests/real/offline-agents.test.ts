// One script on every real CLI, each in its own one-shot mode, with none of our adapters in between.
import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { type AgentName, scriptedServer } from "@turnwise/testing";
import { expect, test } from "vitest";
import { realAgent } from "./support/agents.ts";

const codex = ["exec", "--skip-git-repo-check", "--sandbox", "workspace-write"];
const modes: [label: string, AgentName, args: string[]][] = [
  ["Codex", "codex", codex],
  ["Codex in code mode", "codex", [...codex, "--model", "gpt-6.3-astra"]],
  ["Claude Code", "claude-code", ["--allowedTools", "Bash,Write,Read", "--print"]],
  ["Pi", "pi", ["--print"]],
  ["Oh My Pi", "omp", ["--no-title", "--no-lsp", "--print"]],
  ["OpenCode", "opencode", ["run"]],
  ["Gemini CLI", "gemini", ["--model", "gemini-2.5-pro", "--yolo", "--prompt"]],
];

test.for(modes)(
  "one script runs a command, a write and a read on %s",
  async ([, name, args], { onTestFinished, signal }) => {
    const server = await scriptedServer();
    onTestFinished(() => server.close());
    const agent = await realAgent(name, server);
    onTestFinished(() => agent.close());
    const note = join(agent.cwd, "note.txt");
    server.script([
      { reasoning: "First the shell.", calls: [{ shell: "echo from-shell | tee shell.txt" }] },
      { calls: [{ write: note, content: "from-write\n" }] },
      { calls: [{ read: note }] },
      { text: ["All ", "done."] },
    ]);

    const { command, env } = agent.options;
    const run = promisify(execFile)(command, [...args, "Make the files."], { cwd: agent.cwd, env, signal });
    run.child.stdin?.end();

    expect((await run).stdout).toContain("All done.");
    expect(server.rejections).toEqual([]);
    expect(await readFile(join(agent.cwd, "shell.txt"), "utf8")).toBe("from-shell\n");
    expect(await readFile(note, "utf8")).toBe("from-write\n");
    expect(server.requests).toHaveLength(4);
    expect(server.requests[0]?.prompt).toContain("Make the files.");
    expect(server.requests[1]?.results[0]?.text).toContain("from-shell");
    expect(server.requests[3]?.results[0]?.text).toContain("from-write");
  },
);
