// The same application in every process. Only `store` and `scheduler` differ from one that runs on a single machine.
import { postgresStore } from "@turnwise/cluster";
import { temporalScheduler } from "@turnwise/cluster/temporal";
import { Orchestrator } from "@turnwise/core";
import { openaiCompatible } from "@turnwise/providers/openai";
import { defineTool } from "@turnwise/tools";
import { z } from "zod";

export function setting(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`Set ${name}.`);
  return value;
}

const refund = defineTool({
  name: "refund",
  description: "Refund an order",
  input: z.object({ amount: z.number().max(100) }),
  needsApproval: true,
  execute: async ({ amount }) => `Refunded ${amount}`,
});

export const temporal = { address: setting("TEMPORAL_ADDRESS") };
export const store = postgresStore(setting("DATABASE_URL"));
export const app = new Orchestrator({
  providers: [openaiCompatible({ id: "local", baseURL: setting("MODEL_URL") })],
  tools: [refund],
  approve: "inbox",
  store,
  scheduler: temporalScheduler(temporal),
});
