/** A summary's two lists as entries by id, so that a store can change one without writing the others. */
import type { OpenRequest } from "@turnwise/transcript";
import type { Summary, SummaryUpdate } from "@turnwise/transcript/store";

export type WaitingTurn = NonNullable<Summary["waitingTurns"]>[number];
export type Listed = OpenRequest | WaitingTurn;
export type Lists = Pick<Summary, "requests" | "waitingTurns">;

/** Takes a summary apart. Without `removed`, the entries replace all that are stored. */
export function splitSummary({ requests, waitingTurns = [], removed, ...fields }: SummaryUpdate): {
  fields: Omit<Summary, keyof Lists>;
  entries: [id: string, entry: Listed][];
  removed: string[] | undefined;
} {
  const entries = [...requests, ...waitingTurns].map((entry): [string, Listed] => [idOf(entry), entry]);
  return { fields, entries, removed };
}

export function listsOf(entries: Iterable<Listed>): Lists {
  const requests: OpenRequest[] = [];
  const waitingTurns: WaitingTurn[] = [];
  for (const entry of entries) {
    if ("until" in entry) waitingTurns.push(entry);
    else requests.push(entry);
  }
  return waitingTurns.length > 0 ? { requests, waitingTurns } : { requests };
}

function idOf(entry: Listed): string {
  return "until" in entry ? entry.turnId : entry.id;
}
