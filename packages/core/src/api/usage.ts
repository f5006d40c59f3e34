import { addUsage, type Usage } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { Store } from "@turnwise/transcript/store";
import { invalidInput } from "../errors.ts";
import { meteredEvents, modelIn, type Payer, payerOf } from "../meter/records.ts";
import { chargeIn, chargeKey, spendOf } from "../meter/spend.ts";

const GROUPS = ["owner", "organization", "conversation", "model", "day"] as const;

/** What `app.usage()` adds up. */
export interface UsageQuery {
  /** `organization` is a conversation's `metadata.organization`. A `day` is in UTC, as `2026-12-31`. */
  groupBy: (typeof GROUPS)[number];
  /** A date, or milliseconds since 1970. Inclusive. */
  since?: Date | number | undefined;
}

/** One group's total. What has no owner or organization is under the key `""`. */
export interface UsageRow {
  key: string;
  usage: Usage;
}

export async function usageReport(store: Store, query: UsageQuery): Promise<UsageRow[]> {
  const { groupBy, since } = checked(query);
  const payers = new Map<string, Payer>();
  const totals = new Map<string, Usage>();
  // While a conversation is being deleted, its charges are in its record too.
  const counted = new Set<string>();
  for await (const event of meteredEvents(store, { since })) {
    const { conversationId, at } = event;
    const usage = chargeIn(event);
    if (!usage || counted.has(chargeKey(event))) continue;
    counted.add(chargeKey(event));
    let key: string;
    if (groupBy === "day") key = new Date(at).toISOString().slice(0, 10);
    else if (groupBy === "model") key = modelIn(event);
    else {
      const stored = payers.has(conversationId) ? undefined : await store.get(conversationId);
      if (stored) payers.set(conversationId, payerOf(stored));
      key = payers.get(conversationId)?.[groupBy] ?? "";
    }
    totals.set(key, addUsage(totals.get(key) ?? {}, usage));
  }
  const rows = [...totals].map(([key, usage]) => ({ key, usage })).sort((a, b) => (a.key < b.key ? -1 : 1));
  return groupBy === "day" ? rows : rows.sort(dearestFirst);
}

function dearestFirst(one: UsageRow, other: UsageRow): number {
  const [a, b] = [spendOf(one.usage), spendOf(other.usage)];
  return b.costUsd - a.costUsd || b.tokens - a.tokens;
}

function checked(query: UsageQuery): { groupBy: UsageQuery["groupBy"]; since: number | undefined } {
  checkOptionNames("usage()", query, { groupBy: true, since: true }, "invalid-input");
  if (!GROUPS.includes(query?.groupBy))
    throw invalidInput(`\`groupBy\` is ${JSON.stringify(query?.groupBy)}.`, `Use one of: ${GROUPS.join(", ")}.`);
  const since = query.since instanceof Date ? query.since.getTime() : query.since;
  if (since !== undefined && !Number.isFinite(since))
    throw invalidInput("`since` is not a time.", "Pass a Date, or milliseconds since 1970.");
  return { groupBy: query.groupBy, since: since && Math.ceil(since) };
}
