import { messageOf, TurnwiseError } from "@turnwise/transcript";
import type { Command, Confined, Confinement, Needs } from "@turnwise/transcript/sandbox";
import type { Layout } from "./layout.ts";

/** One program, and all that it is held to. */
export interface Job {
  command: Command;
  layout: Layout;
  rules: Confinement;
  needs: Needs;
  /** Where files go that should not have been made. */
  refusedDir: string;
}

/** One operating system's way to confine. */
export type Backend = (job: Job) => Promise<Confined>;

export function unavailable(problem: string, remedy: string): TurnwiseError {
  return new TurnwiseError({ code: "sandbox-unavailable", problem, remedy });
}

export function notSetUp(error: unknown): TurnwiseError {
  return unavailable(
    `The sandbox could not be set up (${messageOf(error)}).`,
    "Mend that, and send the message again.",
  );
}
