import { Orchestrator } from "@turnwise/core";
import { acp } from "@turnwise/providers/acp";
import { claudeCode } from "@turnwise/providers/claude-code";
import { codex } from "@turnwise/providers/codex";
import { opencode } from "@turnwise/providers/opencode";
import { omp, pi } from "@turnwise/providers/pi";
import { type AgentName, scriptedServer } from "@turnwise/testing";
import { expect, onTestFinished, test } from "vitest";
import { realAgent } from "./support/agents.ts";

const { TURNWISE_MATRIX } = process.env;
const factories = {
  "claude-code": claudeCode,
  codex,
  ...(TURNWISE_MATRIX === "full" && {
    pi,
    omp,
    opencode,
    gemini: (options) => acp({ id: "gemini", ...options }),
  }),
};

test.each(Object.keys(factories))(
  "%s is priced step by step, and stopped by a budget and by maxSteps",
  async (name) => {
    const usage = { inputTokens: 1000, outputTokens: 100 };
    let commands = 0;
    const looping = () => ({ calls: [{ shell: `touch ${++commands}` }], usage });
    const server = await scriptedServer(looping, { strict: false });
    const agent = await realAgent(name as AgentName, server);
    const prices = { [agent.model]: { input: 100, output: 100 } };
    const app = new Orchestrator({
      providers: [factories[name]({ ...agent.options, prices })],
      approve: () => ({ decision: "allow" }),
    });
    onTestFinished(async () => {
      await app.close();
      await Promise.all([server.close(), agent.close()]);
    });
    const chat = app.conversation({ model: `${name}/${agent.model}`, cwd: agent.cwd });

    const spent = await chat.send("Go", { budget: { costUsd: 0.25 } }).result;
    expect(spent.error?.code).toBe("over-budget");
    // OpenCode reports a call only as it begins the next.
    expect(server.requests.length).toBeOneOf(name === "opencode" ? [3, 4] : [3]);
    expect(spent.usage.costUsd).toBeCloseTo(0.33);

    const before = server.requests.length;
    const stopped = await chat.continue({ maxSteps: 2, budget: {} }).result;
    expect(stopped.reason).toBe("step-limit");
    expect(stopped.activities.filter(({ status }) => status === "completed")).toHaveLength(2);
    expect(server.requests.length - before).toBeOneOf([2, 3]);

    server.script([looping(), { text: "Done.", usage }]);
    const done = await chat.send("Finish", { maxSteps: 2 }).result;
    expect(done).toMatchObject({ reason: "done", usage: { inputTokens: 2000, outputTokens: 200 } });
    expect(done.usage.costUsd).toBeCloseTo(0.22);
  },
);

test("a sub-agent of Claude Code is stopped by its turn's budget, at the table's prices", async () => {
  // Claude Code reports none of a sub-agent's output until the prompt ends.
  const [text, usage] = ["Say ".repeat(5000), { inputTokens: 1000, outputTokens: 5000 }];
  const input = { description: "Helper", prompt: "Loop.", subagent_type: "general-purpose", run_in_background: false };
  let calls = 0;
  const server = await scriptedServer(
    () => ({ text, calls: [calls++ === 0 ? { name: "Agent", input } : { shell: `touch ${calls}` }], usage }),
    { strict: false },
  );
  const agent = await realAgent("claude-code", server);
  const app = new Orchestrator({ providers: [claudeCode(agent.options)], approve: () => ({ decision: "allow" }) });
  onTestFinished(async () => {
    await app.close();
    await Promise.all([server.close(), agent.close()]);
  });
  const chat = app.conversation({ cwd: agent.cwd, budget: { tokens: 15_000, costUsd: 100 } });
  const { error, usage: used } = await chat.send("Go").result;
  expect([error?.code, calls, used.inputTokens]).toEqual(["over-budget", 3, 3000]);
  expect(used.outputTokens / 15_000).toBeCloseTo(1, 1);
  expect(used.costUsd).toBeGreaterThan(0.1);
});
