import type { TurnOptions } from "@turnwise/transcript";
import { hasTurn } from "@turnwise/transcript/store";
import { longId } from "../ids.ts";
import { addSpend, NOTHING } from "../meter/spend.ts";
import { Tally } from "../meter/tally.ts";
import type { Runtime } from "./runtime.ts";

/** Takes what the attempts of a `compare()` used off the budget of the conversation that they came from, if it has one. */
export async function chargeAttempts(
  { store, engine }: Runtime,
  sourceId: string,
  { id: account, conversationIds = [] }: NonNullable<TurnOptions["account"]>,
): Promise<void> {
  let spent = NOTHING;
  for (const id of conversationIds) {
    const tally = new Tally();
    for (const event of await store.read(id)) tally.apply(event);
    if (!tally.budget) continue;
    const attempt = tally.spent(Date.now(), account);
    spent = { ...addSpend(spent, attempt), ms: Math.max(spent.ms, attempt.ms) };
  }
  if (spent === NOTHING) return;
  await engine.post(sourceId, { type: "record", id: longId(), events: [{ type: "budget.charged", spent }] });
  // Wait until the charge is logged, since the next `compare()` copies the log. A running turn logs it at once.
  const source = await store.get(sourceId);
  if (source && !hasTurn(source)) await engine.settled(sourceId);
}
