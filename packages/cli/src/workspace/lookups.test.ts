import { memoryStore, Orchestrator } from "@turnwise/core";
import { fakeAgent } from "@turnwise/testing";
import { expect, onTestFinished, test } from "vitest";
import { choose } from "./choices.ts";
import { lookups } from "./lookups.ts";

test("an interrupted turn is listed until the user leaves it", async () => {
  const [store, agent, logs] = [memoryStore(), fakeAgent([{ hold: true }]), lookups()];
  const first = new Orchestrator({ store, providers: [agent] });
  const turn = first.conversation({ id: "c" }).send("Bake");
  await expect.poll(() => agent.requests.length).toBe(1);
  await first.close();
  const app = new Orchestrator({ store, providers: [agent], plugins: [logs] });
  onTestFinished(() => app.close());
  await app.recover();
  await expect.poll(logs.interrupted).toMatchObject([{ id: "c", turnId: turn.id }]);
  await choose(app, "c", { leftTurnId: turn.id });
  expect(await logs.interrupted()).toEqual([]);
});
