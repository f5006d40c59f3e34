// Writes a gateway's store, and the cache of a browser that followed it. Run it in a checkout of the release that is
// to write them:
//   node --conditions=@turnwise/source tests/formats/write-gateway-fixture.ts tests/formats/0.1.0
import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { Orchestrator } from "@turnwise/core";
import { governance } from "@turnwise/core/governance";
import { sqliteStore } from "@turnwise/core/sqlite";
import { createClient } from "@turnwise/react/client";
import { createGateway } from "@turnwise/server";
import { fakeModel } from "@turnwise/testing";

const target = resolve(process.argv[2]);
// Conversations store their folder.
process.chdir("/");
const answer = ({ prompt }) => ({ text: `Re: ${prompt}`, usage: { inputTokens: 7, outputTokens: 2 } });
const app = new Orchestrator({
  providers: [fakeModel(answer), fakeModel(answer, { id: "other" })],
  store: sqliteStore(join(target, "gateway.db")),
  plugins: [governance({ limits: [{ per: "user", windowMs: 3_600_000, tokens: 1000 }] })],
});
const token = "test-token";
const gateway = createGateway(app, { token, model: "fake" });
const fetch = async (url, init) => gateway.fetch(new Request(url, init));
const url = "http://127.0.0.1";

async function post(path, body) {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const response = await fetch(url + path, { method: "POST", headers, body: JSON.stringify(body) });
  const text = await response.text();
  if (!response.ok) throw new Error(text);
}

// An OpenAI client's chat, which the gateway recognizes by its text.
await post("/v1/chat/completions", { model: "fake", messages: [{ role: "user", content: "Hi" }] });

// An AI SDK chat whose message was edited, so that it goes on in a fork.
for (const text of ["Tea?", "Coffee?"]) {
  const messages = [{ id: "u1", role: "user", parts: [{ type: "text", text }] }];
  const edit = text === "Coffee?" && { messageId: "u1" };
  await post("/api/ai-sdk/chat", { id: "edited", trigger: "submit-message", messages, ...edit });
}

// A deleted conversation, of which only the spending is kept.
const deleted = app.conversation({ owner: "ada" });
await deleted.send("Forget this").result;
await deleted.delete();

// A conversation with settings, which a browser has cached.
const entries = new Map();
const cache = {
  get: async (key) => entries.get(key),
  set: async (key, value) => void entries.set(key, value),
  delete: async (key) => void entries.delete(key),
};
const client = createClient({ url, token, fetch, cache });
await client.configure("cached", { model: "other" });
const { turnId } = await client.send("cached", "Hello");
await app.conversation({ id: "cached" }).turn(turnId).result;
const live = client.follow("cached");
const loaded = Promise.withResolvers();
const unsubscribe = live.subscribe(() => live.getSnapshot().connection === "live" && loaded.resolve());
await loaded.promise;
unsubscribe();
await client.conversations.list();
writeFileSync(join(target, "browser-cache.jsonl"), [...entries].map((entry) => `${JSON.stringify(entry)}\n`).join(""));
await app.close();
