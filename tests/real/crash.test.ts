// `kill -9` of a real process on SQLite. TURNWISE_CRASH_POINTS sets the number of kills.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { sqliteStore } from "@turnwise/core/sqlite";
import { build } from "esbuild";
import * as fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { scratch, start } from "../continuity/support/child.ts";
import { expectKept, expectWellFormed } from "../continuity/support/invariants.ts";
import { answerTo, payroll, steps } from "../continuity/support/payroll.ts";

const { TURNWISE_CRASH_POINTS = "50" } = process.env;
const points = await fc.sample(fc.noBias(fc.nat(9999)), { seed: 9, numRuns: Number(TURNWISE_CRASH_POINTS) });
const actions = join(scratch, "actions");
writeFileSync(actions, "");

// Bundled, it starts in half the time.
await build({
  entryPoints: [join(import.meta.dirname, "../continuity/support/victim.ts")],
  conditions: ["@turnwise/source"],
  bundle: true,
  splitting: true,
  platform: "node",
  format: "esm",
  outdir: scratch,
  outExtension: { ".js": ".mjs" },
});
const program = join(scratch, "victim.mjs");

let ticks = 0;
const met = { "an interrupted call": 0, "a pending approval": 0, "a half-written step": 0 };
afterAll(() => console.info(`${points.length} kills over ${ticks} ticks met`, met));

test("the turn runs to its end when left alone", async () => {
  const victim = start(program, { database: join(scratch, "spared.db"), actions, id: "spared" });
  expect(await victim.ended).toBe(0);
  ({ ticks } = victim.lines.at(-1));
  expect(ticks).toBeGreaterThan(50);
});

test.concurrent.each(points.map((point, index) => [index, point]))("kill %i, at %i in 10,000", async (index, point) => {
  const id = `crash-${index}`;
  const database = join(scratch, `${id}.db`);
  const argument = {
    database,
    actions,
    id,
    dieAt: 1 + Math.floor((point * ticks) / 10_000),
    byParent: index % 2 === 1,
  };
  const victim = start(program, argument, { onLine: ({ armed }) => armed && victim.kill() });
  expect(await victim.ended).toBe("SIGKILL");
  const shown = victim.lines.flatMap(({ event }) => event ?? []);
  const answered = victim.lines.flatMap(({ answered }) => answered ?? []);

  const app = payroll(sqliteStore(database), actions);
  try {
    const chat = app.conversation({ id });
    expectKept(shown, await chat.events());
    const pending = await app.requests.list({ conversationId: id });
    expect(pending.filter((request) => answered.includes(request.id))).toEqual([]);

    const recovered = await app.recover();
    // Killed before its message was stored, a client sends again.
    if (!recovered.includes(id) && shown.length === 0) chat.send("Pay everyone", { key: "payday" });
    for await (const event of chat.watch()) {
      if (/^turn\.(completed|failed|cancelled)/.test(event.type)) break;
      if (event.type !== "request.opened") continue;
      const taken = await app.requests.answer(event.request.id, answerTo(event.request));
      if (pending.some((request) => request.id === event.request.id)) expect(taken).toBe(true);
      expect(await app.requests.answer(event.request.id, { decision: "allow" })).toBe(false);
    }

    const log = await chat.events();
    expectKept(shown, log);
    expectWellFormed(log);
    expect((await chat.state()).turns).toHaveLength(1);
    const { status, text, activities } = await chat.turn(log[0].turnId).result;
    expect([status, text]).toEqual(["completed", "All paid."]);

    const lines = readFileSync(actions, "utf8").split("\n");
    const calls = activities.filter(({ input }) => input !== undefined);
    expect(calls.map(({ name }) => name)).toEqual(steps.flat());
    for (const { name, status } of calls) {
      const outcome = `${status} ${lines.filter((line) => line === `${log[0].turnId} ${name}`).length}`;
      expect(name === "pay_thief" ? ["denied 0"] : ["completed 1", "interrupted 0", "interrupted 1"]).toContain(
        outcome,
      );
    }
    met["an interrupted call"] += Number(calls.some(({ status }) => status === "interrupted"));
    met["a pending approval"] += Number(pending.length > 0);
    met["a half-written step"] += Number(log.some(({ type }) => type === "item.discarded"));
  } finally {
    await app.close();
  }
});

test.runIf(points.length >= 50)("the kills met each kind of unfinished work", () => {
  expect(Object.entries(met).filter(([, count]) => count === 0)).toEqual([]);
});
