import { type Action, type Effect, TurnwiseError } from "@turnwise/transcript";
import type { CallContext } from "@turnwise/transcript/plugin";

/** A call, as a rule's predicate sees it. */
export interface PolicyCall extends CallContext {
  tool: string;
  input: unknown;
  actions: Action[];
  /** Decides when no rule matches. Left out, the actions do. */
  needsApproval?: boolean;
}

/** Matches when every field that it gives does. A matching deny wins wherever it stands; otherwise the first match. */
export interface PolicyRule {
  effect?: Effect;
  /** The tool's name. `*` stands for any text. */
  tool?: string;
  /** A glob on the command, path or host. A relative path starts at `cwd`. */
  match?: string;
  /** Asked at most once per call, and only if the other fields match. Throwing denies the call. */
  when?(call: PolicyCall): boolean | Promise<boolean>;
  decision: "allow" | "deny" | "ask";
  /** What requests and the audit trail call this rule. */
  name?: string;
  /** On a denial, the model reads this. */
  reason?: string;
}

const TEXT_KEYS = ["tool", "match", "name", "reason"] as const;
const KEYS: readonly string[] = ["effect", "when", "decision", ...TEXT_KEYS];
const EFFECTS = ["read", "write", "command", "network", "tool"];
const DECISIONS = ["allow", "deny", "ask"];

/** A mistyped rule would silently match nothing or everything, so each is refused up front. */
export function checkRules(rules: readonly PolicyRule[]): void {
  if (!Array.isArray(rules)) throw invalid("`policy` is not a list.", "Give an array of rules.");
  for (const [index, rule] of rules.entries()) {
    const fault = faultOf(rule);
    if (fault) throw invalid(`Policy rule ${index + 1} ${fault[0]}.`, `${fault[1]}.`);
  }
}

function faultOf(rule: PolicyRule): [problem: string, remedy: string] | undefined {
  if (typeof rule !== "object" || rule === null) return ["is not an object", "Write it as { effect, match, decision }"];
  const unknown = Object.keys(rule).find((key) => !KEYS.includes(key));
  if (unknown) return [`has the unknown key "${unknown}"`, `Use only: ${KEYS.join(", ")}`];
  const { effect, tool, match, when, decision } = rule;
  if (!DECISIONS.includes(decision)) return ["has no valid `decision`", `Use one of: ${DECISIONS.join(", ")}`];
  if (effect !== undefined && !EFFECTS.includes(effect)) {
    return [`has the unknown effect "${effect}"`, `Use one of: ${EFFECTS.join(", ")}`];
  }
  const blank = TEXT_KEYS.find(
    (key) => rule[key] !== undefined && (typeof rule[key] !== "string" || !rule[key].trim()),
  );
  if (blank) return [`has a \`${blank}\` that is blank or not a string`, "Give one string per rule, or leave it out"];
  if (when !== undefined && typeof when !== "function")
    return ["has a `when` that is not a function", "Give a predicate"];
  if (match === undefined) return undefined;
  if (!effect && !tool) return ["has a `match` but no `effect` or `tool`", "Say what the pattern is for"];
  if (match.startsWith("!")) return ["has a negated `match`", "Write a deny or ask rule for the exception"];
  if (effect === "network" && match.includes("/"))
    return ["matches a URL", 'Give only the host, as in "*.example.com"'];
  return undefined;
}

function invalid(problem: string, remedy: string): TurnwiseError {
  return new TurnwiseError({ code: "invalid-config", problem, remedy });
}

/** The rule's name, or a form such as `deny command "rm *"`. */
export function ruleName({ name, decision, effect, tool, match, when }: PolicyRule): string {
  const scope = [effect, tool && (effect ? `by ${tool}` : `tool ${tool}`), match && JSON.stringify(match)];
  return (
    name ?? `${decision} ${scope.filter(Boolean).join(" ") || "anything"}${when ? " when its predicate holds" : ""}`
  );
}
