// Turns tickets into branches, side by side. Kill it at any time: run again, it goes on where it was.
// Run it in a repository: node ticket-bot.ts tickets.json "npm test", with tickets as [{ "id", "text" }].
// Approvals are posted to WEBHOOK_URL, signed with WEBHOOK_SECRET. To answer one, post
// { requestId, decision } to /api/chat/permission on PORT, with TOKEN as the bearer token.
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { serve } from "@hono/node-server";
import { Orchestrator } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { webhooks } from "@turnwise/core/webhooks";
import { checkpoints } from "@turnwise/files";
import { sandbox } from "@turnwise/process/sandbox";
import { claudeCode } from "@turnwise/providers/claude-code";
import { codex } from "@turnwise/providers/codex";
import { createGateway } from "@turnwise/server";
import { readOnlyCommands } from "@turnwise/tools";
import { z } from "zod";

const [file = "tickets.json", command = "npm test"] = process.argv.slice(2);
const { WEBHOOK_URL = "", WEBHOOK_SECRET = "", TOKEN = "", PORT = "8082" } = process.env;
const tickets = z.array(z.object({ id: z.string(), text: z.string() })).parse(JSON.parse(await readFile(file, "utf8")));
const data = join(homedir(), ".ticket-bot", basename(process.cwd()));
const app = new Orchestrator({
  providers: [claudeCode(), codex()],
  store: sqliteStore(join(data, "bot.db")),
  files: checkpoints({ dir: join(data, "files") }),
  sandbox: sandbox(),
  policy: [
    ...readOnlyCommands,
    { effect: "write", match: "**", decision: "allow" },
    { effect: "command", match: command, decision: "allow" },
  ],
  approve: "inbox",
  plugins: [webhooks({ url: WEBHOOK_URL, secret: WEBHOOK_SECRET })],
});
const server = serve({ fetch: createGateway(app, { token: TOKEN }).fetch, hostname: "127.0.0.1", port: Number(PORT) });

/** With the same ids and keys, a second run joins the turns that the first began. */
async function resolve({ id, text }: (typeof tickets)[number]): Promise<string> {
  const chat = app.conversation({ id, isolate: true, budget: { costUsd: 5 } });
  const work = await chat.send(text, { key: "work", model: "claude-code", check: { command, rounds: 3 } }).result;
  if (work.check?.exitCode !== 0) return work.error?.message ?? "the check did not pass";
  const output = z.object({ approved: z.boolean(), reason: z.string() });
  const review = await chat.send("Review the change.", { key: "review", model: "codex", readOnly: true, output })
    .result;
  if (!review.output?.approved) return review.error?.message ?? `not approved: ${review.output?.reason}`;
  const { merged, conflicts } = await chat.merge({ branch: `ticket/${id}`, message: text });
  return merged ? `branch ticket/${id}` : `conflicts in ${conflicts.join(", ")}`;
}

try {
  await app.recover({ continue: true });
  const outcomes = await Promise.all(tickets.map((ticket) => resolve(ticket).catch((error) => error.message)));
  for (const [index, { id }] of tickets.entries()) {
    const { usage } = await app.conversation({ id }).state();
    console.log(`${id}: ${outcomes[index]} ($${usage.costUsd?.toFixed(2) ?? "0.00"})`);
  }
} finally {
  server.close();
  await app.close();
}
