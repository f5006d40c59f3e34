// What Turnwise adds to an agent: a warm turn's first delta against driving the same CLI by hand. It needs the pinned
// agents (`npm run test:real` installs them). Name agents as arguments to run only those; TURNS sets the sample size.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Orchestrator } from "@turnwise/core";
import { acp } from "@turnwise/providers/acp";
import { claudeCode } from "@turnwise/providers/claude-code";
import { codex } from "@turnwise/providers/codex";
import { opencode } from "@turnwise/providers/opencode";
import { omp, pi } from "@turnwise/providers/pi";
import { type OfflineAgent, scriptedServer } from "@turnwise/testing";
import { realAgent } from "../tests/real/support/agents.ts";
import { byHand, type Drive } from "./agents/by-hand.ts";

const { TURNS = "15" } = process.env;
const [turns, warmUp] = [Number(TURNS), 3];
const TARGET_MS = 10;
const answer = "Hello.";

const gemini = (options: OfflineAgent["options"]) => acp({ id: "gemini", ...options });
const adapters = { codex, "claude-code": claudeCode, pi, omp, opencode, gemini };
const names = Object.keys(adapters) as (keyof typeof adapters)[];
const chosen = process.argv.slice(2);
for (const name of chosen) assert.ok(Object.hasOwn(adapters, name), `Name some of: ${names.join(", ")}.`);

async function firstDeltaMs(drive: Drive): Promise<number> {
  // Agents tidy up after a turn, which would be charged to the other side's next one.
  await sleep(50);
  const start = performance.now();
  let first: { ms: number; text: string } | undefined;
  await drive((text) => {
    first ??= { ms: performance.now() - start, text };
  });
  assert.equal(first?.text, answer);
  return first.ms;
}

const median = (values: number[]) => values.slice(warmUp).sort((a, b) => a - b)[Math.floor(turns / 2)] as number;

const server = await scriptedServer(() => answer);
for (const name of names.filter((name) => chosen.length === 0 || chosen.includes(name))) {
  const [agent, bare] = [await realAgent(name, server), await realAgent(name, server)];
  const app = new Orchestrator({ providers: [adapters[name](agent.options)] });
  const chat = app.conversation({ cwd: agent.cwd, model: `${name}/${agent.model}` });
  const ours: Drive = async (onText) => {
    for await (const event of chat.send("Hi.")) if (event.type === "content.delta") onText(event.text);
  };
  const direct = await byHand[name](bare);
  try {
    // Both start at once, to save time.
    await Promise.all([firstDeltaMs(direct.drive), firstDeltaMs(ours)]);
    const samples = { direct: [] as number[], ours: [] as number[] };
    for (let turn = 0; turn < warmUp + turns; turn++) {
      samples.direct.push(await firstDeltaMs(direct.drive));
      samples.ours.push(await firstDeltaMs(ours));
    }
    const added = median(samples.ours) - median(samples.direct);
    console.log(
      `${name}: first delta ${median(samples.ours).toFixed(1)} ms, by hand ${median(samples.direct).toFixed(1)} ms,`,
      `added ${added.toFixed(1)} ms (median of ${turns}; target ${TARGET_MS} ms: ${added <= TARGET_MS ? "met" : "MISSED"})`,
    );
  } finally {
    await Promise.all([direct.close(), app.close()]);
    await Promise.all([agent.close(), bare.close()]);
  }
}
await server.close();
