import { randomUUID } from "node:crypto";
import type { AgentHost, AuthorizeRequest } from "@turnwise/transcript/provider";

/** Puts something that the agent does as it starts to the gate. It has no input, so it is not part of the history. */
export async function askBeforeStart(
  host: AgentHost,
  request: Pick<AuthorizeRequest, "kind" | "name" | "intent">,
): Promise<boolean> {
  const id = randomUUID();
  const { decision } = await host.authorize({ ...request, id, input: undefined });
  if (decision === "allow") host.emit({ type: "activity.upsert", activity: { id, status: "completed" } });
  return decision === "allow";
}
