// Writes the fixtures of a new format version, which are then never changed:
//   node --conditions=@turnwise/source tests/formats/write-fixture.ts tests/formats/v2
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { Orchestrator } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { team } from "@turnwise/core/team";
import { fakeAgent, fakeModel } from "@turnwise/testing";
import { defineTool, toolResult } from "@turnwise/tools";

const target = process.argv[2];
mkdirSync(target);
const scratch = mkdtempSync(join(tmpdir(), "turnwise-fixture-"));
const call = (name) => ({ calls: [{ name, input: {} }] });
const plan = JSON.stringify({ tasks: [{ id: "a", role: "writer", task: "Write it" }] });

const model = fakeModel([
  { reasoning: "Hm.", ...call("save") },
  "Saved: naïve 語 \u0000 😀.",
  "Took over.",
  { fault: { status: 401 } },
  plan,
  "Written.",
  "The team is done.",
  call("refund"),
  { reasoning: "Still thinking.", text: "Half an answer", ...call("slow") },
]);
const tools = [
  defineTool({
    name: "save",
    description: "",
    needsApproval: true,
    execute: () => toolResult({ output: { code: 7391 }, artifacts: [{ path: "a.txt" }] }),
  }),
  defineTool({ name: "refund", description: "", needsApproval: true, execute: () => "Refunded" }),
  defineTool({ name: "slow", description: "", execute: (_, { progress }) => new Promise(() => progress("50%")) }),
];
const app = new Orchestrator({
  providers: [
    model,
    fakeAgent([{ text: "Cut o", fault: "cut" }, "From the agent."]),
    fakeModel(() => "Short.", { id: "small", contextTokens: 100 }),
    team({
      id: "crew",
      planner: "fake",
      strategy: "plan",
      roles: { writer: { model: "fake", description: "Writes" } },
    }),
  ],
  tools,
  approve: "inbox",
  store: sqliteStore(join(scratch, "live.db")),
  plugins: [
    {
      name: "context",
      sections(_, { notice }) {
        notice({ code: "example", message: "A notice." });
        return [{ name: "rules", placement: "instructions", text: "Be brief." }];
      },
    },
  ],
});
async function until(chat, matches) {
  for await (const event of chat.watch()) if (matches(event)) return event;
}

const chat = app.conversation({ id: "history", cwd: "/project", owner: "owner-1", metadata: { team: "support" } });
const first = chat.send([
  { type: "text", text: "Save this" },
  { type: "image", mediaType: "image/png", data: Buffer.alloc(15_000, 1).toString("base64") },
]);
const { request } = await until(chat, ({ type }) => type === "request.opened");
await first.steer("And be quick");
await app.requests.answer(request.id, { decision: "allow", remember: true });
await first.result;
await chat.send("Fail over", { model: ["fake-agent", "fake"] }).result;
await chat.send("Use the agent", { model: "fake-agent" }).result;
await chat.send("Fail", { model: "fake" }).result;
await chat.send("Cancel", { signal: AbortSignal.abort() }).result;
await chat.send("Use the team", { model: "crew" }).result;
await chat.send("Compact", { model: "small" }).result;

const waiting = app.conversation({ id: "waiting", cwd: "/project" });
waiting.send("Refund it", { context: { role: "support" } });
await until(waiting, ({ type }) => type === "request.opened");
chat.send("Crash in this turn", { model: "fake" });
await until(chat, ({ type, field }) => type === "activity.delta" && field === "output");

// A copy taken now is what a crash would leave: one turn in the middle of a call, and one at an approval.
writeFileSync(join(target, "history.jsonl"), await chat.export());
const database = new DatabaseSync(join(scratch, "live.db"));
database.prepare("VACUUM INTO ?").run(join(target, "store.db"));
database.close();
await app.close();
rmSync(scratch, { recursive: true });
