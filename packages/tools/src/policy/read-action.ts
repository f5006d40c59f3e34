import type { Action } from "@turnwise/transcript";
import { readHost } from "./hosts.ts";
import type { Judge } from "./judge.ts";
import type { Line } from "./shell/line.ts";
import type { Reading } from "./subject.ts";
import { matchesWildcard } from "./wildcard.ts";

/** Makes an action ready for rules. */
export async function readAction(judge: Judge, action: Action): Promise<Reading & { line?: Line }> {
  const { effect, target } = action;
  const { tool } = judge.call;
  if (effect === "tool") {
    const matches = (pattern: string): boolean => matchesWildcard(pattern, tool);
    return { subjects: [{ is: matches, mayBe: matches }], grant: `tool:${tool}`, runsByDefault: true };
  }
  // A web search names no host, and can be remembered by its tool. An unnamed command or path cannot.
  if (!target) return { subjects: [], grant: effect === "network" ? `tool:${tool}` : undefined, runsByDefault: false };
  if (effect === "network") return readHost(target, action.private);
  if (effect !== "command") return judge.readPath(effect, target);
  const { readLine, subjectsOf } = await import("./shell/index.ts");
  const line = readLine(target);
  const subjects = line ? subjectsOf(line, target) : [];
  return { subjects, grant: `command:${target}`, runsByDefault: false, line };
}
