import { type Diff, type Settings, TurnwiseError } from "@turnwise/transcript";
import type { AgentEvent } from "@turnwise/transcript/provider";

/** Wraps a sub-agent's event in the activities that it is nested in, given outermost first. */
export function nest(parents: readonly string[], event: AgentEvent): AgentEvent {
  return parents.reduceRight<AgentEvent>(
    (inner, activityId) => ({ type: "activity.event", activityId, event: inner }),
    event,
  );
}

/** A notice for the settings that no agent's protocol has a place for. */
export function ignoredSettings(agent: string, { temperature, maxOutputTokens, toolChoice }: Settings): AgentEvent[] {
  const given = Object.entries({ temperature, maxOutputTokens, toolChoice });
  const names = given.filter(([, value]) => value !== undefined && value !== "auto").map(([name]) => name);
  if (names.length === 0) return [];
  return [
    { type: "notice", code: "setting-ignored", level: "warning", message: `${agent} ignores ${names.join(", ")}.` },
  ];
}

/** A mode is refused rather than ignored: a mistyped `plan` would let the agent edit. */
export function checkMode(agent: string, { mode }: Settings, modes: readonly string[]): void {
  if (mode === undefined || modes.includes(mode)) return;
  const problem = `${agent} has no mode ${JSON.stringify(mode)} that keeps it behind the policy.`;
  throw new TurnwiseError({ code: "unsupported", problem, remedy: `Use one of: ${modes.join(", ")}.` });
}

/** A unified diff from its hunks. */
export function diffOf(path: string, hunks: string, newPath = path): Diff {
  return { path, patch: `--- ${path}\n+++ ${newPath}\n${hunks}` };
}

/** The hunk that replaces all of one text with another. */
export function wholeHunk(before: string, after: string): string {
  const [removed, added] = [linesOf(before), linesOf(after)];
  const range = (lines: string[]): string => `${Math.min(lines.length, 1)},${lines.length}`;
  const body = [...removed.map((line) => `-${line}\n`), ...added.map((line) => `+${line}\n`)].join("");
  return `@@ -${range(removed)} +${range(added)} @@\n${body}`;
}

function linesOf(text: string): string[] {
  return text === "" ? [] : text.replace(/\n$/, "").split("\n");
}
