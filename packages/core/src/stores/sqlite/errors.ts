import { setTimeout } from "node:timers/promises";
import { isTurnwiseError, messageOf, TurnwiseError } from "@turnwise/transcript";
import { nowMs } from "../../clock.ts";

// SQLite's primary result codes: https://sqlite.org/rescode.html
const BUSY = 5;
const CORRUPT = 11;
const FULL = 13;
const PROTOCOL = 15;
const NOT_A_DATABASE = 26;
/** An extended code: there was no room for the log's index, which is how a full disk shows on opening. */
const IOERR_SHMSIZE = 4874;

const LOCK_WAIT_MS = 30_000;

function resultCode(error: unknown): number {
  return ((error as { errcode?: number }).errcode ?? 0) & 0xff;
}

/** Whether another connection is in the way, so that trying again will help. */
export function isBusy(error: unknown): boolean {
  return resultCode(error) === BUSY || resultCode(error) === PROTOCOL;
}

/** Tries again while another connection is in the way, with the event loop free. */
export async function patiently<Result>(path: string, work: () => Result | Promise<Result>): Promise<Result> {
  const deadline = nowMs() + LOCK_WAIT_MS;
  for (let tries = 1; ; tries++) {
    try {
      return await work();
    } catch (error) {
      if (!isBusy(error) || nowMs() > deadline) throw sqliteError(error, path);
    }
    await setTimeout(Math.random() * Math.min(tries, 10));
  }
}

/** Gives a failure of SQLite or of the file system its code and remedy. `name` is that of the file's format. */
export function sqliteError(cause: unknown, path: string, name = "a Turnwise database"): TurnwiseError {
  if (isTurnwiseError(cause)) return cause;
  if (resultCode(cause) === NOT_A_DATABASE) return notOurs(path, name);
  const { code, errcode } = cause as { code?: string; errcode?: number };
  if (resultCode(cause) === FULL || errcode === IOERR_SHMSIZE || code === "ENOSPC" || code === "EDQUOT") {
    return new TurnwiseError({
      code: "store-full",
      problem: `The disk that holds ${path} is full.`,
      remedy: "Free some space and try again. What was stored before is intact.",
      cause,
    });
  }
  return new TurnwiseError({
    code: "store-unavailable",
    problem: `The database ${path} cannot be used: ${messageOf(cause)}.`,
    remedy: remedyFor(cause),
    cause,
  });
}

function remedyFor(cause: unknown): string {
  if (isBusy(cause)) return "Another process has kept it locked: end or resume that process.";
  if (messageOf(cause).includes("fts5")) return "Use Node 22.16 or later, whose SQLite has FTS5.";
  if (resultCode(cause) === CORRUPT)
    return "Restore it from a backup, or salvage it with the `.recover` command of sqlite3.";
  return "Check that the path names a file, that it and its folder are writable, and that the disk has space.";
}

export function notOurs(path: string, name: string): TurnwiseError {
  return new TurnwiseError({
    code: "store-incompatible",
    problem: `${path} is not ${name}, and was left as it is.`,
    remedy: "Choose another path.",
  });
}

export function newerVersion(path: string, found: number, known: number): TurnwiseError {
  return new TurnwiseError({
    code: "store-incompatible",
    problem: `${path} was written by a newer Turnwise: its format is ${found}, and this version reads up to ${known}.`,
    remedy: "Upgrade Turnwise, or use another file.",
  });
}

export function closed(path: string): TurnwiseError {
  return new TurnwiseError({
    code: "closed",
    problem: `The store on ${path} is closed.`,
    remedy: "Open it again with `sqliteStore`.",
  });
}
