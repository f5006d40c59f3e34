import { countLeading } from "../sorted.ts";
import { compare, type Position, type Row } from "./paging.ts";

/** A group's rows are kept in runs of up to this many, so that adding or removing one moves few others. */
const RUN_LENGTH = 512;

/** In rising order of position. No run is empty. */
type Runs<Item> = Row<Item>[][];

/**
 * Rows in order of position, grouped in several ways. A grouping is made when it is first read and kept up to date
 * from then on, so a host pays only for those that its queries use.
 */
export class MemoryIndex<Item, Grouping extends string> {
  readonly #groupOf: Record<Grouping, (item: Item) => string | undefined>;
  readonly #allRows: () => Iterable<Row<Item>>;
  readonly #made = new Map<Grouping, Map<string, Runs<Item>>>();

  /** An item must stay in its groups for as long as it is in the index. */
  constructor(groupOf: Record<Grouping, (item: Item) => string | undefined>, allRows: () => Iterable<Row<Item>>) {
    this.#groupOf = groupOf;
    this.#allRows = allRows;
  }

  /** `rows` is not iterated unless some grouping is in use. */
  add(rows: Iterable<Row<Item>>): void {
    if (this.#made.size === 0) return;
    for (const row of rows)
      for (const [grouping, groups] of this.#made) insert(groups, this.#groupOf[grouping](row.item), row);
  }

  remove(rows: Iterable<Row<Item>>): void {
    if (this.#made.size === 0) return;
    for (const row of rows)
      for (const [grouping, groups] of this.#made) drop(groups, this.#groupOf[grouping](row.item), row);
  }

  /** A group's rows below a position, highest first. */
  *below(grouping: Grouping, group: string, top: Position): Generator<Row<Item>> {
    const runs = this.#groups(grouping).get(group);
    if (!runs) return;
    const [last, end] = placeOf(runs, top);
    for (let index = last; index >= 0; index--) {
      const run = runs[index] as Row<Item>[];
      for (let at = index === last ? end : run.length; at > 0; at--) yield run[at - 1] as Row<Item>;
    }
  }

  #groups(grouping: Grouping): Map<string, Runs<Item>> {
    let groups = this.#made.get(grouping);
    if (groups) return groups;
    groups = new Map();
    for (const row of this.#allRows()) insert(groups, this.#groupOf[grouping](row.item), row);
    this.#made.set(grouping, groups);
    return groups;
  }
}

function insert<Item>(groups: Map<string, Runs<Item>>, group: string | undefined, row: Row<Item>): void {
  if (group === undefined) return;
  const runs = groups.get(group);
  if (!runs) return void groups.set(group, [[row]]);
  const [index, at] = placeOf(runs, row.position);
  const run = runs[index] as Row<Item>[];
  run.splice(at, 0, row);
  if (run.length > RUN_LENGTH) runs.splice(index + 1, 0, run.splice(RUN_LENGTH / 2));
}

function drop<Item>(groups: Map<string, Runs<Item>>, group: string | undefined, row: Row<Item>): void {
  if (group === undefined) return;
  const runs = groups.get(group) as Runs<Item>;
  const [index, at] = placeOf(runs, row.position);
  const run = runs[index] as Row<Item>[];
  run.splice(at, 1);
  if (run.length === 0) runs.splice(index, 1);
  if (runs.length === 0) groups.delete(group);
}

/** The run that a position belongs in, and how many of that run's rows are below it. */
function placeOf<Item>(runs: Runs<Item>, position: Position): [index: number, at: number] {
  const isBelow = (row: Row<Item>): boolean => compare(row.position, position) < 0;
  const passed = countLeading(runs, (run) => isBelow(run.at(-1) as Row<Item>));
  const index = Math.min(passed, runs.length - 1);
  return [index, countLeading(runs[index] as Row<Item>[], isBelow)];
}
