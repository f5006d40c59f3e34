import { type PolicyRule, ruleName } from "./rules.ts";

export interface Ruling {
  decision: "allow" | "deny" | "ask";
  by: "rule" | "grant" | "default";
  /** The rule's name, or a readable form of it. */
  rule?: string;
  reason?: string;
  /** The keys to store if the approver says to remember. Empty unless the decision is to ask. */
  grants: string[];
  /** Patterns that the approver could remember instead. */
  suggestions?: string[];
}

export function ruledBy(rule: PolicyRule): Ruling {
  const { decision, reason } = rule;
  return { decision, by: "rule", rule: ruleName(rule), ...(reason && { reason }), grants: [] };
}

/** Of equally strict rulings, one that names its cause is the more useful. */
export function strictest(rulings: readonly Ruling[]): Ruling {
  const rank = ({ decision, by, rule }: Ruling): number =>
    ({ allow: 0, ask: 2, deny: 4 })[decision] + (by === "default" && !rule ? 0 : 1);
  const ruling = rulings.reduce((first, second) => (rank(second) > rank(first) ? second : first));
  if (ruling.decision !== "ask") return ruling;
  const suggestions = [...new Set(rulings.flatMap((each) => each.suggestions ?? []))].slice(0, 5);
  return {
    ...ruling,
    grants: [...new Set(rulings.flatMap(({ grants }) => grants))],
    ...(suggestions.length > 0 && { suggestions }),
  };
}
