import type { Entry } from "@turnwise/transcript";
import { within } from "../format.ts";

export interface Written {
  path: string;
  /** Where in the log it was last written. */
  seq: number;
}

export function isPage({ path }: Written): boolean {
  return /\.html?$/i.test(path);
}

/** The files that these entries left, each once, the latest last. Agents report edits only as diffs. */
export function writtenIn(entries: Entry[], cwd: string | undefined): Written[] {
  const files = new Map<string, Written>();
  function note(given: string, seq: number, isDeleted = false): void {
    const path = within(cwd, given);
    files.delete(path);
    if (!isDeleted) files.set(path, { path, seq });
  }
  function visit(entry: Entry): void {
    if (entry.type === "marker" && entry.event.type === "artifact.created") note(entry.event.artifact.path, entry.seq);
    if (entry.type !== "activity") return;
    entry.trail?.entries.forEach(visit);
    if (entry.activity.status !== "completed") return;
    for (const { path, patch } of entry.activity.diffs ?? []) note(path, entry.seq, /^\+\+\+ \/dev\/null/m.test(patch));
  }
  entries.forEach(visit);
  return [...files.values()];
}
