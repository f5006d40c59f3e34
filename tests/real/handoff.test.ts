// What reaches the model after a handoff. TURNWISE_MATRIX=full covers every ordered pair of providers.
import { Orchestrator } from "@turnwise/core";
import { scriptedServer } from "@turnwise/testing";
import { defineTool } from "@turnwise/tools";
import { afterAll, describe, expect, test } from "vitest";
import { timesIn } from "../continuity/support/count.ts";
import { agentNames, agentOn } from "../continuity/support/providers.ts";
import { wires } from "../models/support.ts";

const { TURNWISE_MATRIX } = process.env;
const full = TURNWISE_MATRIX === "full";
const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

const server = await scriptedServer();
const names = [...agentNames, "opencode-2"] as const;
const agents = await Promise.all(names.map((name) => agentOn(name, server, name)));
const models = Object.values(wires).map(({ create, model }) => ({ provider: create(server.url), model }));
const references = [
  ...models.map(({ provider, model }) => `${provider.id}/${model}`),
  ...agents.map(({ reference }) => reference),
];

let lookups = 0;
const factOf = (number: number) => `fact-${number}-kiwi`;
const app = new Orchestrator({
  providers: [...models.map(({ provider }) => provider), ...agents.map(({ create }) => create())],
  tools: [defineTool({ name: "lookup", description: "Look a fact up", execute: () => factOf(++lookups) })],
  instructions: "Mind the walrus.",
  approve: () => ({ decision: "allow" }),
});
afterAll(async () => {
  await app.close();
  await Promise.all([server, ...agents].map((part) => part.close()));
});

const newThread = () => ({ chat: app.conversation({ cwd: agents[0].cwd }), earlier: [] });

/** A turn that looks a new fact up, and on an agent another with its own shell. Its first request must hold each earlier turn once. */
async function visit({ chat, earlier }, model: string) {
  const number = lookups + 1;
  const [question, answer] = [`question-${number}-asked`, `answer-${number}-given`];
  const own = agents.some(({ reference }) => reference === model) ? [`own-${number}-plum`] : [];
  const commands = own.map((fact) => ({ calls: [{ shell: `echo ${fact.toUpperCase()} | tr A-Z a-z` }] }));
  server.script([{ reasoning: "I should look.", calls: [{ tool: "lookup" }] }, ...commands, answer]);
  const picture = earlier.length === 0 ? [{ type: "image", mediaType: "image/png", data: pixel }] : [];
  const result = await chat.send([{ type: "text", text: question }, ...picture], { model }).result;
  const known = [...earlier];
  if (lookups >= number) earlier.push({ model, question, answer, facts: [factOf(number), ...own] });

  expect(server.rejections.splice(0)).toEqual([]);
  const { status, reason, error, text } = result;
  expect({ status, reason, error, text, lookups }).toEqual({
    status: "completed",
    reason: "done",
    text: answer,
    lookups: number,
  });
  const [{ raw, messages, images, prompt }] = server.requests;
  const texts = [...known.flatMap((turn) => [turn.question, ...turn.facts, turn.answer]), question, "Mind the walrus."];
  const counts = texts.map((text) => [text, timesIn(raw.body, text)]);
  expect(counts.filter(([, times]) => times !== 1)).toEqual([]);
  expect(prompt).toContain(question);
  expect(images).toBe(1);

  const results = messages.filter(({ role }) => role === "tool");
  const said = messages.filter(({ role }) => role === "user");
  const transcript = JSON.stringify(said).match(/<conversation_history>.*?<\/conversation_history>/g);
  for (const turn of known) {
    const inTranscript = model.startsWith("gemini/") && turn.model !== model;
    for (const fact of turn.facts)
      expect(timesIn(inTranscript ? transcript : results, fact), `${fact} of ${turn.model}`).toBe(1);
  }
}

describe("one conversation goes round, and comes back to each agent", () => {
  // a b a c a d b c b d c d, and back to a, takes each ordered pair once.
  const everyPair = references.flatMap((from, index) => references.slice(index + 1).flatMap((to) => [from, to]));
  const stops = full ? everyPair : [...references, references[0], ...references.slice(1).reverse()];
  const moves = stops.map((from, index) => [from, stops[index + 1] ?? stops[0]]);
  const thread = newThread();

  test("over distinct pairs", async () => {
    expect(new Set(moves.map(String)).size).toBe((full ? references.length - 1 : 2) * references.length);
    await visit(thread, stops[0]);
  });

  test.each(moves)("from %s to %s", async (from, to) => {
    await visit(thread, to);
    const switched = (await thread.chat.events()).findLast(({ type }) => type === "provider.switched");
    expect(switched).toMatchObject({ from, to, summarized: 0, dropped: 0 });
  });

  test("in the same session, for the agents that can be caught up", async () => {
    const bound = (await thread.chat.events()).filter(({ type }) => type === "session.bound");
    const sessions = (name) =>
      new Set(bound.filter(({ provider }) => provider === name).map((event) => event.sessionId));
    const counts = Object.fromEntries(names.map((name) => [name, sessions(name).size]));
    const visits = stops.length / references.length;
    expect(counts).toEqual({
      codex: 1,
      "claude-code": 1,
      pi: 1,
      omp: 1,
      opencode: visits,
      gemini: 1,
      "opencode-2": visits,
    });
  });

  test("and goes on from its export", async () => {
    const chat = await app.conversations.import(await thread.chat.export());
    await visit({ chat, earlier: [...thread.earlier] }, stops[0]);
  });
});

describe.runIf(full).each(references)("a conversation begun on %s", (from) => {
  const thread = newThread();
  test("has a fact", () => visit(thread, from));

  test.each(references.filter((to) => to !== from))("reaches a new session of %s", async (to) => {
    const chat = await thread.chat.fork();
    await visit({ chat, earlier: [...thread.earlier] }, to).finally(() => chat.delete());
  });
});
