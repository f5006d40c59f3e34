// What it costs to hand 200 messages to each agent: its first turn with that history, less a first turn with none.
// It needs the pinned agents (`npm run test:real` installs them). Name agents as arguments to run only those.
import assert from "node:assert/strict";
import { type ChatMessage, Orchestrator } from "@turnwise/core";
import { scriptedServer } from "@turnwise/testing";
import { timesIn } from "../tests/continuity/support/count.ts";
import { type Agent, agentNames, agentOn } from "../tests/continuity/support/providers.ts";

const TARGET_MS = 2000;
const facts = Array.from({ length: 50 }, (_, index) => `fact-${index}-kiwi`);
const history = facts.flatMap((fact, index): ChatMessage[] => [
  { role: "user", parts: [{ type: "text", text: `What is in file ${index}?` }] },
  { role: "assistant", text: "", calls: [{ id: `call${index}`, name: "lookup", input: { index } }] },
  { role: "tool", callId: `call${index}`, name: "lookup", text: `${fact} ${"and so on ".repeat(80)}`, isError: false },
  { role: "assistant", text: "It holds a fact. ".repeat(10), calls: [] },
]);
const server = await scriptedServer();

/** From `send` until the model is asked, with a new process each time. */
async function firstRequestMs(agent: Agent, messages: ChatMessage[]): Promise<number> {
  const app = new Orchestrator({ providers: [agent.create()] });
  try {
    const { cwd, reference: model } = agent;
    const chat =
      messages.length > 0 ? await app.conversations.import({ messages }, { cwd }) : app.conversation({ cwd });
    let askedAt = Number.NaN;
    server.script(() => {
      askedAt = performance.now();
      return "Noted.";
    });
    const start = performance.now();
    assert.equal(await chat.send("Go on.", { model }).text(), "Noted.");
    return askedAt - start;
  } finally {
    await app.close();
  }
}

const chosen = process.argv.slice(2);
for (const name of agentNames.filter((name) => chosen.length === 0 || chosen.includes(name))) {
  const agent = await agentOn(name, server);
  // An agent's first start in a new home folder also sets that up.
  await firstRequestMs(agent, []);
  const startUp = await firstRequestMs(agent, []);
  const seeded = await firstRequestMs(agent, history);
  for (const fact of facts) assert.equal(timesIn(server.requests[0]?.raw.body, fact), 1, fact);
  await agent.close();

  const verdict = seeded - startUp <= TARGET_MS ? "met" : "MISSED";
  console.log(
    `${name}: ${history.length} messages add ${(seeded - startUp).toFixed(0)} ms to a start-up of ${startUp.toFixed(0)} ms ` +
      `(target ${TARGET_MS} ms: ${verdict})`,
  );
}
await server.close();
