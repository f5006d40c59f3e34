// Random use of two orchestrators on one slow store. TURNWISE_RUNS sets the number of seeded runs.
import { setImmediate as tick } from "node:timers/promises";
import { memoryStore, Orchestrator } from "@turnwise/core";
import { fakeAgent, fakeModel } from "@turnwise/testing";
import { isTurnEnd, TurnwiseError } from "@turnwise/transcript";
import * as fc from "fast-check";
import { expect, test, vi } from "vitest";
import { tool } from "../core/support.ts";
import { timesIn } from "./support/count.ts";
import { expectKept, expectWellFormed } from "./support/invariants.ts";

const { TURNWISE_RUNS = "40" } = process.env;
const kinds = [
  "send",
  "send",
  "send",
  "again",
  "steer",
  "cancel",
  "cancel all",
  "allow",
  "allow",
  "deny",
  "close",
  "outage",
];
const models = [["fake"], ["fake-agent"], ["fake", "fake-agent"], ["fake-agent", "fake"]];
const move = fc.record({
  kind: fc.constantFrom(...kinds),
  side: fc.nat(1),
  pick: fc.nat(11),
  pause: fc.constantFrom(0, 1, 3, 10, 40),
});
const plan = fc.record({
  moves: fc.array(move, { minLength: 3, maxLength: 25, size: "max" }),
  dice: fc.array(fc.nat(99), { minLength: 61, maxLength: 61 }),
});
const seeds = Array.from({ length: Number(TURNWISE_RUNS) }, (_, seed) => seed);

const outage = new TurnwiseError({ code: "store-unavailable", problem: "The store is away.", remedy: "Wait." });

async function pause(ticks: number) {
  for (let left = ticks; left > 0; left--) await tick();
}

function world(dice: number[]) {
  let throws = 0;
  const roll = (sides: number) => dice[throws++ % dice.length] % sides;
  const store = memoryStore();
  const outages = [];
  // As over a network, a call takes effect, and is heard of, some time after it is made.
  const slow = Object.create(null);
  for (const name of ["create", "get", "list", "read", "scan", "acquire", "release", "append", "post", "commands"]) {
    slow[name] = async (...args) => {
      await pause(roll(3));
      if (name === "append" && outages.splice(0, 1).length > 0) throw outage;
      return store[name](...args).finally(() => pause(roll(3)));
    };
  }
  const shared = new Proxy(store, { get: (_, name) => slow[name] ?? store[name]?.bind(store) });

  const seen = { ran: [], requests: [], errors: [], shown: [] };
  let calls = 0;
  const call = () => ({ tool: roll(2) ? "pay" : "look", input: { mark: `result-${++calls}-x` } });
  async function script(request) {
    seen.requests.push(request);
    await pause(roll(4));
    const dealt = roll(10);
    if (dealt === 0) return { fault: { status: 429 } };
    if (dealt === 1) return { text: "Half", fault: "cut" };
    if (dealt < 6 && request.results.length === 0)
      return { text: "Calling", calls: dealt < 4 ? [call()] : [call(), call()] };
    return { text: ["Do", "ne"] };
  }
  async function execute({ mark }, { callId }) {
    const stored = (await store.read("c")).some(
      ({ activity }) => activity?.id === callId && activity.status === "running",
    );
    seen.ran.push({ callId, stored });
    await pause(roll(6));
    return `Ran ${mark}`;
  }
  const input = { type: "object" };
  const tools = [tool("pay", execute, { input, needsApproval: true }), tool("look", execute, { input })];
  const providers = [fakeModel(script), fakeAgent(script)];
  function open() {
    const app = new Orchestrator({ providers, tools, store: shared, approve: "inbox", maxRetries: 0 });
    app.on("error", (error) => seen.errors.push(error));
    app.on("event", (event) => seen.shown.push(structuredClone(event)));
    return app;
  }
  return { store, seen, open, failNextAppend: () => outages.push(outage) };
}

test.concurrent.for(seeds)("the invariants hold with seed %i", async (seed) => {
  const [{ moves, dice }] = await fc.sample(fc.noBias(plan), { seed, numRuns: 1 });
  const { store, seen, open, failNextAppend } = world(dice);
  const apps = [open(), open()];
  const [turns, steered, pending] = [[], [], []];
  const refused = (error) => expect(["turn-ended", "closed"]).toContain(error.code);

  for (const [index, { kind, side, pick, pause: ticks }] of moves.entries()) {
    const app = apps[side];
    const chat = app.conversation({ id: "c" });
    const text = `said-${index}-x`;
    const earlier = turns[pick % turns.length];
    if (kind === "send" || (kind === "again" && earlier)) {
      const sent = kind === "send" ? { text, model: models[pick % models.length] } : earlier;
      turns.push({ ...sent, turn: chat.send(sent.text, { model: sent.model, key: sent.text }) });
    } else if (kind === "steer") pending.push(chat.steer(text).then(() => steered.push(text), refused));
    else if (kind === "cancel") pending.push(earlier?.turn.cancel().catch(refused));
    else if (kind === "cancel all") pending.push(chat.cancel().catch(refused));
    else if (kind === "outage") failNextAppend();
    else if (kind === "close") {
      pending.push(app.close());
      apps[side] = open();
    } else if (kind !== "again") {
      for (const { id } of await app.requests.list())
        pending.push(app.requests.answer(id, { decision: kind }).catch(refused));
    }
    await pause(ticks);
  }
  await Promise.all([...pending, ...turns.map(({ turn }) => turn.queued)]);

  // Only what a close or an outage left needs recovering: all else must get there by itself.
  if (moves.some(({ kind }) => kind === "close")) await apps[0].recover();
  let outagesMet = 0;
  await vi.waitFor(
    async () => {
      for (; outagesMet < seen.errors.length; outagesMet++) await apps[0].recover();
      for (const { id } of await apps[1].requests.list()) await apps[1].requests.answer(id, { decision: "allow" });
      expect(await store.commands("c")).toEqual([]);
    },
    { timeout: 20_000, interval: 5 },
  );
  const results = await Promise.all(turns.map(({ turn }) => turn.result));
  await Promise.all(apps.map((app) => app.close()));

  const log = await store.read("c");
  expect(seen.errors.filter((error) => error !== outage)).toEqual([]);
  expectWellFormed(log);
  expectKept(seen.shown, log);
  for (const [index, { status, error }] of results.entries()) {
    const ending = log.find((event) => isTurnEnd(event) && event.turnId === turns[index].turn.id);
    expect(ending?.type).toEqual(["closed", outage.code].includes(error?.code) ? expect.any(String) : `turn.${status}`);
  }
  expectGated(log, seen.ran);
  for (const text of steered) expectHeard(text, log, seen.requests);
  for (const request of seen.requests) expectFaithful(request.messages, log);
});

function expectGated(log, ran) {
  expect(ran.filter(({ stored }) => !stored)).toEqual([]);
  expect(new Set(ran.map(({ callId }) => callId)).size).toBe(ran.length);
  for (const { callId } of ran) {
    if (log.find(({ activity }) => activity?.id === callId).activity.name !== "pay") continue;
    const { request } = log.find((event) => event.request?.activityId === callId);
    expect(log.find(({ requestId }) => requestId === request.id).answer.decision).toBe("allow");
  }
}

/** A steering message is stored once, and a turn that took it does not complete without a model having read it. */
function expectHeard(text, log, requests) {
  const holders = log.filter(({ input }) => input?.[0]?.text === text);
  expect(holders, text).toHaveLength(1);
  if (log.some(({ type, turnId }) => type === "turn.completed" && turnId === holders[0].turnId))
    expect(
      requests.some(({ messages }) => timesIn(messages, text) > 0),
      `${text} was read`,
    ).toBe(true);
}

/** Each call has its result, nothing is there twice, and no earlier turn's message is missing. */
function expectFaithful(messages, log) {
  const answered = messages.filter(({ role }) => role === "tool").map(({ callId }) => callId);
  expect(messages.flatMap(({ calls = [] }) => calls.map(({ id }) => id))).toEqual(answered);
  const marks = JSON.stringify(messages).match(/said-\d+-x|Ran result-\d+-x/g) ?? [];
  expect(marks).toEqual([...new Set(marks)]);

  const prompts = log
    .filter(({ type }) => type === "turn.started")
    .map(({ turnId }) => log.find((event) => event.turnId === turnId).input[0].text);
  const present = prompts.filter((text) => marks.includes(text));
  expect(present).toEqual(prompts.slice(0, Math.max(present.length, 1)));
}
