import { type Action, type Effect, TurnwiseError } from "@turnwise/transcript";
import { checkOptionNames, type OptionNames } from "@turnwise/transcript/options";
import type { CallContext } from "@turnwise/transcript/plugin";
import type { Subject } from "./subject.ts";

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
  effect?: Effect | undefined;
  /** The tool's name. `*` stands for any text. */
  tool?: string | undefined;
  /** A glob on the command, path or host. A relative path starts at `cwd`. */
  match?: string | undefined;
  /** A pattern, or a list of them, that the rule leaves out. */
  except?: string | readonly string[] | undefined;
  /** Matches only commands that look and change nothing. `readOnlyCommands` is such a rule. */
  readOnly?: true | undefined;
  /** Asked at most once per call, and only if the other fields match. Throwing denies the call. */
  when?: ((call: PolicyCall) => boolean | Promise<boolean>) | undefined;
  decision: "allow" | "deny" | "ask";
  /** What requests and the audit trail call this rule. */
  name?: string | undefined;
  /** On a denial, the model reads this. */
  reason?: string | undefined;
}

/**
 * Rules to spread into `policy`. They allow commands that only look, such as `ls`, `cat`, `rg` and `git diff`, if
 * each file that the command would read may be read.
 */
export const readOnlyCommands: readonly PolicyRule[] = Object.freeze([
  Object.freeze({ effect: "command", readOnly: true, decision: "allow", name: "readOnlyCommands" } as const),
]);

const TEXT_KEYS = ["tool", "match", "name", "reason"] as const;
const KEYS: OptionNames<PolicyRule> = {
  effect: true,
  tool: true,
  match: true,
  except: true,
  readOnly: true,
  when: true,
  decision: true,
  name: true,
  reason: true,
};
const EFFECTS = ["read", "write", "command", "network", "tool"];
const DECISIONS = ["allow", "deny", "ask"];

/** A mistyped rule would silently match nothing or everything, so each is refused up front. */
export function checkRules(rules: readonly PolicyRule[]): void {
  if (!Array.isArray(rules)) throw invalid("`policy` is not a list.", "Give an array of rules.");
  for (const [index, rule] of rules.entries()) {
    checkOptionNames(`Policy rule ${index + 1}`, rule ?? undefined, KEYS);
    const fault = faultOf(rule);
    if (fault) throw invalid(`Policy rule ${index + 1} ${fault[0]}.`, `${fault[1]}.`);
  }
}

function faultOf(rule: PolicyRule): [problem: string, remedy: string] | undefined {
  if (typeof rule !== "object" || rule === null) return ["is not an object", "Write it as { effect, match, decision }"];
  const { effect, tool, match, except, readOnly, when, decision } = rule;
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
  if (readOnly !== undefined && (readOnly !== true || effect !== "command" || decision !== "allow")) {
    return ["has a `readOnly` that is not `true` on a rule that allows commands", "Spread `readOnlyCommands` instead"];
  }
  if (exceptionsOf(rule).some((pattern) => typeof pattern !== "string" || !pattern.trim())) {
    return ["has an `except` that is blank or not a string", "Give a pattern or a list of patterns"];
  }
  if (match === undefined && except === undefined) return undefined;
  if (!effect && !tool) return ["has a pattern but no `effect` or `tool`", "Say what the pattern is for"];
  return [match ?? [], exceptionsOf(rule)]
    .flat()
    .map((pattern) => faultOfPattern(effect, pattern))
    .find(Boolean);
}

export function faultOfPattern(
  effect: Effect | undefined,
  pattern: string,
): [problem: string, remedy: string] | undefined {
  if (pattern.startsWith("!")) return ["has a negated pattern", "Say what to match, and in a rule use `except`"];
  if (effect === "network" && pattern.includes("/"))
    return ["matches a URL", 'Give only the host, as in "*.example.com"'];
  return undefined;
}

export function exceptionsOf({ except = [] }: PolicyRule): string[] {
  return [except].flat();
}

/** Whether its patterns take in the subject. Doubt counts against an allow, and for a deny or an ask. */
export function covers(rule: PolicyRule, subject: Subject): boolean {
  const [taken, leftOut] = rule.decision === "allow" ? [subject.is, subject.mayBe] : [subject.mayBe, subject.is];
  return (rule.match === undefined || taken(rule.match)) && !exceptionsOf(rule).some((pattern) => leftOut(pattern));
}

function invalid(problem: string, remedy: string): TurnwiseError {
  return new TurnwiseError({ code: "invalid-config", problem, remedy });
}

/** The rule's name, or a form such as `deny command "rm *"`. */
export function ruleName({ name, decision, effect, tool, match, except, when }: PolicyRule): string {
  const scope = [
    effect,
    tool && (effect ? `by ${tool}` : `tool ${tool}`),
    match && JSON.stringify(match),
    except && `except ${JSON.stringify(except)}`,
  ];
  return (
    name ?? `${decision} ${scope.filter(Boolean).join(" ") || "anything"}${when ? " when its predicate holds" : ""}`
  );
}
