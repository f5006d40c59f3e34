import { existsSync } from "node:fs";
import { join } from "node:path";
import { team } from "@turnwise/core/team";
import { claudeCode } from "@turnwise/providers/claude-code";
import { codex } from "@turnwise/providers/codex";
import { fakeModel } from "@turnwise/testing";
import { expect, onTestFinished, test } from "vitest";
import { serve } from "../cli/support.ts";
import { open } from "../core/support.ts";
import { realAgent } from "./support/agents.ts";

test("real Codex and real Claude Code work side by side in one team, under one gate", async () => {
  const server = await serve(({ wire, results }) => {
    const name = wire === "anthropic" ? "claude" : "codex";
    return results.length > 0 ? `${name} is done` : { calls: [{ shell: `touch ${name}.txt` }] };
  });
  const [first, second] = [await realAgent("codex", server), await realAgent("claude-code", server)];
  onTestFinished(() => Promise.all([first.close(), second.close()]));
  const calls = ["coder", "reviewer"].map((role) => ({ name: "delegate", input: { role, task: "Do your part" } }));
  const planner = fakeModel(({ results }) =>
    results.length > 0 ? results.map(({ text }) => text).join(", ") : { calls },
  );
  const roles = {
    coder: { model: `codex/${first.model}`, description: "Edits" },
    reviewer: { model: "claude-code", description: "Reviews" },
  };
  const asked = [];
  const app = open({
    providers: [
      team({ id: "crew", planner: "fake", roles }),
      planner,
      codex(first.options),
      claudeCode(second.options),
    ],
    approve: ({ agent }) => ({ decision: asked.push(agent) && agent === "coder" ? "allow" : "deny" }),
  });

  const turn = app.conversation({ cwd: first.cwd }).send("Change it, and review it");
  expect(await turn.result).toMatchObject({
    status: "completed",
    text: "codex is done, claude is done",
    usage: { outputTokens: 30 },
  });
  expect(asked.sort()).toEqual(["coder", "reviewer"]);
  expect(["codex.txt", "claude.txt"].map((name) => existsSync(join(first.cwd, name)))).toEqual([true, false]);
  expect((await app.audit.list({ decision: "deny" })).items).toMatchObject([{ nested: true, kind: "command" }]);
});
