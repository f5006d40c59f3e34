import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Client, Connection, WorkflowNotFoundError } from "@temporalio/client";
import { postgresStore } from "@turnwise/cluster";
import { temporalScheduler } from "@turnwise/cluster/temporal";
import { Orchestrator, type SendOptions } from "@turnwise/core";
import { openaiCompatible } from "@turnwise/providers/openai";
import { type ScriptedServer, type ScriptRequest, scriptedServer } from "@turnwise/testing";
import { isDelta, isTurnEnd, type TurnwiseEvent } from "@turnwise/transcript";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { type Cluster, startCluster } from "./support/cluster.ts";
import { end, sql, until } from "./support/servers.ts";

let model: ScriptedServer;
let cluster: Cluster;
let temporal: Client;
let count = 0;
const held = new Set<string>();

/** A prompt is a conversation's id and then its steps: each a tool, or `hold` or `spent`, which stall or fail the first time. */
function script({ prompt, messages }: ScriptRequest) {
  if (prompt === "city") return { text: ['{"city":"Os', 'lo"}'], hold: true as const };
  if (prompt.startsWith("Review")) return "Confidential answer";
  const results = messages.filter(({ role }) => role === "tool").length;
  const step = prompt.split(" ")[results + 1];
  if (step && step !== "hold" && step !== "spent") return { calls: [{ name: step, input: {} }] };
  if (!step || held.has(prompt)) return "Confidential answer";
  held.add(prompt);
  if (step === "spent") return { fault: { status: 429, code: "insufficient_quota", headers: { "retry-after": "1" } } };
  return { text: "Confidential answer", hold: true as const };
}

beforeAll(async () => {
  model = await scriptedServer(script);
  cluster = await startCluster({ modelURL: model.baseURL, leaseMs: 4000 });
  temporal = new Client({ connection: Connection.lazy({ address: cluster.temporal.address }) });
});

afterAll(async () => {
  await temporal.connection.close();
  await cluster.close();
  await model.close();
});

beforeEach(async () => {
  await Promise.all(Array.from({ length: 2 - cluster.workers.size }, () => cluster.startWorker()));
}, 120_000);

/** A second sender, on any task queue. With `offers: false`, each of its turns gets a workflow. */
function senderTo(taskQueue: string, { offers = true } = {}) {
  const scheduler = temporalScheduler({ address: cluster.temporal.address, leaseMs: 4000, taskQueue });
  const app = new Orchestrator({
    providers: [openaiCompatible({ id: "local", baseURL: model.baseURL, model: "m1" })],
    store: postgresStore(cluster.postgres.address),
    scheduler: offers ? scheduler : { ...scheduler, wake: (id) => scheduler.wake(id) },
  });
  onTestFinished(() => app.close());
  return app;
}

/** Sends a turn, and keeps every event that a consumer is shown. */
function send(steps: string, { cwd, ...options }: SendOptions & { cwd?: string } = {}, app = cluster.app) {
  const id = `chat-${++count}`;
  const chat = app.conversation({ id, cwd });
  const turn = chat.send(`${id} ${steps}`, options);
  const shown: TurnwiseEvent[] = [];
  const watching = (async () => {
    for await (const event of turn) shown.push(event);
  })();
  const runs = () => cluster.runs().filter(({ conversationId }) => conversationId === id);
  const requests = () => model.requests.filter(({ prompt }) => prompt.startsWith(`${id} `));
  return {
    id,
    turn,
    shown,
    runs,
    requests,
    workflow: temporal.workflow.getHandle(`turnwise/${id}`),
    sees: (type: string) => until(type, () => shown.find((event) => event.type === type)),
    releaseTool: () => writeFileSync(join(cluster.folder, `release-${id}`), ""),
    /** The worker that made the latest request to the model. */
    worker: () =>
      [...cluster.workers].find(
        ({ pid }) => String(pid) === requests().at(-1)?.raw.headers["x-worker"],
      ) as ChildProcess,
    /** Checks the three promises: one ending, nothing shown is lost, and exactly these tools ran. */
    async ends(status: string, tools: string[]) {
      await watching;
      const log = await chat.events();
      expect(log.filter(isTurnEnd)).toMatchObject([{ type: `turn.${status}` }]);
      expect(shown.filter((event) => !isDelta(event))).toEqual(log);
      expect(runs().map(({ tool }) => tool)).toEqual(tools);
      return turn.result;
    },
  };
}

type Sent = ReturnType<typeof send>;

async function approve({ id }: Pick<Sent, "id">) {
  const request = await until("the request", async () => (await cluster.app.requests.list({ conversationId: id }))[0]);
  expect(await cluster.app.requests.answer(request.id, { decision: "allow" })).toBe(true);
}

/** Until no worker holds the conversation, and no workflow does. */
async function isLetGo({ id, workflow }: Sent) {
  const leased = `SELECT FROM turnwise.conversations WHERE id = '${id}' AND lease_token IS NOT NULL`;
  await until("the lease to be released", async () => (await sql(cluster.postgres.address, leased)).length === 0);
  await until("the workflow to end", () =>
    workflow.describe().then(
      ({ status }) => status.name !== "RUNNING",
      (error) => error instanceof WorkflowNotFoundError,
    ),
  );
}

test("a worker that is awake takes a turn and its approval without Temporal", async () => {
  // A busy machine may make a worker answer too late, and that turn then rightly gets a workflow.
  await until(
    "a turn with no workflow",
    async () => {
      const sent = send("quick guarded");
      await approve(sent);
      await sent.ends("completed", ["quick", "guarded"]);
      await isLetGo(sent);
      return sent.workflow.describe().then(
        () => false,
        (error) => error instanceof WorkflowNotFoundError,
      );
    },
    20_000,
  );
});

test("a workflow's turn holds nothing at an approval, and keeps content out of Temporal", async () => {
  const sent = send("quick guarded", {}, senderTo("turnwise", { offers: false }));
  await sent.sees("request.opened");
  await isLetGo(sent);
  const histories = [await sent.workflow.fetchHistory()];
  await approve(sent);
  expect(await sent.ends("completed", ["quick", "guarded"])).toMatchObject({ text: "Confidential answer" });

  const payloads: string[] = [];
  const collect = (value: unknown): void => {
    if (value instanceof Uint8Array) payloads.push(Buffer.from(value).toString());
    else if (typeof value === "object" && value) Object.values(value).forEach(collect);
  };
  collect(histories);
  expect(payloads.join()).toContain(sent.id);
  expect(payloads.join()).not.toMatch(/Confidential|guarded/);
});

test("a turn waits on Temporal's timer, for its time and then for a quota, and holds up no other", async () => {
  const at = new Date(Date.now() + 3000);
  const sent = send("quick spent", { at, waitForQuota: true });
  const chat = cluster.app.conversation({ id: sent.id });
  const tomorrow = chat.send("tomorrow", { at: new Date(Date.now() + 86_400_000) });
  expect(await chat.send("now").text()).toBe("Confidential answer");
  expect((await cluster.app.tasks.waiting()).map(({ id }) => id)).toContain(tomorrow.id);

  expect(await sent.turn.result).toMatchObject({ text: "Confidential answer" });
  const [started, waiting, resumed] = await Promise.all(
    ["turn.started", "turn.waiting", "turn.resumed"].map(sent.sees),
  );
  expect([started.at >= +at, resumed.at >= waiting.until]).toEqual([true, true]);
  expect(sent.runs().map(({ tool }) => tool)).toEqual(["quick"]);
  await tomorrow.cancel();
  expect(await tomorrow.result).toMatchObject({ status: "cancelled" });
  // Its timer would do this tomorrow.
  await sent.workflow.signal("wake").catch(() => {});
  await isLetGo(sent);
});

test("a budget is counted across workers, and usage is reported", async () => {
  const sent = send("guarded quick quick", { budget: { tokens: 20, ms: 60_000 } });
  await sent.sees("request.opened");
  await isLetGo(sent);
  await approve(sent);
  expect((await sent.ends("failed", ["guarded"])).error?.message).toContain("30 tokens of its budget of 20");
  const rows = await cluster.app.usage({ groupBy: "conversation" });
  expect(rows.find(({ key }) => key === sent.id)?.usage).toMatchObject({ inputTokens: 20, outputTokens: 10 });
});

test("a worker killed in mid-stream: another asks the model again", async () => {
  const sent = send("quick hold");
  await sent.sees("content.delta");
  await end(sent.worker(), "SIGKILL");
  expect(await sent.ends("completed", ["quick"])).toMatchObject({ text: "Confidential answer" });
  expect(sent.shown.map(({ type }) => type)).toContain("item.discarded");
});

test.each([
  ["an offer", true],
  ["a workflow", false],
])("a worker killed in mid-tool, on %s: the call is reported as interrupted, not repeated", async (_how, offers) => {
  const sent = send("slow quick", {}, senderTo("turnwise", { offers }));
  await until("the tool to start", () => sent.runs()[0]);
  await end(sent.worker(), "SIGKILL");
  const { activities } = await sent.ends("completed", ["slow", "quick"]);
  expect(activities.map(({ status }) => status)).toEqual(["interrupted", "completed"]);
});

test("a worker killed at an approval: the request can still be answered", async () => {
  const sent = send("guarded");
  await sent.sees("request.opened");
  await end(sent.worker(), "SIGKILL");
  await approve(sent);
  await sent.ends("completed", ["guarded"]);
});

test("a worker paused past its lease is fenced out when it resumes", async () => {
  const sent = send("slow guarded");
  await until("the tool to start", () => sent.runs()[0]);
  const paused = sent.worker();
  paused.kill("SIGSTOP");
  await sent.sees("request.opened");
  sent.releaseTool();
  paused.kill("SIGCONT");
  // It drains before it exits, so by then it has tried all that it was going to.
  await end(paused, "SIGTERM");
  expect(paused.exitCode).toBe(0);
  await approve(sent);
  const { activities } = await sent.ends("completed", ["slow", "guarded"]);
  expect(activities.map(({ status }) => status)).toEqual(["interrupted", "completed"]);
});

test("a worker that is shut down finishes its tool and hands the turn on", async () => {
  const sent = send("slow quick");
  await until("the tool to start", () => sent.runs()[0]);
  const leaving = sent.worker();
  const exited = end(leaving, "SIGTERM");
  leaving.send("when draining");
  await once(leaving, "message");
  sent.releaseTool();
  const { activities } = await sent.ends("completed", ["slow", "quick"]);
  expect(activities.map(({ status }) => status)).toEqual(["completed", "completed"]);
  expect(sent.runs()[1]?.pid).not.toBe(leaving.pid);
  await exited;
  expect(leaving.exitCode).toBe(0);
});

test.each<[string, boolean, (sent: Sent) => Promise<unknown>]>([
  ["the turn", true, ({ turn }) => turn.cancel()],
  ["the workflow that runs it", false, ({ workflow }) => workflow.cancel()],
])("cancelling %s stops it on the worker", async (_what, offers, cancel) => {
  const sent = send("hold", {}, senderTo("turnwise", { offers }));
  await sent.sees("content.delta");
  await cancel(sent);
  await sent.ends("cancelled", []);
});

test("a worker runs no more turns at once than its limit, and the rest wait in Temporal", async () => {
  const taskQueue = "narrow";
  const worker = await cluster.startWorker(undefined, {
    temporal: { address: cluster.temporal.address, leaseMs: 4000, taskQueue },
    tuning: { maxConcurrentActivityTaskExecutions: 1 },
  });
  onTestFinished(() => end(worker, "SIGKILL"));
  const app = senderTo(taskQueue);
  const first = app.conversation({ id: "first" }).send("first slow");
  await until("the tool", () => cluster.runs().some(({ conversationId }) => conversationId === "first"));
  const second = app.conversation({ id: "second" }).send("second quick");
  await second.queued;
  await until("its activity to be scheduled", async () => {
    const { raw } = await temporal.workflow.getHandle(`${taskQueue}/second`).describe();
    return raw.pendingActivities?.length;
  });
  writeFileSync(join(cluster.folder, "release-first"), "");
  await Promise.all([first.text(), second.text()]);
  const [firstLog, secondLog] = await Promise.all(["first", "second"].map((id) => cluster.store.read(id)));
  expect(secondLog[0].at).toBeGreaterThanOrEqual(firstLog.at(-1).at);
});

test("a worker with a limit that only Temporal enforces gets each turn from a workflow", async () => {
  const taskQueue = "paced";
  const worker = await cluster.startWorker(undefined, {
    temporal: { address: cluster.temporal.address, leaseMs: 4000, taskQueue },
    tuning: { maxActivitiesPerSecond: 100 },
  });
  onTestFinished(() => end(worker, "SIGKILL"));
  expect(await senderTo(taskQueue).conversation({ id: "paced" }).send("paced").text()).toBe("Confidential answer");
  await temporal.workflow.getHandle(`${taskQueue}/paced`).result();
});

test("a slash command is expanded on a worker, and its shell line waits for approval", async () => {
  const cwd = join(cluster.folder, "project");
  mkdirSync(join(cwd, ".claude/commands"), { recursive: true });
  writeFileSync(join(cwd, ".claude/commands/review.md"), "Review:$ARGUMENTS: !`echo once >> ran; cat ran`");
  writeFileSync(join(cwd, "notes.txt"), "Pay on Friday");
  const chat = cluster.app.conversation({ id: "slash", cwd });
  expect((await chat.commands()).map(({ name }) => name)).toContain("review");
  const turn = chat.send(
    [
      { type: "text", text: "/review refunds" },
      { type: "text", text: "@notes.txt" },
    ],
    { expand: true },
  );
  await approve({ id: "slash" });
  expect(await turn.text()).toBe("Confidential answer");
  expect(model.requests.at(-1)?.prompt).toMatch(/^Review:refunds: once\s*@notes.txt.*Pay on Friday/s);
});

test("an agent's turn goes to the host that has its folder", async () => {
  const folderOf = (name: string) => join(cluster.folder, name);
  const names = ["north", "south"];
  for (const name of names) mkdirSync(join(folderOf(name), "app"), { recursive: true });
  const hosts = await Promise.all(names.map((name) => cluster.startWorker({ name, folders: [folderOf(name)] })));
  onTestFinished(async () => void (await Promise.all(hosts.map((host) => end(host, "SIGKILL")))));
  for (const name of [...names, ...names]) {
    const sent = send("", { model: "fake-agent", cwd: join(folderOf(name), "app") });
    expect(await sent.ends("completed", [])).toMatchObject({ text: `Agent on ${name}` });
  }
  expect(await send("", { model: "nobody-has-this" }).ends("failed", [])).toMatchObject({
    error: { code: "unknown-model" },
  });
});

test("a host killed at an agent's approval: the request can still be answered, and the turn goes on", async () => {
  const host = { name: "west", folders: [join(cluster.folder, "west")] };
  mkdirSync(host.folders[0]);
  const first = await cluster.startWorker(host);
  const sent = send("deploy", { model: "fake-agent", cwd: host.folders[0] });
  await sent.sees("request.opened");
  await end(first, "SIGKILL");
  const second = await cluster.startWorker(host);
  onTestFinished(async () => void (await end(second, "SIGKILL")));
  await isLetGo(sent);
  await approve(sent);
  const { activities } = await sent.ends("completed", []);
  expect(activities.map(({ status }) => status)).toEqual(["interrupted", "completed"]);
});

test("an agent's budget keeps its count when its host is killed", async () => {
  const host = { name: "east", folders: [join(cluster.folder, "east")] };
  mkdirSync(host.folders[0]);
  const first = await cluster.startWorker(host);
  const sent = send("deploy", { model: "fake-agent", cwd: host.folders[0], budget: { tokens: 20 } });
  await sent.sees("request.opened");
  await end(first, "SIGKILL");
  const second = await cluster.startWorker(host);
  onTestFinished(async () => void (await end(second, "SIGKILL")));
  await approve(sent);
  expect((await sent.ends("failed", [])).error?.message).toContain("30 tokens of its budget of 20");
});

test("a turn whose gateway died before it could wake a worker still runs", async () => {
  await cluster.store.create({ id: "orphan" });
  const event = { type: "turn.queued" as const, input: [{ type: "text" as const, text: "orphan" }], options: {} };
  await cluster.store.post("orphan", { type: "send", id: "turn", event });
  await sql(cluster.postgres.address, "UPDATE turnwise.conversations SET due_since = due_since - interval '1 minute'");
  await until("the turn to end", async () =>
    (await cluster.store.read("orphan")).some(({ type }) => type === "turn.completed"),
  );
});

test("a workflow that is woken without end continues as new", async () => {
  await cluster.store.create({ id: "busy" });
  const lease = await cluster.store.acquire("busy", 600_000);
  const args = [{ conversationId: "busy", leaseMs: 4000 }];
  const start = { workflowId: "turnwise/busy", taskQueue: "turnwise", args, signal: "wake" };
  const workflow = await temporal.workflow.signalWithStart("turnwiseConversation", start);
  const first = temporal.workflow.getHandle(workflow.workflowId, workflow.signaledRunId);
  await until("a new run", async () => {
    await workflow.signal("wake");
    return (await first.describe()).status.name === "CONTINUED_AS_NEW";
  });
  if (lease) await cluster.store.release(lease);
  await workflow.result();
});

test("Postgres restarted: turns in a stream, in a tool and at an approval all end once", async () => {
  const [streaming, inTool, parked] = [send("quick hold"), send("slow"), send("guarded")];
  await Promise.all([
    streaming.sees("content.delta"),
    until("the tool", () => inTool.runs()[0]),
    parked.sees("request.opened"),
  ]);
  await cluster.postgres.crash();
  model.release();
  inTool.releaseTool();
  // This takes as long as the store keeps trying, so the workers' writes fail too.
  const refused = cluster.app.conversation({ id: "refused" }).send("refused quick");
  expect(await refused.result).toMatchObject({ status: "failed", error: { code: "store-unavailable" } });
  await cluster.postgres.start();
  await approve(parked);
  await Promise.all([
    streaming.ends("completed", ["quick"]),
    inTool.ends("completed", ["slow"]),
    parked.ends("completed", ["guarded"]),
  ]);
  expect(await cluster.store.get("refused")).toBeUndefined();
});

test("Temporal restarted: running turns are not disturbed, and a send fails clearly if no worker takes it", async () => {
  const [inTool, parked] = [send("slow quick"), send("guarded")];
  await Promise.all([until("the tool", () => inTool.runs()[0]), parked.sees("request.opened")]);
  await cluster.temporal.crash();
  const taken = send("quick");
  const chat = senderTo("unserved").conversation({ id: "unscheduled" });
  expect(await chat.send("unscheduled quick").result).toMatchObject({ error: { code: "scheduler-unavailable" } });
  await taken.ends("completed", ["quick"]);
  await cluster.temporal.start();
  await approve(parked);
  await parked.ends("completed", ["guarded"]);
  inTool.releaseTool();
  const { activities } = await inTool.ends("completed", ["slow", "quick"]);
  expect(activities.map(({ status }) => status)).toEqual(["completed", "completed"]);
  expect(await until("the refused turn to end", async () => (await chat.events()).find(isTurnEnd))).toMatchObject({
    type: "turn.failed",
    error: { code: "scheduler-unavailable" },
  });
  expect(cluster.runs().map(({ conversationId }) => conversationId)).not.toContain("unscheduled");
});

test("the example: a gateway is killed under a watcher, who resumes on the other", async () => {
  await Promise.all([...cluster.workers].map((worker) => end(worker, "SIGKILL")));
  const env = {
    DATABASE_URL: cluster.postgres.address,
    TEMPORAL_ADDRESS: cluster.temporal.address,
    MODEL_URL: model.baseURL,
    TOKEN: "a-long-test-token-0123456789",
  };
  const args = ["--conditions=@turnwise/source", join(import.meta.dirname, "../../examples/cluster/start.ts")];
  const example = spawn(process.execPath, args, { env, detached: true });
  onTestFinished(() => void (example.exitCode === null && process.kill(-Number(example.pid), "SIGKILL")));
  let output = "";
  for (const stream of [example.stdout, example.stderr]) {
    stream.on("data", (text) => {
      output += text;
    });
  }
  await until("four processes", () => {
    expect(output).not.toContain("Error");
    return output.match(/^(gateway|worker) \d+ is/gm)?.length === 4;
  });
  const [doomed, survivor] = [...output.matchAll(/gateway (\d+) is at (\S+)/g)].map(([, pid, url]) => ({
    pid: Number(pid),
    url,
  }));
  const headers = { authorization: `Bearer ${env.TOKEN}`, "content-type": "application/json" };

  const events: TurnwiseEvent[] = [];
  let lastId = "";
  async function watch(url: string | undefined, stopAt: string) {
    const resume = lastId ? { "last-event-id": lastId } : undefined;
    const { body } = await fetch(`${url}/api/acp/session/stream?conversationId=example`, {
      headers: { ...headers, ...resume },
    });
    let rest = "";
    for await (const text of (body as ReadableStream)
      .pipeThrough(new TextDecoderStream())
      .values({ preventCancel: stopAt === "content.delta" })) {
      const frames = (rest + text).split("\n\n");
      rest = frames.pop() ?? "";
      for (const frame of frames) {
        lastId = /^id: (.*)/m.exec(frame)?.[1] ?? lastId;
        if (frame.includes("event: native_event"))
          events.push(JSON.parse(frame.slice(frame.indexOf("data: ") + 6)).event);
      }
      if (events.some(({ type }) => type === stopAt)) return;
    }
  }

  await cluster.store.create({ id: "example" });
  const watching = watch(doomed?.url, "content.delta");
  await until("the snapshot", () => lastId);
  const body = JSON.stringify({ conversationId: "example", input: "example hold" });
  const response = await fetch(`${doomed?.url}/api/acp/session/prompt`, { method: "POST", headers, body });
  expect([response.ok, await response.text()]).toEqual([true, expect.any(String)]);
  await watching;
  process.kill(Number(doomed?.pid), "SIGKILL");
  model.release();
  await watch(survivor?.url, "turn.completed");
  expect(events.filter((event) => !isDelta(event))).toEqual(await cluster.store.read("example"));

  await end(example, "SIGTERM");
  expect(example.exitCode).toBe(0);
});

test("a page's result and a deferred approval each reach a worker, with no workflow held meanwhile", async () => {
  const sent = send("later page quick guarded", { stopOn: ["quick"] });
  const { requests } = cluster.app;
  const open = async (kind: string) =>
    (await requests.list({ conversationId: sent.id })).find((request) => request.kind === kind);
  const { id } = await until("the page's request", () => open("result"));
  expect(await Promise.all(["a", "b", "c"].map((tab) => requests.claim(id, tab)))).toSatisfy(
    (claims: boolean[]) => claims.filter(Boolean).length === 1,
  );
  await requests.answer(id, { output: "Oslo" });
  expect(await sent.ends("completed", ["quick"])).toMatchObject({
    activities: [{ status: "deferred" }, { output: "Oslo" }, { name: "quick" }],
  });
  await isLetGo(sent);

  await approve(sent);
  const chat = cluster.app.conversation({ id: sent.id });
  await until("the decision's turn", async () => (await chat.state()).turns[1]?.status === "completed");
  expect(sent.runs().map(({ tool }) => tool)).toEqual(["quick", "later"]);
  expect(sent.requests()[2]?.tools).toEqual(["quick"]);
  expect((await chat.events()).filter(({ type }) => type === "data")).toMatchObject([{ name: "receipt", value: 7731 }]);
});

test("partials reach a client while a worker's model is still writing", async () => {
  const turn = cluster.app.conversation().send("city", { output: { type: "object" } });
  const seen = [];
  for await (const partial of turn.partials()) if (seen.push(partial) === 1) model.release();
  expect([seen.at(-1), (await turn.result).output]).toEqual([{ city: "Oslo" }, { city: "Oslo" }]);
});
