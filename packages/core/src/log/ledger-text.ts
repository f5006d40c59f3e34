/** A ledger, less its messages, as JSON. Every field is included but those named with `#`, so a new one needs no code here. */
import { Tally } from "../meter/tally.ts";
import { Deferrals } from "./deferrals.ts";
import { FolderState } from "./folder.ts";
import { Grants } from "./grants.ts";
import { History } from "./history.ts";
import { Ledger } from "./ledger.ts";
import { SummaryLists } from "./summary-lists.ts";

const CLASSES = { Ledger, History, Grants, Deferrals, FolderState, Tally, SummaryLists };

export function ledgerText(ledger: Ledger): string {
  return JSON.stringify(ledger, (_, value) => tagged(value));
}

export function ledgerFrom(text: string): Ledger {
  return JSON.parse(text, (_, value) => (Array.isArray(value) ? untagged(value) : value));
}

/** What JSON lacks becomes a list that starts with its kind. So does a list, so that no tool's input can pose as one. */
function tagged(value: unknown): unknown {
  if (typeof value === "number" && !Number.isFinite(value)) return ["Number", String(value)];
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return ["Array", ...value];
  if (value instanceof Map) return ["Map", ...value];
  if (value instanceof Set) return ["Set", ...value];
  const name = Object.entries(CLASSES).find(([, Class]) => value instanceof Class)?.[0];
  return name ? [name, { ...value }] : value;
}

function untagged([kind, ...values]: unknown[]): unknown {
  if (kind === "Number") return Number(values[0]);
  if (kind === "Array") return values;
  if (kind === "Map") return new Map(values as [unknown, unknown][]);
  if (kind === "Set") return new Set(values);
  return Object.assign(new CLASSES[kind as keyof typeof CLASSES](), values[0]);
}
