// An approval that outlives its process. The model is scripted, so this runs offline.
//   node examples/approval.ts          asks for a refund, and exits while the approval waits
//   node examples/approval.ts allow    answers it (or: deny), and the turn goes on
import { Orchestrator } from "@turnwise/core";
import { sqliteStore } from "@turnwise/core/sqlite";
import { fakeModel } from "@turnwise/testing";
import { defineTool } from "@turnwise/tools";
import { z } from "zod";

const refund = defineTool({
  name: "refund",
  description: "Refund an order",
  input: z.object({ amount: z.number().max(100) }),
  needsApproval: true,
  execute: ({ amount }) => `Refunded ${amount}.`,
});
const model = fakeModel(({ results }) => results[0]?.text ?? { calls: [{ name: "refund", input: { amount: 40 } }] });
const app = new Orchestrator({
  providers: [model],
  tools: [refund],
  store: sqliteStore("refunds.db"),
  approve: "inbox",
});

const [request] = await app.requests.list();
if (request) {
  await app.requests.answer(request.id, { decision: process.argv[2] === "allow" ? "allow" : "deny", actor: "manager" });
  console.log(await app.conversation({ id: request.conversationId }).turn(request.turnId).text());
} else {
  const chat = app.conversation();
  await chat.send("Refund order 42").queued;
  // Leaving `watch` only detaches, where leaving the turn's own loop would cancel it.
  for await (const event of chat.watch()) if (event.type === "request.opened") break;
  console.log("A refund of 40 is waiting. Run this again with allow or deny.");
}
await app.close();
