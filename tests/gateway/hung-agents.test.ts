import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { Orchestrator } from "@turnwise/core";
import { programStatus } from "@turnwise/process";
import { acp } from "@turnwise/providers/acp";
import { codex } from "@turnwise/providers/codex";
import { agentProviders, checkProvider, discover } from "@turnwise/providers/discover";
import { omp, pi } from "@turnwise/providers/pi";
import { fakeAgent } from "@turnwise/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { eventually, start, temporaryFolder } from "./setup.ts";

const script = (text: string) => ({
  command: "/bin/sh",
  args: ["-c", text, "agent"],
  env: { HOME: temporaryFolder(), PATH: "/usr/bin:/bin" },
  inheritEnv: false,
});
const node = (source: string) => ({ ...script(""), command: process.execPath, args: ["-e", source, "--"] });
const hung = { available: false, detail: expect.stringContaining("hangs") };
const pending = { available: false, pending: true, detail: expect.stringContaining("has not answered yet") };
const byId = (list: { id: string }[]) => Object.fromEntries(list.map((entry) => [entry.id, entry]));
const onlyAgents = () => ({ env: { HOME: temporaryFolder() }, ollamaURL: false, lmstudioURL: false }) as const;
const onLinux = test.runIf(process.platform === "linux");

/** Oh My Pi's status is only its version, so these stand in for it. */
const version = 'process.exit(console.log("18.2.3"))';
const onlyVersion = 'if (!process.argv.includes("--version")) process.exit(1);';

/** A program that notes the id of each of its processes, and then hangs. */
function hanging(before = "") {
  const file = join(temporaryFolder(), "pids");
  const pids = () => (existsSync(file) ? readFileSync(file, "utf8").trim().split("\n") : []);
  return {
    options: script(`${before}\necho $$ >> ${file}; sleep 100`),
    started: () => pids().length,
    living: () => pids().filter((pid) => existsSync(`/proc/${pid}`)).length,
  };
}

onLinux("no first list waits until a hung agent is ended, and later ones say that it hangs", async () => {
  const lists = {
    health: async ({ app }) => (await app.health()).providers.flatMap(({ id, available }) => (available ? id : [])),
    library: async ({ app }) => (await app.models.list()).map(({ provider }) => provider),
    "/api/models": async ({ json }) => (await json("/api/models")).models.map(({ provider }) => provider),
    "/v1/models": async ({ json }) => (await json("/v1/models")).data.map(({ owned_by }) => owned_by),
  };
  const check = async ([name, list]) => {
    const programs = [hanging('[ "$1" = --version ] && exec echo 0.177.3'), hanging(), hanging()];
    const [afterVersion, atOnce, mute] = programs.map(({ options }) => options);
    const { call, app } = await start([], {
      app: { providers: [codex(afterVersion), pi(atOnce), acp({ ...mute, id: "mute" })] },
    });
    const json = async (path: string) => (await call(path)).json();
    expect(new Set(await list({ app, json })), name).toEqual(new Set(["fake", "agent"]));
    const statuses = async () =>
      byId(name.startsWith("/") ? (await json("/api/acp/agents")).agents : (await app.health()).providers);
    expect(await statuses(), name).toMatchObject({ codex: pending, pi: pending, mute: pending });
    for (const { started, living } of programs) expect([started(), living()], name).toEqual([1, 1]);
    await eventually(async () => expect(await statuses(), name).toMatchObject({ codex: hung, pi: hung, mute: hung }));
  };
  await Promise.all(Object.entries(lists).map(check));
});

onLinux.each(["at once", "after its version"])("every built-in agent that hangs %s is pending", async (when) => {
  const versions = {
    codex: 0,
    "claude-code": 2,
    pi: 1,
    omp: 18,
    opencode: 1,
    gemini: 0,
    copilot: 1,
    qwen: 0,
    cline: 3,
    kilo: 7,
    droid: 0,
  };
  const options = (major: number) =>
    script(when === "at once" ? "sleep 100" : `case "$*" in *--version) echo ${major}.1.1;; *) sleep 100;; esac`);
  const overrides = Object.fromEntries(Object.entries(versions).map(([id, major]) => [id, options(major)]));
  const app = new Orchestrator({ providers: agentProviders({ overrides }) });
  onTestFinished(() => app.close());
  expect((await app.health()).providers).toMatchObject(Object.keys(versions).map((id) => ({ id, ...pending })));
});

onLinux("an agent that hung on its version is remembered, and closing ends what lists have left", async () => {
  const [first, second] = [hanging(), hanging()];
  const [stalled, known] = [first, second].map(({ options }) => new Orchestrator({ providers: [pi(options)] }));
  for (const app of [stalled, known]) onTestFinished(() => app.close());
  expect((await stalled.health()).providers).toMatchObject([pending]);
  await stalled.close();
  expect([first.started(), first.living()]).toEqual([1, 0]);

  await eventually(async () => expect((await known.health()).providers).toMatchObject([hung]));
  await eventually(() => expect(second.living()).toBe(1));
  await known.close();
  expect(second.living()).toBe(0);
});

onLinux("closing ends what a list still waits for, and does not take that for a hang", async () => {
  const programs = [hanging(), hanging('[ "$1" = --version ] && exec echo 0.177.3')];
  const providers = [pi(programs[0].options), codex(programs[1].options)];
  const [first, second] = [new Orchestrator({ providers }), new Orchestrator({ providers })];
  onTestFinished(() => second.close());
  const health = first.health();
  await eventually(() => expect(programs.map(({ living }) => living())).toEqual([1, 1]));
  await first.close();
  expect(programs.map(({ living }) => living())).toEqual([0, 0]);
  await health;
  expect(programs.map(({ started }) => started())).toEqual([1, 1]);
  expect((await second.health()).providers).toMatchObject([pending, pending]);
});

onLinux("an agent that only pauses as it starts is waited for once it has answered", async () => {
  const options = script("sleep 2; echo 1.2.3");
  const status = (asking) => programStatus({ name: "Own", command: "own" }, { ...options, ...asking });
  const pauses = () => ({ ...fakeAgent([], { id: "own" }), status });
  const { call } = await start([], { app: { providers: [pauses()] } });
  const app = new Orchestrator({ providers: [pauses()] });
  onTestFinished(() => app.close());
  const lists = async () => [(await (await call("/api/acp/agents")).json()).agents, (await app.health()).providers];
  const statuses = async () => (await lists()).map((list) => byId(list).own);
  expect(await statuses()).toMatchObject([pending, pending]);
  // Its version is there only if this very list waited for it.
  const answered = { version: "1.2.3", available: true };
  await eventually(async () => expect(await statuses()).toMatchObject([answered, answered]));
});

onLinux("discovery leaves out an agent that stalls, but not one that works or waits for a server", async () => {
  const server = createServer((socket) => setTimeout(() => socket.end(), 1500)).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  const { port } = server.address() as AddressInfo;
  const waits = node(`${onlyVersion} net.connect(${port}, "127.0.0.1").resume().on("end", () => ${version})`);
  const works = node(`${onlyVersion} for (const end = Date.now() + 1500; Date.now() < end; ); ${version}`);
  // The shell sleeps all the while.
  const launched = { ...works, command: "/bin/sh", args: ["-c", '"$@"; exit', "sh", works.command, ...works.args] };
  const [atOnce, afterVersion] = [hanging(), hanging('[ "$1" = --version ] && exec echo 0.24.4')];
  const overrides = { pi: atOnce.options, qwen: afterVersion.options, kilo: node("setInterval(() => {}, 1000)") };
  const { providers, report } = await discover({ ...onlyAgents(), agents: { overrides } });
  expect(providers).toEqual([]);
  expect(byId(report)).toMatchObject({ pi: pending, qwen: pending, kilo: pending });
  expect([atOnce.living(), afterVersion.living()]).toEqual([0, 0]);

  const healthy = await Promise.all([waits, launched].map((options) => checkProvider(omp(options))));
  expect(healthy).toMatchObject([{ available: true }, { available: true }]);
});

test.skipIf(process.platform === "win32")("with `wait`, discovery tells a hung agent from a slow one", async () => {
  // It works a little every half second, for longer than a silent program may be idle.
  const work = "for (const from = process.cpuUsage(); process.cpuUsage(from).user < 8e4; );";
  const overrides = {
    pi: script("sleep 100"),
    codex: script('[ "$1" = --version ] && echo 0.177.3 || sleep 100'),
    qwen: script('[ "$1" = --version ] && echo 0.24.4 || sleep 100'),
    omp: node(`${onlyVersion} let left = 9; setInterval(() => { ${work} if (--left === 0) ${version}; }, 500)`),
    kilo: script('[ "$1" = --version ] && sleep 1.5 && echo 7.7.9'),
  };
  const { report } = await discover({ ...onlyAgents(), startupMs: 20_000, wait: true, agents: { overrides } });
  const available = { available: true };
  expect(byId(report)).toMatchObject({ pi: hung, codex: hung, qwen: hung, omp: available, kilo: available });
});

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
