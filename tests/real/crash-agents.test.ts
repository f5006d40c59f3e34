// `kill -9` of a host in a real agent's turn. TURNWISE_CRASH_POINTS sets the number of seeded kills for each agent.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Orchestrator } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { type ScriptRequest, scriptedServer } from "@turnwise/testing";
import * as fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { scratch, start } from "../continuity/support/child.ts";
import { expectKept, expectWellFormed } from "../continuity/support/invariants.ts";
import { agentNames, agentOn, type Name } from "../continuity/support/providers.ts";

const { TURNWISE_CRASH_POINTS = "1", TURNWISE_MATRIX } = process.env;
const points = await fc.sample(fc.noBias(fc.nat(9999)), { seed: 21, numRuns: Number(TURNWISE_CRASH_POINTS) });
const commands = ["echo one >> rows", "echo two >> rows"];
const usage = { inputTokens: 1000, outputTokens: 100 };

/** It goes by its history alone. It makes a call again only when it is told that the call never started. */
function careful({ messages }: ScriptRequest) {
  const said = messages.findLast(({ role }) => role === "user")?.parts.at(-1)?.text;
  if (said?.endsWith("Hello")) return { text: "Hello.", usage };
  // An agent that cannot be seeded gets the earlier results as lines of a prompt.
  const results = messages.flatMap(({ role, text, parts = [] }) =>
    role === "tool" ? text : parts.flatMap((part) => part.text?.match(/^\{"role":"tool".*/gm) ?? []),
  );
  const command = commands[results.filter((text) => !text.includes("before it could start")).length];
  return command ? { text: "Next.", calls: [{ shell: command }], usage } : { text: "Done.", usage };
}

async function setUp(name: Name | "opencode-2") {
  const server = await scriptedServer(careful);
  const agent = await agentOn(name, server);
  onTestFinished(async () => void (await Promise.all([server.close(), agent.close()])));
  return { server, agent, database: join(scratch, `${crypto.randomUUID()}.db`) };
}

function open(agent, database: string) {
  const app = new Orchestrator({ providers: [agent.create()], store: sqliteStore(database), approve: "inbox" });
  onTestFinished(() => app.close());
  return app;
}

async function runVictim(name: Name, dieAt?: number) {
  const { server, agent, database } = await setUp(name);
  const victim = start("agent-victim.ts", { database, name, agent, dieAt });
  return { server, agent, database, exit: await victim.ended, lines: victim.lines };
}

/** Goes on in a new orchestrator. `lines` is what the last host had shown. */
async function expectNothingLost({ server, agent, database, lines, turns = 1 }) {
  const app = open(agent, database);
  const chat = app.conversation({ id: "c", model: agent.reference });
  const [before, pending] = [await chat.events(), await app.requests.list()];
  const callsBefore = server.requests.length;

  await app.recover({ continue: true });
  for (const { id } of pending) expect(await app.requests.answer(id, { decision: "allow" })).toBe(true);
  const turn = chat.send("Go", { key: "job" });
  for await (const event of turn)
    if (event.type === "request.opened") await app.requests.answer(event.request.id, { decision: "allow" });
  const result = await turn.result;
  const log = await chat.events();
  expect([result.status, result.text, (await chat.state()).turns.length]).toEqual(["completed", "Done.", turns]);
  expectKept(
    lines.flatMap(({ event }) => event ?? []),
    log,
  );
  expectWellFormed(log);

  const file = join(agent.cwd, "rows");
  const rows = existsSync(file) ? readFileSync(file, "utf8").split("\n") : [];
  const requests = log.flatMap(({ type, request }) => (type === "request.opened" ? request : []));
  for (const command of commands) {
    const runs = rows.filter((row) => row === command.split(" ")[1]).length;
    const asked = requests.filter(({ title }) => title === command);
    const calls = result.activities.filter(({ title, verdict }) => title === command && verdict);
    // Each is asked about once and started once. Only one that the kill met as it ran may have left no row.
    expect(["1 completed 1", "1 interrupted 0", "1 interrupted 1"]).toContain(
      `${asked.length} ${calls.map(({ status }) => status)} ${runs}`,
    );
  }
  const heard = JSON.stringify(server.requests.slice(callsBefore).map(({ messages }) => messages));
  expect(heard).not.toMatch(/doesn't want to|aborted by user|was denied|rejected/i);

  // A call to the model that is under way at the kill has not reported its cost to anyone.
  // Gemini CLI reports input and output as one sum.
  const tokensIn = ({ inputTokens, outputTokens }) => inputTokens + outputTokens;
  const estimates = log.filter(({ estimated }) => estimated);
  const guessed = estimates.reduce((sum, { usage }) => sum + tokensIn(usage), 0);
  const reported = (tokensIn((await chat.state()).usage) - guessed) / tokensIn(usage);
  const unreported = server.requests.length - reported - estimates.length;
  expect(estimates.length).toBeLessThanOrEqual(agent.create().capabilities.reportsAfter ? 1 : 0);
  const last = before.findLast(({ type }) => /^(request\.|activity\.upsert)/.test(type));
  expect(last?.type.startsWith("request.") ? [0] : [0, 1]).toContain(unreported);
  return estimates;
}

describe.each<Name>(TURNWISE_MATRIX === "full" ? agentNames : ["codex", "claude-code"])("%s", (name) => {
  let whole = [];

  test("goes on after close() at an open approval", async () => {
    const { server, agent, database } = await setUp(name);
    const first = open(agent, database);
    first.conversation({ id: "c", cwd: agent.cwd, model: agent.reference }).send("Go", { key: "job" });
    await new Promise((opened) => first.on("request.opened", opened));
    await first.close();
    await expectNothingLost({ server, agent, database, lines: [] });
  });

  test("runs to its end when left alone", async () => {
    const { exit, lines } = await runVictim(name);
    whole = lines;
    expect([exit, lines.at(-1).event]).toMatchObject([0, { type: "turn.completed", usage: { inputTokens: 3000 } }]);
  });

  test.each([
    ["at an open approval", () => whole.findLast(({ event }) => event?.type === "request.opened").tick],
    // The last few ticks may not come, as an agent reports a call's progress more or less often.
    ...points.map((point) => [`at ${point} in 10,000`, () => 1 + Math.floor((point * (whole.length - 2)) / 10_000)]),
  ])("a kill %s costs nothing", async (_, tickOf) => {
    const killed = await runVictim(name, tickOf());
    expect(killed.exit).toBe("SIGKILL");
    await expectNothingLost(killed);
  });
});

test.each(TURNWISE_MATRIX === "full" ? ([...agentNames, "opencode-2"] as const) : (["codex"] as const))(
  "%s: a kill at an approval in a resumed session costs nothing",
  async (name) => {
    const { server, agent, database } = await setUp(name);
    const first = open(agent, database);
    await first.conversation({ id: "c", cwd: agent.cwd, model: agent.reference }).send("Hello").result;
    await first.close();
    const victim = start("agent-victim.ts", { database, name: agent.reference.split("/")[0], agent, dieAtRequest: 2 });
    expect(await victim.ended).toBe("SIGKILL");
    const estimates = await expectNothingLost({ server, agent, database, lines: victim.lines, turns: 2 });
    // These keep no record of the call, so it is taken to have read what the one before it read and wrote.
    expect(estimates.map(({ usage }) => usage.inputTokens)).toEqual(/^(omp|opencode)/.test(name) ? [1100] : []);
  },
);
