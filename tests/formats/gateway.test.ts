import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { governance } from "@turnwise/core/governance";
import { sqliteStore } from "@turnwise/core/sqlite";
import { createClient } from "@turnwise/react/client";
import { fakeModel } from "@turnwise/testing";
import { describe, expect, test } from "vitest";
import { answers, eventually, following, start, temporaryFolder, token } from "../gateway/setup.ts";
import { linesIn } from "./read.ts";

function open(plugins = []) {
  const path = join(temporaryFolder(), "gateway.db");
  copyFileSync(join(import.meta.dirname, "0.1.0", "gateway.db"), path);
  const providers = [fakeModel(["From other"], { id: "other" })];
  return start(["New"], { app: { store: sqliteStore(path), providers, plugins } });
}

function cached() {
  const entries = new Map(linesIn("0.1.0/browser-cache.jsonl"));
  return {
    get: async (key) => entries.get(key),
    set: async (key, value) => void entries.set(key, value),
    delete: async (key) => void entries.delete(key),
  };
}

describe("what the gateway of release 0.1.0 stored", () => {
  test("an OpenAI client's chat goes on in its conversation", async () => {
    const { app, call } = await open();
    const messages = [
      { role: "user", content: "Hi" },
      { role: "assistant", content: "Re: Hi" },
      { role: "user", content: "More" },
    ];
    const { id } = (await app.conversations.list()).items.find(({ title }) => title === "Hi");
    const response = await call("/v1/chat/completions", { body: { model: "fake", messages } });
    expect(response.headers.get("x-turnwise-conversation")).toBe(id);
    expect(answers(await app.conversation({ id }).state())).toEqual(["Re: Hi", "New"]);
  });

  test("an edited AI SDK chat goes on in its fork, and is deleted with it", async () => {
    const { app, call, client } = await open();
    const { id } = (await app.conversations.list()).items.find(({ title }) => title === "Coffee?");
    const message = (id, role, text) => ({ id, role, parts: [{ type: "text", text }] });
    const messages = [
      message("u1", "user", "Coffee?"),
      message("a1", "assistant", "Re: Coffee?"),
      message("u2", "user", "Yes"),
    ];
    await (await call("/api/ai-sdk/chat", { body: { id: "edited", trigger: "submit-message", messages } })).text();
    expect(answers(await app.conversation({ id }).state())).toEqual(["Re: Coffee?", "New"]);
    await client.conversations.delete("edited");
    expect((await app.conversations.list()).items.map(({ title }) => title).sort()).toEqual(["Hello", "Hi"]);
  });

  test("a conversation keeps its settings", async () => {
    const { client } = await open();
    expect((await client.conversations.get("cached")).config).toEqual({ model: "other" });
  });

  test("what a deleted conversation spent still counts against its user", async () => {
    const { app } = await open([governance({ limits: [{ per: "user", windowMs: Date.now(), tokens: 9 }] })]);
    await expect(app.conversation({ owner: "ada" }).send("Hi").text()).rejects.toMatchObject({ code: "blocked" });
    expect(await app.conversation({ owner: "eve" }).send("Hi").text()).toBe("New");
  });
});

describe("what the client of release 0.1.0 cached", () => {
  test("is shown offline", async () => {
    const client = createClient({ cache: cached(), fetch: () => Promise.reject(new TypeError("Failed to fetch")) });
    const view = following(client, "cached");
    await eventually(() => expect(answers(view().state)).toEqual(["Re: Hello"]));
    expect((await client.conversations.list()).items).toHaveLength(4);
  });

  test("catches up with the gateway", async () => {
    const { app, url, client, ended } = await open();
    await client.send("cached", "Again");
    await ended("cached", 2);
    const view = following(createClient({ url, token, cache: cached() }), "cached");
    const state = await app.conversation({ id: "cached" }).state();
    await eventually(() => expect(view().state).toEqual(state));
    expect(answers(state)).toEqual(["Re: Hello", "From other"]);
  });
});
