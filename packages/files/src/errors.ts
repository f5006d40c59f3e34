import { TurnwiseError } from "@turnwise/transcript";

export function unavailable(problem: string, remedy: string, cause?: unknown): TurnwiseError {
  return new TurnwiseError({ code: "files-unavailable", problem, remedy, cause });
}

export function snapshotGone(): TurnwiseError {
  return new TurnwiseError({
    code: "not-found",
    problem: "That snapshot is not stored.",
    remedy: "Use the `dir` that the conversation ran with. Erased snapshots cannot be brought back.",
  });
}

/** Whether a file system call failed because nothing is at the path. */
export function isMissing(error: unknown): boolean {
  const { code } = error as NodeJS.ErrnoException;
  return code === "ENOENT" || code === "ENOTDIR";
}

/** For `catch`, where a missing file is an answer and any other failure is not. */
export function ifMissing(error: unknown): undefined {
  if (!isMissing(error)) throw error;
}
