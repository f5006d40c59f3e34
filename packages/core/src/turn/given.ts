import type { Tool } from "@turnwise/tools";
import { type JsonObject, type TurnOptions, TurnwiseError } from "@turnwise/transcript";
import type { Validation } from "@turnwise/transcript/plugin";

/** The parts of a turn's options that its log cannot hold. `options.needs` says which of them it must have. */
export interface Given {
  context?: JsonObject;
  tools?: readonly Tool[];
  validateOutput?(value: unknown): Promise<Validation>;
}

const NEEDS = {
  context: { field: "context", code: "options-lost", what: "a `context`" },
  tools: { field: "tools", code: "unknown-tool", what: "tool objects of its own" },
  output: { field: "validateOutput", code: "options-lost", what: "an output schema with refinements" },
} as const;

/** The first of `options.needs` that is missing from `given`, if any. */
export function missingFrom({ needs = [] }: TurnOptions, given: Given): keyof typeof NEEDS | undefined {
  return needs.find((need) => given[NEEDS[need].field] === undefined);
}

/** Throws if the turn lacks something that it was sent with. A rule may depend on it, so the turn must not run. */
export function assertGiven(options: TurnOptions, given: Given): void {
  const need = missingFrom(options, given);
  if (!need) return;
  throw new TurnwiseError({
    code: NEEDS[need].code,
    problem: `The turn was given ${NEEDS[need].what}, which this process does not have.`,
    remedy: `Pass \`${need}\` again, as in continue({ ${need} }). Where other processes run the turns, register tools on the orchestrator, and use a schema without refinements.`,
  });
}
