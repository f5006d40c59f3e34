import type { Entry, TurnState } from "@turnwise/transcript";

/** One item of the scrolling list. A turn can hold thousands of entries, so each is a row of its own. */
export type Row = { key: string } & ({ type: "input" | "end"; turn: TurnState } | { type: "entry"; entry: Entry });

/** A turn keeps its identity until an event touches it, so a delta costs only its own turn's rows. */
const known = new WeakMap<TurnState, Row[]>();

export function rowsOf(turn: TurnState): Row[] {
  const rows = known.get(turn) ?? [
    ...(turn.input.length > 0 && !turn.origin ? [{ type: "input" as const, key: `${turn.id} input`, turn }] : []),
    ...turn.entries.filter(isShown).map((entry) => ({ type: "entry" as const, key: `${turn.id}/${entry.id}`, entry })),
    { type: "end" as const, key: `${turn.id} end`, turn },
  ];
  known.set(turn, rows);
  return rows;
}

/** Files and sources are gathered at the turn's end. */
export function isShown(entry: Entry): boolean {
  if (entry.type === "activity") return true;
  if (entry.type !== "marker") return entry.text !== "";
  const { event } = entry;
  return event.type === "input.added"
    ? !event.origin
    : event.type !== "artifact.created" && event.type !== "context.added" && event.type !== "data";
}
