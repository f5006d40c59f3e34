/** What an answer with `remember` allows. A grant is kept in the log as a key, such as `command:npm test`. */
import type { Answer, Effect, Grant, OpenRequest } from "@turnwise/transcript";

/** The keys that an answer adds. `exact` are those that the policy gave when it asked. */
export function grantedBy(_request: OpenRequest, exact: readonly string[], answer: Answer): readonly string[] {
  // The keys describe the input that was asked about, so they do not apply once it was changed.
  return answer.decision === "allow" && answer.remember === true && answer.input === undefined ? exact : [];
}

/** A key as `chat.grants()` lists it. */
export function describeGrant(key: string): Omit<Grant, "id"> {
  const colon = key.indexOf(":");
  return { effect: key.slice(0, colon) as Effect, match: key.slice(colon + 1), pattern: false };
}
