import { isTurnwiseError, messageOf, TurnwiseError } from "@turnwise/transcript";
import { withoutCredentials } from "@turnwise/transcript/secrets";
import type { Session } from "./session.ts";

const MAX_PROBLEM_CHARACTERS = 4000;

const REMEDIES = {
  "not-signed-in": "Give it a valid token in `headers`, or set `oauth`.",
  timeout: "Check the server, or raise `connectTimeoutMs` or `callTimeoutMs`.",
  "mcp-error": "Check what was asked for.",
  "mcp-unavailable": "Check its command or URL. It is tried again when it is next needed.",
};

/** Names the server, and adds what it printed. The cause is dropped, since it has not been redacted. */
export function explain(
  error: unknown,
  {
    name,
    secrets,
    session,
    stage,
  }: { name: string; secrets: string[]; session: Session; stage: "connect" | "request" },
): TurnwiseError {
  if (isTurnwiseError(error)) return error;
  const code = session.codeOf(error);
  const cause = error instanceof Error && error.cause instanceof Error ? ` (${error.cause.message})` : "";
  const what = stage === "connect" ? "could not be reached" : "failed";
  const sentences = [`The MCP server "${name}" ${what}: ${messageOf(error).replace(/\.$/, "")}${cause}.`];
  if (code === "timeout" || code === "mcp-unavailable") {
    if (stage === "request") sentences.push("The request may have partly run.");
    if (session.diagnostics) sentences.push(session.diagnostics);
  }
  const problem = withoutCredentials(sentences.join(" "), secrets).slice(0, MAX_PROBLEM_CHARACTERS).toWellFormed();
  return new TurnwiseError({ code, problem, remedy: REMEDIES[code] });
}
