// What Turnwise adds to an agent: a warm turn's first delta against driving the same CLI by hand, and the time to
// seed 200 messages. It needs the pinned agents (`npm run test:real` installs them). Its argument is the sample size.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { createInterface } from "node:readline";
import { Orchestrator } from "@turnwise/core";
import { claudeCode } from "@turnwise/providers/claude-code";
import { codex } from "@turnwise/providers/codex";
import { type OfflineAgent, scriptedServer } from "@turnwise/testing";
import type { AgentHost, AgentProvider, Message } from "@turnwise/transcript/provider";
import { realAgent } from "../tests/real/support/agents.ts";

const turns = Number(process.argv[2] ?? 60);
const warmUp = 3;
const answer = "Hello.";

/** Runs one turn, and calls back with its first text. */
type Drive = (onText: (text: string) => void) => Promise<unknown>;

/** The least code that can talk to a CLI. It emits each message under its method, stream event or type. */
function connect({ options, cwd }: OfflineAgent, args: string[]) {
  const child = spawn(options.command, args, { env: options.env, cwd, stdio: ["pipe", "pipe", "ignore"] });
  const messages = new EventEmitter();
  createInterface({ input: child.stdout }).on("line", (line) => {
    const message = JSON.parse(line);
    messages.emit(message.method ?? message.event?.type ?? message.type ?? "reply", message);
  });
  const send = (message: object) => child.stdin.write(`${JSON.stringify(message)}\n`);
  const close = () => Promise.all([once(child, "exit"), child.stdin.end()]);
  return { messages, send, close };
}

async function codexByHand(agent: OfflineAgent) {
  const { messages, send, close } = connect(agent, ["app-server"]);
  const request = async (method: string, params: object) => {
    send({ id: 1, method, params });
    return (await once(messages, "reply"))[0].result;
  };
  await request("initialize", { clientInfo: { name: "bench", version: "1" } });
  send({ method: "initialized" });
  const { thread } = await request("thread/start", { cwd: agent.cwd });
  const drive: Drive = (onText) => {
    messages.once("item/agentMessage/delta", ({ params }) => onText(params.delta));
    send({ id: 1, method: "turn/start", params: { threadId: thread.id, input: [{ type: "text", text: "Hi." }] } });
    return once(messages, "turn/completed");
  };
  return { drive, close };
}

async function claudeByHand(agent: OfflineAgent) {
  const flags = "-p --input-format stream-json --output-format stream-json --verbose --include-partial-messages";
  const { messages, send, close } = connect(agent, [...flags.split(" "), "--model", agent.model]);
  const drive: Drive = (onText) => {
    messages.once("content_block_delta", ({ event }) => onText(event.delta.text));
    send({ type: "user", message: { role: "user", content: "Hi." } });
    return once(messages, "result");
  };
  return { drive, close };
}

async function firstDeltaMs(drive: Drive): Promise<number> {
  // Both agents tidy up after a turn, which would be charged to the other side's next one.
  await new Promise((resolve) => setTimeout(resolve, 50));
  const start = performance.now();
  let first: { ms: number; text: string } | undefined;
  await drive((text) => {
    first ??= { ms: performance.now() - start, text };
  });
  assert.equal(first?.text, answer);
  return first.ms;
}

const history = Array.from({ length: 50 }, (_, index): Message[] => [
  { role: "user", parts: [{ type: "text", text: `Look up order ${index}.` }] },
  { role: "assistant", text: "", calls: [{ id: `call${index}`, name: "lookup", input: { index } }] },
  { role: "tool", callId: `call${index}`, name: "lookup", text: `Order ${index} has shipped.`, isError: false },
  { role: "assistant", text: "It has shipped.", calls: [] },
]).flat();

async function seedingMs(provider: AgentProvider, { cwd, model }: OfflineAgent): Promise<number> {
  const host = { emit() {} } as unknown as AgentHost;
  const session = await provider.open(
    { cwd, model, history: [], tools: [], signal: new AbortController().signal },
    host,
  );
  const start = performance.now();
  await session.append?.(history);
  const ms = performance.now() - start;
  await session.prompt({ input: [{ type: "text", text: "Hi." }], model, settings: {} });
  await session.close();
  return ms;
}

const median = (values: number[]) => values.slice(warmUp).sort((a, b) => a - b)[Math.floor(turns / 2)] as number;
const verdict = (met: boolean) => (met ? "met" : "MISSED");

for (const [name, create, byHand] of [
  ["codex", codex, codexByHand],
  ["claude-code", claudeCode, claudeByHand],
] as const) {
  const server = await scriptedServer(() => answer);
  const agent = await realAgent(name, server);
  const provider = create(agent.options);
  const app = new Orchestrator({ providers: [provider] });
  const chat = app.conversation({ cwd: agent.cwd, model: `${name}/${agent.model}` });
  const ours: Drive = async (onText) => {
    for await (const event of chat.send("Hi.")) if (event.type === "content.delta") onText(event.text);
  };
  const direct = await byHand(agent);
  const samples = { direct: [] as number[], ours: [] as number[] };
  for (let turn = 0; turn < warmUp + turns; turn++) {
    samples.direct.push(await firstDeltaMs(direct.drive));
    samples.ours.push(await firstDeltaMs(ours));
  }
  await direct.close();
  const added = median(samples.ours) - median(samples.direct);
  console.log(
    `${name}: first delta ${median(samples.ours).toFixed(1)} ms, by hand ${median(samples.direct).toFixed(1)} ms,`,
    `added ${added.toFixed(1)} ms (median of ${turns}; target 10 ms: ${verdict(added <= 10)})`,
  );

  const seeding = await seedingMs(provider, agent);
  assert.equal(server.requests.at(-1)?.messages.filter(({ role }) => role === "tool").length, 50);
  console.log(
    `${name}: seeded ${history.length} messages in ${seeding.toFixed(0)} ms (target 2000 ms: ${verdict(seeding <= 2000)})`,
  );
  await app.close();
  await server.close();
  await agent.close();
}
