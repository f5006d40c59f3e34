/** A turn that is sent with `auto` runs commands and edits files without approval, so it always runs in a sandbox. */
import { type TurnOptions, TurnwiseError } from "@turnwise/transcript";
import type { Sandbox } from "@turnwise/transcript/sandbox";
import type { OrchestratorOptions } from "../options.ts";

/** The sandbox for this turn's programs, if any. Throws for an `auto` turn if there is no `autoSandbox`. */
export function sandboxFor({ sandbox, autoSandbox }: OrchestratorOptions, { auto }: TurnOptions): Sandbox | undefined {
  if (!auto) return sandbox;
  if (autoSandbox) return autoSandbox;
  throw new TurnwiseError({
    code: "sandbox-unavailable",
    problem: "A turn with `auto` needs a sandbox, and this orchestrator has none for it.",
    remedy: "Give it `autoSandbox: sandbox()`, or send without `auto`.",
  });
}

export async function eraseSandboxes({ sandbox, autoSandbox }: OrchestratorOptions, id: string): Promise<void> {
  for (const each of new Set([sandbox, autoSandbox])) await each?.erase(id);
}
