import type { Entry, Notice, TurnState } from "@turnwise/transcript";

/** One item of the scrolling list. A turn can hold thousands of entries, so each is a row of its own. */
export type Row = { key: string } & ({ type: "input" | "end"; turn: TurnState } | { type: "entry"; entry: Entry });

/** A turn keeps its identity until an event touches it, so a delta costs only its own turn's rows. */
const known = new WeakMap<TurnState, Row[]>();

export function rowsOf(turn: TurnState): Row[] {
  const rows = known.get(turn) ?? [
    ...(turn.input.length > 0 && !turn.origin ? [{ type: "input" as const, key: `${turn.id} input`, turn }] : []),
    ...withoutRepeats(turn)
      .filter(isShown)
      .map((entry) => ({ type: "entry" as const, key: `${turn.id}/${entry.id}`, entry })),
    { type: "end" as const, key: `${turn.id} end`, turn },
  ];
  known.set(turn, rows);
  return rows;
}

/** A notice is shown once in a turn. Of a run of retries only the last is, and none if the turn's error says the same. */
function withoutRepeats({ entries, error }: TurnState): Entry[] {
  const noticeIn = (entry?: Entry): Notice | undefined =>
    entry?.type === "marker" && entry.event.type === "notice" ? entry.event : undefined;
  const said = new Set<string>();
  return entries.filter((entry, index) => {
    const notice = noticeIn(entry);
    if (!notice) return true;
    const next = entries[index + 1];
    if (notice.code === "retry" && (next ? noticeIn(next)?.code === "retry" : error)) return false;
    return !said.has(notice.message) && said.add(notice.message);
  });
}

/** The turn, with the entries of those that went on from it. */
export function withContinuations(turns: TurnState[], turn: TurnState): TurnState {
  const later = turns.slice(turns.findIndex(({ id }) => id === turn.id) + 1);
  const end = later.findIndex(({ origin }) => origin !== "continue");
  return { ...turn, entries: [turn, ...(end < 0 ? later : later.slice(0, end))].flatMap(({ entries }) => entries) };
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
