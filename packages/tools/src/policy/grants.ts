/** What an answer with `remember` allows. */
import { type Action, type Answer, type Effect, type OpenRequest, TurnwiseError } from "@turnwise/transcript";
import { patternKey } from "./grant-keys.ts";
import { Judge } from "./judge.ts";
import { readAction } from "./read-action.ts";
import { faultOfPattern } from "./rules.ts";

const MAX_PATTERN_LENGTH = 1000;

/** The keys that an answer adds. `exact` are those that the policy gave when it asked. */
export function grantedBy(request: OpenRequest, exact: readonly string[], answer: Answer): readonly string[] {
  const { decision, remember, input } = answer;
  if (decision !== "allow" || !remember || request.kind !== "approval") return [];
  if (remember !== true) return [patternKey(mainEffect(request.actions), remember.match)];
  // The keys describe the input that was asked about, so they do not apply once it was changed.
  return input === undefined ? exact : [];
}

/** Throws `invalid-input` if the answer remembers a pattern that is malformed, or covers nothing that was asked about. */
export async function checkRemember(request: OpenRequest, { remember }: Answer, cwd: string): Promise<void> {
  if (remember === undefined || typeof remember === "boolean") return;
  const refuse = (problem: string, remedy = "Use one of the request's `suggestions`, or `remember: true`"): Error =>
    new TurnwiseError({
      code: "invalid-input",
      problem: `The answer's \`remember\` ${problem}.`,
      remedy: `${remedy}.`,
    });
  if (request.kind !== "approval") throw refuse("has a pattern, but the request is a question", "Leave it out");
  const match: unknown = remember?.match;
  if (typeof match !== "string" || !match.trim() || match.length > MAX_PATTERN_LENGTH || match.includes("\0")) {
    throw refuse(`needs a \`match\` of 1 to ${MAX_PATTERN_LENGTH} characters`);
  }
  const effect = mainEffect(request.actions);
  const fault = faultOfPattern(effect, match);
  if (fault) throw refuse(...fault);

  const { conversationId, turnId, tool, input, actions } = request;
  const judge = new Judge({ conversationId, turnId, cwd, tool, input, actions }, [], new Set(), []);
  for (const action of actions.length > 0 ? actions.filter((each) => each.effect === effect) : [{ effect }]) {
    if ((await readAction(judge, action)).subjects.some((subject) => subject.is(match))) return;
  }
  throw refuse(`has a pattern that covers no ${effect} of the request`);
}

/** A pattern is for one effect. A command that also reads its folder is remembered as a command. */
export function mainEffect(actions: readonly Action[]): Effect {
  const effects = ["command", "write", "network", "read"] as const;
  return effects.find((effect) => actions.some((action) => action.effect === effect)) ?? "tool";
}
