import { Orchestrator } from "@turnwise/core";
import { acp } from "@turnwise/providers/acp";
import { codex } from "@turnwise/providers/codex";
import { checkProvider, discover } from "@turnwise/providers/discover";
import { fakeAgent } from "@turnwise/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { start, temporaryFolder } from "./setup.ts";

const script = (text: string) => ({
  command: "/bin/sh",
  args: ["-c", text, "agent"],
  env: { HOME: temporaryFolder(), PATH: "/usr/bin:/bin" },
  inheritEnv: false,
});
const hung = { available: false, detail: expect.stringContaining("hangs") };

test.skipIf(process.platform === "win32")(
  "a hung agent is unavailable in every list, and a busy one is not",
  async () => {
    const afterVersion = script('[ "$1" = --version ] && echo 0.177.3 || sleep 100');
    const { call, app } = await start([], {
      app: { providers: [codex(afterVersion), acp({ ...script("sleep 100"), id: "mute" })] },
    });
    // It works a little every half second, for longer than a silent program may be idle.
    const work = "for (const from = process.cpuUsage(); process.cpuUsage(from).user < 8e4; );";
    const busy = `if (!process.argv.includes("--version")) process.exit(1); let left = 9; setInterval(() => { ${work} if (--left === 0) process.exit(console.log("18.2.3")); }, 500)`;
    const overrides = {
      pi: script("sleep 100"),
      codex: afterVersion,
      qwen: script('[ "$1" = --version ] && echo 0.24.4 || sleep 100'),
      omp: { command: process.execPath, args: ["-e", busy, "--"] },
    };
    const [listed, health, models, { report }] = await Promise.all([
      call("/api/acp/agents").then((response) => response.json()),
      app.health(),
      app.models.list(),
      discover({
        env: { HOME: temporaryFolder() },
        ollamaURL: false,
        lmstudioURL: false,
        startupMs: 20_000,
        agents: { overrides },
      }),
    ]);
    const byId = (list: { id: string }[]) => Object.fromEntries(list.map((entry) => [entry.id, entry]));
    for (const list of [listed.agents, health.providers])
      expect(byId(list)).toMatchObject({ agent: { available: true }, codex: hung, mute: hung });
    expect(new Set(models.map(({ provider }) => provider))).toEqual(new Set(["fake", "agent"]));
    expect(byId(report)).toMatchObject({ pi: hung, codex: hung, qwen: hung, omp: { available: true } });
  },
);

test("a list that does not wait shows a silent provider as pending, and then its answer", async () => {
  const answer = Promise.withResolvers<{ available: boolean }>();
  const slow = { ...fakeAgent([], { id: "slow" }), status: () => answer.promise };
  const { call } = await start([], { app: { providers: [slow] } });
  const list = async () => {
    const { agents } = await (await call("/api/acp/agents?wait=false")).json();
    return Object.fromEntries(agents.map(({ id, available, pending }) => [id, { available, pending }]));
  };

  const ready = { available: true };
  expect(await list()).toEqual({ fake: ready, agent: ready, slow: { available: false, pending: true } });
  answer.resolve(ready);
  expect(await list()).toEqual({ fake: ready, agent: ready, slow: ready });
});

test("a provider that never answers is given up on, and the gateway waits for it only once", async () => {
  const status = vi.fn(() => new Promise<never>(() => {}));
  const silent = { ...fakeAgent([], { id: "silent" }), status };
  const { gateway } = await start([], { app: { providers: [silent] } });
  const app = new Orchestrator({ providers: [silent] });
  onTestFinished(() => app.close());
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const headers = { authorization: "Bearer test-token" };
  const list = async () => (await gateway.fetch(new Request("http://127.0.0.1/api/acp/agents", { headers }))).text();

  const answers = Promise.all([list(), app.health().then(JSON.stringify)]);
  await vi.waitUntil(() => status.mock.calls.length === 2);
  await vi.advanceTimersByTimeAsync(90_000);
  for (const answer of [...(await answers), await list()]) expect(answer).toContain("did not answer in 20 s");
  expect(status).toHaveBeenCalledTimes(3);
});

test("the library waits for a hung agent only once, and lists it again when it answers", async () => {
  const agent = fakeAgent([], { id: "stuck" });
  const recovery = Promise.withResolvers<void>();
  const models = vi.fn(() => recovery.promise.then(() => agent.models()));
  const app = new Orchestrator({ providers: [{ ...agent, models }, fakeAgent([], { id: "well" })] });
  onTestFinished(() => app.close());
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const listsAfter = async (ms: number) => {
    const lists = Promise.all([app.health(), app.models.list()]);
    await vi.advanceTimersByTimeAsync(ms);
    const [{ providers }, listed] = await lists;
    const available = providers.filter(({ available }) => available).map(({ id }) => id);
    expect([...new Set(listed.map(({ provider }) => provider))]).toEqual(available);
    return available;
  };

  expect(await listsAfter(20_000)).toEqual(["well"]);
  models.mockClear();
  expect(await listsAfter(200)).toEqual(["well"]);
  expect(await listsAfter(200)).toEqual(["well"]);
  expect(models).toHaveBeenCalledTimes(1);
  recovery.resolve();
  expect(await listsAfter(0)).toEqual(["stuck", "well"]);
});

test("discovery keeps an agent that is slow to start, and does not wait for it", async () => {
  const slow = { ...fakeAgent([], { id: "slow" }), models: () => new Promise<never>(() => {}) };
  expect(await checkProvider(slow, { startupMs: 10 })).toMatchObject({ id: "slow", available: true });
});
