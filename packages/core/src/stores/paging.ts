import { isDelta, TurnwiseError, type TurnwiseEvent } from "@turnwise/transcript";
import type { Page, ScanQuery } from "@turnwise/transcript/store";
import { actorIn } from "./actors.ts";

/** A place in a listing, which runs from the highest position down. Unlike an offset, it survives inserts. */
export type Position = [time: number, conversation: number, seq: number];

export interface Row<Item> {
  position: Position;
  item: Item;
}

/** The position that a page starts below. */
export function parseCursor(cursor: string | undefined): Position {
  if (cursor === undefined) return [Number.MAX_SAFE_INTEGER, 0, 0];
  const parts = cursor.split("_").map(Number);
  if (parts.length === 3 && parts.every(Number.isFinite)) return parts as Position;
  throw new TurnwiseError({
    code: "invalid-input",
    problem: "The cursor did not come from this store.",
    remedy: "Pass the `cursor` of the previous page unchanged, or leave it out.",
  });
}

/** The position that a page of a scan starts below. */
export function topOfScan({ cursor, until = Infinity }: ScanQuery): Position {
  const start = parseCursor(cursor);
  return start[0] <= until ? start : [until, Infinity, Infinity];
}

/** The page below `cursor`, from rows in any order. It has a cursor of its own if a row was left over. */
export function pageOf<Item>(rows: Row<Item>[], cursor: string | undefined, limit: number): Page<Item> {
  const start = parseCursor(cursor);
  const below = rows.filter((row) => compare(row.position, start) < 0);
  below.sort((a, b) => compare(b.position, a.position));
  const items = below.slice(0, limit).map((row) => row.item);
  const last = below.length > limit ? below[limit - 1] : undefined;
  return last ? { items, cursor: last.position.join("_") } : { items };
}

export function compare(a: Position, b: Position): number {
  return a[0] - b[0] || a[1] - b[1] || a[2] - b[2];
}

/** Applies the filters that look at the event, as opposed to its conversation. */
export function matchesScan(event: TurnwiseEvent, query: ScanQuery): boolean {
  if (query.actor !== undefined && actorIn(event) !== query.actor) return false;
  const { types, turnId = event.turnId, since = -Infinity, until = Infinity } = query;
  return (
    types.includes(event.type) && !isDelta(event) && event.turnId === turnId && event.at >= since && event.at <= until
  );
}
