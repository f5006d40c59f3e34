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

/** The first thing that the turn needs and does not have. */
export function missingFrom({ needs = [] }: TurnOptions, given: Given): keyof typeof NEEDS | undefined {
  return needs.find((need) => given[NEEDS[need].field] === undefined);
}

/** A rule may depend on any of them, so a turn never runs without. */
export function assertGiven(options: TurnOptions, given: Given): void {
  const need = missingFrom(options, given);
  if (!need) return;
  throw new TurnwiseError({
    code: NEEDS[need].code,
    problem: `The turn was given ${NEEDS[need].what}, which this process does not have.`,
    remedy: `Pass \`${need}\` again, as in continue({ ${need} }). Where other processes run the turns, register tools on the orchestrator, and use a schema without refinements.`,
  });
}
