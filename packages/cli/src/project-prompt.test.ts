import { Orchestrator } from "@turnwise/core";
import { fakeAgent, fakeModel } from "@turnwise/testing";
import { expect, onTestFinished, test } from "vitest";
import { projectPrompt } from "./project-prompt.ts";

test("an agent that takes over from a model is not told what it finds by itself", async () => {
  const providers = [fakeModel(["A"]), fakeAgent(["B"], { id: "agent" })];
  const app = new Orchestrator({ providers, plugins: [projectPrompt(providers)] });
  onTestFinished(() => app.close());
  const chat = app.conversation();
  for (const { id } of providers) await chat.send("Hi", { model: id }).text();
  const told = providers.map(({ requests }) => requests[0]?.instructions?.includes("The working folder") ?? false);
  expect(told).toEqual([true, false]);
});
