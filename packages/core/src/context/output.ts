import { MAX_DEPTH, roundedNumberIn, withinDepth } from "@turnwise/tools/gate";
import { type JsonObject, messageOf, type Part, TurnwiseError } from "@turnwise/transcript";
import type { Validation } from "@turnwise/transcript/plugin";
import { unwrapped } from "./object-root.ts";

/** For a provider that has no structured output of its own. */
export function withOutputRequest(instructions: string | undefined, schema: JsonObject): string {
  const request = `Give your final answer as one JSON value that matches this JSON Schema, and nothing else:\n${JSON.stringify(schema)}`;
  return instructions ? `${instructions}\n\n${request}` : request;
}

/** On success the value is the JSON as it was sent, since a schema's transforms may give what the log cannot hold. */
export async function checkOutput(
  text: string,
  validate: (value: unknown) => Promise<Validation>,
): Promise<Validation> {
  const bare = text.trim();
  const fenced = /^[[{"]/.test(bare) ? undefined : /```(?:json)?\s([\s\S]*)```/i.exec(bare)?.[1];
  let value: unknown;
  try {
    value = unwrapped(JSON.parse(fenced ?? bare));
  } catch (error) {
    return { ok: false, problem: `it is not JSON (${messageOf(error)})` };
  }
  const rounded = roundedNumberIn(value);
  if (rounded) return { ok: false, problem: rounded };
  if (!withinDepth(value)) return { ok: false, problem: `it is nested more than ${MAX_DEPTH} deep` };
  const validation = await validate(structuredClone(value));
  return validation.ok ? { ok: true, value } : validation;
}

export function repairRequest(problem: string): Part[] {
  return [
    { type: "text", text: `That answer does not match the schema: ${problem}. Reply with the corrected JSON only.` },
  ];
}

export function invalidOutput(problem: string): TurnwiseError {
  return new TurnwiseError({
    code: "invalid-output",
    problem: `The answer did not match the output schema, even after a repair: ${problem}.`,
    remedy: "Use a simpler schema or a stronger model.",
  });
}
