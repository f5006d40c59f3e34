// What the sandbox adds to a program's start and to an agent's turn of 20 commands, and what a large download through
// its proxy costs in memory. It needs bubblewrap, curl and the pinned agents (`npm run test:real` installs them).
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { Orchestrator } from "@turnwise/core";
import { launch } from "@turnwise/process";
import { sandbox } from "@turnwise/process/sandbox";
import { claudeCode } from "@turnwise/providers/claude-code";
import { scriptedServer } from "@turnwise/testing";
import { Policy } from "@turnwise/tools/gate";
import type { Launcher } from "@turnwise/transcript/sandbox";
import { realAgent } from "../tests/real/support/agents.ts";

process.env.PATH += `:${join(import.meta.dirname, "../.toolchain/bubblewrap/bin")}`;
const server = await scriptedServer();
const agent = await realAgent("claude-code", server);
const { cwd } = agent;
const box = sandbox({ dir: join(agent.home, "sandbox") });

/** Takes turns between the two, so that other load falls on both alike. Gives their medians. */
async function compare(rounds: number, ...works: (() => Promise<unknown>)[]): Promise<number[]> {
  const times = works.map((): number[] => []);
  for (let round = 0; round <= rounds; round++) {
    for (const [index, work] of works.entries()) {
      const start = performance.now();
      await work();
      if (round > 0) times[index]?.push(performance.now() - start);
    }
  }
  return times.map((each) => Math.round(each.sort((a, b) => a - b)[Math.floor(rounds / 2)] as number));
}

async function run(script: string, launcher?: Launcher): Promise<string> {
  const running = await launch({ command: "/bin/sh", args: ["-c", script], cwd, env: agent.options.env, launcher });
  const [output, { code }] = await Promise.all([text(running.stdout), running.exited]);
  assert.equal(code, 0);
  return output;
}

const launcher = box.launcher({
  conversationId: "bench",
  cwd,
  files: (folders) => new Policy([]).confinedFiles({ conversationId: "bench", turnId: "1", cwd }, folders),
  mayConnect: async () => true,
  notice() {},
});

/** Until the program's first output. Like an agent, it has a key for a service on HTTPS, which it never calls. */
const ends: Promise<unknown>[] = [];
async function start(launcher?: Launcher): Promise<void> {
  const needs = { services: [{ url: "https://model.invalid", keys: { placeholder: "key" } }] };
  const running = await launch({ command: "/bin/echo", args: [], cwd, env: agent.options.env, launcher, needs });
  ends.push(running.exited);
  await once(running.stdout, "data");
}
const settle = (): Promise<unknown> => Promise.all(ends);
const [bare = 0, , confined = 0] = await compare(
  15,
  () => start(),
  settle,
  () => start(launcher),
  settle,
);
console.log(`Start: ${bare} ms bare, ${confined} ms confined. Added ${confined - bare} ms (target 150).`);

const megabyte = Buffer.alloc(2 ** 20);
const files = createServer((_request, response) => Readable.from(Array(200).fill(megabyte)).pipe(response));
await once(files.listen(0, "127.0.0.1"), "listening");
for (const [way, flag] of Object.entries({ plain: "", tunnelled: "-p" })) {
  const before = process.memoryUsage.rss();
  let peak = before;
  const sampling = setInterval(() => (peak = Math.max(peak, process.memoryUsage.rss())), 10);
  const url = `http://127.0.0.1:${(files.address() as AddressInfo).port}`;
  assert.equal(Number(await run(`curl -s ${flag} ${url} | (sleep 2; wc -c)`, launcher)), 200 * 2 ** 20);
  clearInterval(sampling);
  console.log(`200 MB to a slow reader, ${way}: the host grew by ${Math.round((peak - before) / 2 ** 20)} MB.`);
}
files.close();

const policy = [{ effect: "command", decision: "allow" } as const];
const apps = [undefined, box].map(
  (each) => new Orchestrator({ providers: [claudeCode(agent.options)], policy, sandbox: each }),
);
const turns = apps.map((app) => {
  const chat = app.conversation({ cwd, model: `claude-code/${agent.model}` });
  return async (): Promise<void> => {
    server.script([...Array.from({ length: 20 }, (_, index) => ({ calls: [{ shell: `echo ${index}` }] })), "Done."]);
    const { activities } = await chat.send("Go.").result;
    assert.equal(activities.filter(({ status }) => status === "completed").length, 20);
  };
});
const [outside = 0, inside = 0] = await compare(5, ...turns);
const added = Math.round((inside / outside - 1) * 100);
console.log(`Claude Code, 20 commands: ${outside} ms outside, ${inside} ms inside. Added ${added}% (target 10%).`);
await Promise.all(apps.map((app) => app.close()));
await Promise.all([server.close(), agent.close()]);
