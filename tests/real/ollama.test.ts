import { discover } from "@turnwise/providers/discover";
import { ollama } from "@turnwise/providers/ollama";
import { openaiCompatible } from "@turnwise/providers/openai";
import { defineTool } from "@turnwise/tools";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { appOn, brief, question, realModelCases } from "./support/model-cases.ts";
import { startOllama } from "./support/ollama.ts";

let server: Awaited<ReturnType<typeof startOllama>>;
beforeAll(async () => {
  server = await startOllama();
});
afterAll(() => server.close());

const native = (contextTokens?: number) => ollama({ baseURL: server.url, contextTokens });
const compatible = () => openaiCompatible({ id: "ollama", baseURL: server.baseURL });
const similarity = (first: number[] = [], second: number[] = []) =>
  first.reduce((sum, value, index) => sum + value * (second[index] ?? 0), 0);

describe.each([
  ["the native API", native],
  ["/v1", compatible],
])("through %s", (_, create) => {
  realModelCases(() => ({ provider: create(), model: `ollama/${server.model}` }));

  test("embeds texts so that those of like meaning are close", async () => {
    const texts = ["A kitten sleeps on the sofa.", "The cat is napping.", "Interest rates rose again."];
    const { vectors, usage } = await appOn(create()).models.embed(`ollama/${server.embedder}`, texts);
    expect(vectors.map(({ length }) => length)).toEqual([384, 384, 384]);
    expect(similarity(vectors[0], vectors[1])).toBeGreaterThan(similarity(vectors[0], vectors[2]) + 0.2);
    expect(usage?.inputTokens).toBeGreaterThan(10);
  });

  test("reports a model that it does not have", async () => {
    const { error } = await appOn(create()).conversation().send(question, { model: "ollama/absent" }).result;
    expect(error?.code).toBe("unknown-model");
  });
});

test("is discovered, and says that its model cannot use tools", async () => {
  const env = { OLLAMA_HOST: new URL(server.url).host };
  const { providers } = await discover({ env, lmstudioURL: false, agents: false, timeoutMs: 60_000 });
  expect(providers.map(({ id }) => id)).toEqual(["ollama"]);
  const clock = defineTool({ name: "clock", description: "The time", execute: () => "Noon" });
  const chat = appOn(providers[0] as never, { tools: [clock] }).conversation();
  expect((await chat.send(question, brief).result).text).toContain("Paris");
  expect(await chat.events()).toContainEqual(expect.objectContaining({ type: "notice", code: "tools-unsupported" }));
});

test("embeds the end of a text that is longer than the model's window", async () => {
  const start = "Interest rates rose again. ".repeat(120);
  const texts = [start + "The cat is napping. ".repeat(120), start + start, "A kitten sleeps on the sofa."];
  const { vectors } = await appOn(native()).models.embed(`ollama/${server.embedder}`, texts);
  expect(similarity(vectors[0], vectors[2])).toBeGreaterThan(similarity(vectors[1], vectors[2]) + 0.1);
});

test("gets the window that we ask for, and refuses a prompt that does not fit", async () => {
  expect(await native().contextTokens?.(server.model)).toBe(8_192);
  const chat = appOn(native(512)).conversation({ model: `ollama/${server.model}` });
  const { error } = await chat.send("word ".repeat(1_000), brief).result;
  expect(error?.code).toBe("context-overflow");
  const { models } = await (await fetch(`${server.url}/api/ps`)).json();
  expect(models).toContainEqual(expect.objectContaining({ name: `${server.model}:latest`, context_length: 512 }));
});
