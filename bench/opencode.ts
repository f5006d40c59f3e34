// What Turnwise adds to OpenCode: a warm turn's first delta against driving its server by hand, and the time to seed
// 200 messages. It needs the pinned agents (`npm run test:real` installs them). TURNS sets the sample size.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { get } from "node:http";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Orchestrator } from "@turnwise/core";
import { opencode } from "@turnwise/providers/opencode";
import { scriptedServer } from "@turnwise/testing";
import type { AgentHost, Message } from "@turnwise/transcript/provider";
import { realAgent } from "../tests/real/support/agents.ts";

const { TURNS = "40" } = process.env;
const [turns, warmUp] = [Number(TURNS), 3];
const server = await scriptedServer(() => "Hello.");
const [agent, bare] = [await realAgent("opencode", server), await realAgent("opencode", server)];

const password = randomUUID();
const env = { ...bare.options.env, OPENCODE_SERVER_PASSWORD: password };
const child = spawn(bare.options.command, ["serve", "--port", "0"], {
  env,
  cwd: bare.cwd,
  stdio: ["ignore", "pipe", "ignore"],
});
let url: string | undefined;
for await (const line of createInterface(child.stdout)) {
  url = /listening on (\S+)/.exec(line)?.[1];
  if (url) break;
}
const headers = { authorization: `Basic ${btoa(`opencode:${password}`)}`, "content-type": "application/json" };
const post = (path: string, body: object) => fetch(url + path, { method: "POST", headers, body: JSON.stringify(body) });
const events = new EventEmitter();
const [stream] = await once(get(`${url}/event`, { headers }), "response");
createInterface(stream).on("line", (line) => {
  const event = line.startsWith("data:") && JSON.parse(line.slice(5));
  if (event) events.emit(event.type, event.properties);
});
const { id } = await (await post("/session", { title: "By hand" })).json();

const provider = opencode(agent.options);
const app = new Orchestrator({ providers: [provider] });
const chat = app.conversation({ cwd: agent.cwd, model: "opencode" });

const drivers = {
  async byHand(onText: (text: string) => void) {
    events.once("message.part.delta", ({ delta }) => onText(delta));
    await Promise.all([
      once(events, "session.idle"),
      post(`/session/${id}/prompt_async`, { parts: [{ type: "text", text: "Hi." }] }),
    ]);
  },
  async ours(onText: (text: string) => void) {
    for await (const event of chat.send("Hi.")) if (event.type === "content.delta") onText(event.text);
  },
};
const samples = { byHand: [] as number[], ours: [] as number[] };
for (let turn = 0; turn < warmUp + turns; turn++) {
  for (const name of ["byHand", "ours"] as const) {
    // The other server is still tidying up after its turn.
    await sleep(100);
    const start = performance.now();
    await drivers[name]((text) => text === "Hello." && samples[name].push(performance.now() - start));
    assert.equal(samples[name].length, turn + 1);
  }
}
const median = (values: number[]) => values.slice(warmUp).sort((a, b) => a - b)[Math.floor(turns / 2)] as number;
const [ours, byHand] = [median(samples.ours), median(samples.byHand)];
console.log(
  `opencode: first delta ${ours.toFixed(1)} ms, by hand ${byHand.toFixed(1)} ms, added ${(ours - byHand).toFixed(1)} ms`,
  `(median of ${turns}; target 10 ms: ${ours - byHand <= 10 ? "met" : "MISSED"})`,
);

const history = Array.from({ length: 50 }, (_, index): Message[] => [
  { role: "user", parts: [{ type: "text", text: `Read page ${index}.` }] },
  { role: "assistant", text: "", calls: [{ id: `call${index}`, name: "page", input: { index } }] },
  { role: "tool", callId: `call${index}`, name: "page", text: `Page ${index} is blank.`, isError: false },
  { role: "assistant", text: "It is blank.", calls: [] },
]).flat();
const start = performance.now();
const opening = { cwd: agent.cwd, history, tools: [], signal: new AbortController().signal };
const session = await provider.open(opening, { emit() {} } as unknown as AgentHost);
const seedingMs = performance.now() - start;
await session.prompt({ input: [{ type: "text", text: "Hi." }], settings: {} });
assert.equal(server.requests.at(-1)?.messages.length, 201);
console.log(
  `opencode: seeded 200 messages in ${seedingMs.toFixed(0)} ms (target 2000 ms: ${seedingMs <= 2000 ? "met" : "MISSED"})`,
);

stream.destroy();
child.kill();
await Promise.all([once(child, "exit"), app.close()]);
await Promise.all([server.close(), agent.close(), bare.close()]);
