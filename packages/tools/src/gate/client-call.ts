import type { Tool, ToolResult } from "@turnwise/transcript/plugin";
import { normalizeResult } from "../tool-result.ts";
import type { CallPort } from "./gate.ts";

/** Has a page run the call, and checks what it sends back. */
export async function callClient(
  { name, timeoutMs = Infinity }: Tool,
  { outputSchema, validate }: NonNullable<Tool["client"]>,
  input: unknown,
  port: CallPort,
): Promise<ToolResult> {
  const { answer, by } = await port.askClient(
    { kind: "result", tool: name, input: JSON.parse(JSON.stringify(input)), outputSchema },
    timeoutMs,
  );
  if (!answer) {
    const when = by === "timeout" ? ` within ${timeoutMs} ms` : "";
    return { isError: true, output: `No page gave the result of ${name}${when}. It may have partly run.` };
  }
  if (answer.decision === "deny")
    return { ...normalizeResult(answer.reason || `The page did not run ${name}.`), isError: true };
  const validation = await validate(structuredClone(answer.output));
  return validation.ok
    ? normalizeResult(validation.value)
    : { isError: true, output: `The page gave an invalid result for ${name}: ${validation.problem}` };
}
