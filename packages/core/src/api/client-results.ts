/** Checks what a page answers to a client tool's call, before any of it is stored. */
import { validatorFor } from "@turnwise/tools/gate";
import type { Answer, OpenRequest } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import { invalidInput } from "../errors.ts";
import { toJson } from "../input.ts";

const REMEDY = "Answer a client tool's call with { output }, or with { error } as a string.";

/** `{ output }` or `{ error }` as the log keeps it. Any other answer gives `undefined`. */
export function checkResult(given: unknown): Answer | undefined {
  if (!(given instanceof Object) || !("output" in given || "error" in given)) return undefined;
  const result: { output?: unknown; error?: unknown; actor?: unknown } = given;
  checkOptionNames("A result", result, { output: true, error: true, actor: true }, "invalid-input");
  const { output, error, actor } = result;
  if (actor !== undefined && typeof actor !== "string") throw invalidInput("`actor` is not a string.", "Pass one.");
  if (error === undefined) return toJson({ decision: "allow", output: output ?? null, actor }, "The output");
  if (typeof error !== "string" || output !== undefined) throw invalidInput("The result is malformed.", REMEDY);
  return toJson({ decision: "deny", reason: error, actor }, "The error");
}

export async function assertFits(request: OpenRequest, { decision, output }: Answer): Promise<void> {
  if (decision === "deny") return;
  if (request.kind !== "result") {
    if (output === undefined) return;
    throw invalidInput("This request is not a client tool's call.", 'Answer it with { decision: "allow" | "deny" }.');
  }
  if (output === undefined) throw invalidInput(`The answer has no output for ${request.tool}.`, REMEDY);
  const validation = request.outputSchema && (await validatorFor(request.outputSchema)(output));
  if (validation?.ok !== false) return;
  throw invalidInput(
    `The output does not match the schema of ${request.tool}: ${validation.problem}`,
    "Correct it, or answer with { error }.",
  );
}
