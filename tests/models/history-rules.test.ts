import { Orchestrator } from "@turnwise/core";
import { type Reply, scriptedServer } from "@turnwise/testing";
import { defineTool, toolResult } from "@turnwise/tools";
import * as fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { adapters } from "./support.ts";

const names = ["chat", "mistral", "deepseek", "openai", "anthropic", "google", "ollama"] as const;
const references = names.map((name) => `${name}/${adapters[name].model}`);
const image = { type: "image" as const, mediaType: "image/png", data: btoa("png") };

const act = defineTool({
  name: "act",
  description: "Gives the outcome that it is asked for",
  input: { type: "object", properties: { outcome: { type: "string" } }, additionalProperties: false },
  execute({ outcome }) {
    if (outcome === "error") throw new Error("");
    if (!outcome?.endsWith("image")) return outcome;
    return toolResult({ output: "", attachments: [image], isError: outcome !== "image" });
  },
});

const text = fc.constantFrom("", " \n", "Words.", "Half \ud83d");
const call = fc.oneof(
  {
    weight: 4,
    arbitrary: fc
      .constantFrom("", "Fine.", "\ud83d", "error", "image", "error with image")
      .map((outcome) => ({ name: "act", input: { outcome } })),
  },
  fc.constant({ name: "no such.tool", input: {} }),
);
const calling = fc.record({ text, reasoning: text, calls: fc.array(call, { minLength: 1, maxLength: 2 }) });
const ending = fc.oneof<fc.Arbitrary<Reply>[]>(
  fc.record({ text, reasoning: text }),
  calling.map((reply) => ({ ...reply, finish: "length" as const })),
  calling.map((reply) => ({ ...reply, fault: "no-finish" as const })),
);
const turn = fc.record({ model: fc.constantFrom(...references), steps: fc.array(calling, { maxLength: 2 }), ending });

/** A handoff or a team's worker may have the same tools, none or others, or be forbidden to call them. */
const other = defineTool({ name: "other", description: "Does nothing", execute: () => "" });
const offers = [{}, { tools: [] }, { tools: [other] }, { settings: { toolChoice: "none" as const } }];

/** The export that a process would have left, had it died after this many events. */
function cutAt(exported: string, count: number): string {
  const lines = exported.split("\n").slice(0, count + 1);
  return [...lines, JSON.stringify({ end: true, lines: lines.length + 1 })].join("\n");
}

test("any log, cut at any event, gives a request that obeys each vendor's rules", async () => {
  const server = await scriptedServer();
  const providers = names.map((id) => adapters[id].create(server.url, { id, prices: false, contextTokens: 100_000 }));
  const app = new Orchestrator({ providers, tools: [act], maxRetries: 0 });
  onTestFinished(async () => {
    await app.close();
    await server.close();
  });

  const property = fc.asyncProperty(fc.array(turn, { minLength: 1, maxLength: 3 }), fc.nat(), async (turns, offset) => {
    const chat = app.conversation();
    for (const { model, steps, ending } of turns) {
      server.script([...steps, ending]);
      await chat.send("Go.", { model }).result;
      expect(server.rejections).toEqual([]);
    }
    const exported = await chat.export();
    const { length } = await chat.events();
    // Every cut is tried, each with one vendor in turn and with the one that wrote the last turn.
    for (let count = 1; count <= length; count++) {
      for (const model of new Set([references[(count + offset) % references.length], turns.at(-1)?.model])) {
        server.script(["Fine."]);
        const copy = await app.conversations.import(cutAt(exported, count));
        const { text, error } = await copy.send("And now?", { model, ...offers[count % offers.length] }).result;
        expect({ model, count, text, error }).toEqual({ model, count, text: "Fine.", error: undefined });
      }
    }
  });
  const { TURNWISE_RUNS = 3 } = process.env;
  await fc.assert(property, { seed: 1, numRuns: Number(TURNWISE_RUNS), endOnFailure: true });
}, 600_000);
