import { TurnwiseError } from "@turnwise/transcript";

/** For a built-in tool to throw. The model reads both sentences, so `remedy` says what to do instead. */
export function refusal(problem: string, remedy: string): TurnwiseError {
  return new TurnwiseError({ code: "tool-refused", problem, remedy });
}

/** For `.catch()`: a file that is not there gives `undefined`, and any other failure stands. */
export function ifMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT" && error.code !== "ENOTDIR") throw error;
}
