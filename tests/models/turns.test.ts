import { Orchestrator, type OrchestratorOptions } from "@turnwise/core";
import { defineTool } from "@turnwise/tools";
import type { ModelProvider } from "@turnwise/transcript/provider";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { delta, rawServer, scripted, wires } from "./support.ts";

function setUp(provider: ModelProvider, model: string, options: Partial<OrchestratorOptions> = {}) {
  const cities: string[] = [];
  const weather = defineTool({
    name: "get_weather",
    description: "The weather in a city",
    input: z.object({ city: z.string() }),
    execute({ city }) {
      cities.push(city);
      return "Mild";
    },
  });
  const app = new Orchestrator({ providers: [provider], tools: [weather], maxRetries: 0, ...options });
  onTestFinished(() => app.close());
  return { cities, chat: app.conversation({ model: `${provider.id}/${model}` }) };
}

const call = { name: "get_weather", input: { city: "Oslo" } };

describe.each(Object.keys(wires) as (keyof typeof wires)[])("%s", (name) => {
  const { model } = wires[name];

  test("gives typed output", async () => {
    const { provider } = await scripted(name, ['{"degrees":12}']);
    const result = await setUp(provider, model).chat.send("How warm?", { output: z.object({ degrees: z.number() }) })
      .result;
    expect(result).toMatchObject({ status: "completed", output: { degrees: 12 } });
  });

  test("runs no call from an answer that hit its limit", async () => {
    const { provider } = await scripted(name, [{ calls: [call], finish: "length" }, "Sorry."]);
    const { chat, cities } = setUp(provider, model);
    await chat.send("Weather?").result;
    expect(cities).toEqual([]);
  });
});

test.each([
  ["openai", /"encrypted_content"/],
  ["anthropic", /"signature"/],
  ["google", /"thoughtSignature":"(?!skip_)/],
] as const)("%s gets its signatures back from the log", async (name, signed) => {
  const { provider, body } = await scripted(name, [{ reasoning: "Hm.", calls: [call] }, "Mild."]);
  expect(await setUp(provider, wires[name].model).chat.send("Weather?").text()).toBe("Mild.");
  expect(JSON.stringify(body())).toMatch(signed);
});

test("a socket that drops inside a call fails the turn, and nothing runs", async () => {
  const half = delta({ tool_calls: [{ index: 0, id: "a", function: { name: call.name, arguments: '{"city":"San' } }] });
  const { url } = await rawServer((response) => response.write(half, () => response.destroy()));
  const { chat, cities } = setUp(wires.chat.create(url), "m1");
  expect(await chat.send("Weather?").result).toMatchObject({ status: "failed", error: { code: "stream-cut" } });
  expect(cities).toEqual([]);
});

test.each([
  ["allow", ["Oslo"]],
  ["deny", []],
] as const)("a call written as text passes the gate: %s", async (decision, ran) => {
  const pasted = `<tool_call>${JSON.stringify({ name: call.name, arguments: call.input })}</tool_call>`;
  const { provider } = await scripted("ollama", [pasted, "Done."]);
  const { chat, cities } = setUp(provider, "m1", { policy: [{ tool: call.name, decision }] });
  const { text, activities } = await chat.send("Weather?").result;
  expect({ text, cities, activities }).toMatchObject({
    text: "Done.",
    cities: ran,
    activities: [{ verdict: { decision } }],
  });
});
