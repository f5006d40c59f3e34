import { TurnwiseError } from "@turnwise/transcript";
import type { Page } from "@turnwise/transcript/store";

/** A place in a listing, which runs from the highest position down. Unlike an offset, it survives inserts. */
export type Position = [time: number, major: number, minor: number];

const TOP: Position = [Number.MAX_SAFE_INTEGER, 0, 0];

/** The position that a page starts below. */
export function parseCursor(cursor: string | undefined): Position {
  if (cursor === undefined) return TOP;
  const parts = cursor.split("_").map(Number);
  if (parts.length === 3 && parts.every(Number.isFinite)) return parts as Position;
  throw new TurnwiseError({
    code: "invalid-input",
    problem: "The cursor did not come from this store.",
    remedy: "Pass the `cursor` of the previous page unchanged, or leave it out.",
  });
}

/** Makes a page of sorted rows, of which the caller fetches one more than `limit` to learn whether more follow. */
export function toPage<Item>(rows: { position: Position; item: Item }[], limit: number): Page<Item> {
  const items = rows.slice(0, limit).map((row) => row.item);
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return last ? { items, cursor: last.position.join("_") } : { items };
}
