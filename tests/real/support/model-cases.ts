import { Orchestrator } from "@turnwise/core";
import type { ModelProvider } from "@turnwise/transcript/provider";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";

export function appOn(provider: ModelProvider, options: Partial<ConstructorParameters<typeof Orchestrator>[0]> = {}) {
  const app = new Orchestrator({ providers: [provider], ...options });
  onTestFinished(() => app.close());
  return app;
}

export const question = "What is the capital of France?";
export const brief = { settings: { maxOutputTokens: 12, temperature: 0 } };

/** What even a tiny model must do on any real server. */
export function realModelCases(target: () => { provider: ModelProvider; model: string }): void {
  const start = () => {
    const { provider, model } = target();
    return appOn(provider).conversation({ model });
  };

  test("streams text, and counts its tokens", async () => {
    const turn = start().send(question, brief);
    let streamed = "";
    for await (const event of turn) if (event.type === "content.delta") streamed += event.text;
    const result = await turn.result;
    expect(result).toMatchObject({ status: "completed", text: streamed });
    expect(streamed).toContain("Paris");
    expect(result.usage.inputTokens).toBeGreaterThan(5);
    expect(result.usage.outputTokens).toBeLessThanOrEqual(12);
    expect(result.usage).not.toHaveProperty("costUsd");
  });

  test("cancels in the middle of an answer, and goes on", async () => {
    const chat = start();
    const turn = chat.send("Write a very long story about a lighthouse.", { settings: { temperature: 0 } });
    for await (const event of turn) if (event.type === "content.delta") break;
    expect((await turn.result).status).toBe("cancelled");
    expect(await chat.send(question, brief).result).toMatchObject({
      status: "completed",
      text: expect.stringMatching(/\S/),
    });
  });

  test("keeps to an output schema", async () => {
    const output = z.object({ city: z.enum(["Paris", "Lima"]) });
    const result = await start().send(question, { output, settings: { maxOutputTokens: 40, temperature: 0 } }).result;
    expect(result).toMatchObject({ status: "completed", output: { city: expect.stringMatching(/Paris|Lima/) } });
  });
}
