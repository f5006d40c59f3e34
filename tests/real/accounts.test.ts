import { Orchestrator } from "@turnwise/core";
import { claudeCode } from "@turnwise/providers/claude-code";
import { codex } from "@turnwise/providers/codex";
import { scriptedServer } from "@turnwise/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { realAgent } from "./support/agents.ts";

const waitFor = (check) => vi.waitUntil(check, { timeout: 60_000, interval: 20 });
const HOUR = 3_600_000;
const unified = "anthropic-ratelimit-unified";

/** How each agent is given an account, and how its service says that the account is spent until `at`, in seconds. */
const agents = {
  codex: {
    account: (id, { options, home }) =>
      codex({ ...options, id, env: { ...options.env, CODEX_HOME: `${home}/.codex` } }),
    spent: (at) => ({
      body: { error: { type: "usage_limit_reached", plan_type: "plus", resets_at: at } },
      headers: {
        "x-codex-primary-used-percent": "100",
        "x-codex-primary-window-minutes": "300",
        "x-codex-primary-reset-at": `${at}`,
      },
    }),
  },
  "claude-code": {
    account(id, { options, home }) {
      const { ANTHROPIC_API_KEY: _key, ...env } = options.env;
      const signIn = { CLAUDE_CONFIG_DIR: `${home}/.claude`, CLAUDE_CODE_OAUTH_TOKEN: `dummy-token-of-${id}` };
      return claudeCode({ ...options, id, env: { ...env, ...signIn } });
    },
    spent: (at) => ({
      headers: {
        [`${unified}-status`]: "rejected",
        [`${unified}-reset`]: `${at}`,
        [`${unified}-representative-claim`]: "five_hour",
        [`${unified}-5h-utilization`]: "1.0",
        [`${unified}-5h-reset`]: `${at}`,
      },
    }),
  },
};

async function setUp(name, ids: string[]) {
  const servers = await Promise.all(ids.map(() => scriptedServer()));
  const homes = await Promise.all(servers.map((server) => realAgent(name, server)));
  const providers = ids.map((id, index) => agents[name].account(id, homes[index]));
  const app = new Orchestrator({ providers, approve: () => ({ decision: "allow" }) });
  onTestFinished(async () => {
    vi.useRealTimers();
    await app.close();
    await Promise.all([...homes, ...servers].map((each) => each.close()));
  });
  const spentFor = (ms: number) => {
    const at = Math.ceil((Date.now() + ms) / 1000);
    return { resetsAt: at * 1000, reply: { fault: { status: 429, ...agents[name].spent(at) } } };
  };
  return { app, servers, spentFor, chat: app.conversation({ cwd: homes[0].cwd, model: ids }) };
}

const count = { calls: [{ shell: "expr 7000 + 391" }] };

test.each(Object.keys(agents))("%s: a second account takes over, and the first rests until its reset", async (name) => {
  const { app, chat, servers, spentFor } = await setUp(name, ["work", "home"]);
  const { resetsAt, reply } = spentFor(3 * HOUR);
  servers[0].script([count, reply]);
  servers[1].script(() => "From home.");
  expect(await chat.send("Count").text()).toBe("From home.");
  expect(JSON.stringify(servers[1].requests[0].messages)).toContain("7391");
  expect((await app.providers[0].status()).limits).toEqual([
    { windowMs: 5 * HOUR, usedPercent: 100, resetsAt, reportedAt: expect.any(Number) },
  ]);

  const asked = servers[0].requests.length;
  vi.setSystemTime(Date.now() + 2 * HOUR);
  expect(await chat.send("Again").text()).toBe("From home.");
  expect(servers[0].requests).toHaveLength(asked);
});

test("a turn waits for Codex's reset, and goes on without running its command again", async () => {
  const { app, chat, servers, spentFor } = await setUp("codex", ["work"]);
  const { resetsAt, reply } = spentFor(3 * HOUR);
  servers[0].script([count, reply, "Done."]);
  const turn = chat.send("Count", { waitForQuota: true });
  const { waitsUntil } = await waitFor(async () => (await app.tasks.waiting())[0]);
  expect(Math.round((waitsUntil - resetsAt) / 1000)).toBe(1);

  vi.setSystemTime(waitsUntil);
  await app.recover();
  expect(await turn.result).toMatchObject({ text: "Done.", activities: [{ status: "completed" }] });
  expect(JSON.stringify(servers[0].requests.at(-1).messages).match(/7391/g)).toHaveLength(1);
});
