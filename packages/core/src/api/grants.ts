import type { Grant } from "@turnwise/transcript";
import type { Store } from "@turnwise/transcript/store";
import { notFound } from "../errors.ts";
import { longId } from "../ids.ts";
import { Grants } from "../log/grants.ts";
import { allPages } from "../pages.ts";
import type { Runtime } from "./runtime.ts";

/**
 * The remembered approvals, including answers and revocations that are still in the inbox. Those move from the inbox to
 * the log, so the inbox is read first, or one could be missed.
 */
export async function listGrants(store: Store, conversationId: string): Promise<Grant[]> {
  const commands = await store.commands(conversationId, { types: ["answer", "record"] });
  const types = ["request.opened", "request.resolved", "grant.revoked"] as const;
  const logged = await allPages((cursor) => store.scan({ types: [...types], conversationId, cursor, limit: 1000 }));
  const grants = new Grants();
  for (const event of logged.sort((a, b) => a.seq - b.seq)) grants.apply(event);
  for (const command of commands) {
    if (command.type === "answer") grants.apply({ ...command, type: "request.resolved", by: "user" });
    if (command.type === "record") for (const event of command.events) grants.apply(event);
  }
  return grants.list();
}

export async function revokeGrant({ store, engine }: Runtime, conversationId: string, grantId: string): Promise<void> {
  if (!(await listGrants(store, conversationId)).some(({ id }) => id === grantId)) throw notFound("grant", grantId);
  await engine.post(conversationId, { type: "record", id: longId(), events: [{ type: "grant.revoked", grantId }] });
  await engine.drivers.get(conversationId)?.catchUp();
}
