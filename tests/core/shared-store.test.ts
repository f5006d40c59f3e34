import { AsyncLocalStorage } from "node:async_hooks";
import { memoryStore } from "@turnwise/core";
import { governance } from "@turnwise/core/governance";
import { fakeModel } from "@turnwise/testing";
import { expect, test } from "vitest";
import { open } from "./support.ts";

test("conversations that commit together are each stored and announced in their own sender's async context", async () => {
  const request = new AsyncLocalStorage();
  const seen = new Set();
  const note = (by, conversationId) => void seen.add(`${by} ${conversationId} ${request.getStore()}`);
  const inner = memoryStore();
  const store = {
    ...inner,
    append(lease, batch) {
      note("store", lease.conversation.id);
      return inner.append(lease, batch);
    },
  };
  const plugins = [{ name: "logger", event: (event) => note("plugin", event.conversationId) }];
  const model = fakeModel(() => ({ text: "One two three", hold: true }));
  const app = open({ providers: [model], store, plugins });
  app.on("event", (event) => note("listener", event.conversationId));
  const untilText = async (id) => {
    for await (const event of app.conversation({ id }).send("Hi")) if (event.type === "content.delta") return;
  };
  await Promise.all(["ada", "bob"].map((id) => request.run(id, untilText, id)));
  expect([...seen].sort()).toEqual(["listener", "plugin", "store"].flatMap((by) => [`${by} ada ada`, `${by} bob bob`]));
});

test("a limit holds after an older orchestrator with the same plugin has closed", async () => {
  const plugins = [governance({ limits: [{ per: "user", requests: 3, windowMs: 60_000 }] })];
  const options = { providers: [fakeModel(() => "Hi")], store: memoryStore(), plugins };
  const [older, app] = [open(options), open(options)];
  await older.conversation().send("Zero").result;
  await app.conversation().send("One").result;
  await older.close();
  await app.conversation().send("Two").result;
  expect((await app.conversation().send("Three").result).error).toMatchObject({ code: "blocked" });
});
