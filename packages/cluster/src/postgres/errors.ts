import { isTurnwiseError, messageOf, TurnwiseError } from "@turnwise/transcript";

/** The SQLSTATE of an error that the server sent: https://www.postgresql.org/docs/current/errcodes-appendix.html */
function stateOf(error: unknown): string | undefined {
  return (error as { severity?: string }).severity === undefined ? undefined : (error as { code?: string }).code;
}

/** Whether the server is away, starting, stopping or out of connections, so that trying again may help. */
export function isOutage(error: unknown): boolean {
  if (isTurnwiseError(error)) return false;
  const state = stateOf(error);
  return state === undefined || /^(08|57P0|53300)/.test(state);
}

/** Whether this `storeError` is the server's refusal of a statement, which therefore changed nothing. */
export function wasRolledBack({ cause }: Error): boolean {
  return cause !== undefined && !isTurnwiseError(cause) && !isOutage(cause);
}

export function storeError(cause: unknown): TurnwiseError {
  if (isTurnwiseError(cause)) return cause;
  // Node reports a refusal on several addresses as one error that has a code and no message.
  const problem = `Postgres failed: ${messageOf(cause) || (cause as { code?: string }).code}.`;
  const state = stateOf(cause) ?? "";
  if (state === "53100") {
    return new TurnwiseError({ code: "store-full", problem, remedy: "Give the server more disk space.", cause });
  }
  if (state === "42P07") {
    const remedy = "The schema holds another program's tables: set `schema` to one of Turnwise's own.";
    return new TurnwiseError({ code: "store-incompatible", problem, remedy, cause });
  }
  if (/extension "vector"|vector\.control/.test(problem)) {
    const remedy = "Install pgvector on the server, and have its administrator run `CREATE EXTENSION vector`.";
    return new TurnwiseError({ code: "store-incompatible", problem, remedy, cause });
  }
  const remedy = isOutage(cause)
    ? "Check that the server is running and reachable, then try again."
    : "Check the URL's user, password and database, and what that user may do there.";
  return new TurnwiseError({ code: "store-unavailable", problem, remedy, cause });
}
