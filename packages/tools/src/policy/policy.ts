import { type Action, messageOf } from "@turnwise/transcript";
import type { Coverage } from "@turnwise/transcript/provider";
import { readCommand } from "./commands.ts";
import { readHost } from "./hosts.ts";
import { readPath } from "./paths.ts";
import { checkRules, type PolicyCall, type PolicyRule, ruleName } from "./rules.ts";
import type { Reading, Subject } from "./subject.ts";
import { matchesWildcard } from "./wildcard.ts";

export type { PolicyCall, PolicyRule };

export interface Ruling {
  decision: "allow" | "deny" | "ask";
  by: "rule" | "grant" | "default";
  /** The rule's name, or a readable form of it. */
  rule?: string;
  reason?: string;
  /** The keys to store if the approver says to remember. Empty unless the decision is to ask. */
  grants: string[];
}

/** Gives the first of the rules whose predicate, if it has one, holds. */
type FirstHolding = (rules: PolicyRule[]) => Promise<PolicyRule | undefined>;

/** The host's rules. It decides, and neither asks anyone nor remembers anything. */
export class Policy {
  readonly rules: readonly PolicyRule[];
  readonly #dataPaths: readonly string[];

  /** `dataPaths` are where Turnwise keeps its own data. Throws `invalid-config` for a malformed rule. */
  constructor(rules: readonly PolicyRule[], dataPaths: readonly string[] = []) {
    checkRules(rules);
    this.#dataPaths = dataPaths;
    this.rules = Object.freeze(rules.map((rule) => Object.freeze({ ...rule })));
  }

  /** The policy for a turn or a worker that may only look. */
  readOnly(): Policy {
    const rules = (["write", "command"] as const).map((effect) => ({
      effect,
      decision: "deny" as const,
      name: "read-only role",
    }));
    return new Policy([...rules, ...this.rules], this.#dataPaths);
  }

  /** The strictest ruling among the call's actions. It never rejects: what cannot be decided is denied. */
  async decide(call: PolicyCall, grants: ReadonlySet<string>): Promise<Ruling> {
    const answers = new Map<PolicyRule, boolean>();
    let asking: PolicyRule | undefined;
    const firstHolding: FirstHolding = async (rules) => {
      for (const rule of rules) {
        asking = rule;
        if (rule.when && !answers.has(rule)) answers.set(rule, Boolean(await rule.when(call)));
        asking = undefined;
        if (answers.get(rule) ?? true) return rule;
      }
      return undefined;
    };
    try {
      const rulings: Ruling[] = [];
      for (const action of call.actions.length > 0 ? call.actions : [{ effect: "tool" } as const]) {
        rulings.push(await this.#decideAction(action, call, grants, firstHolding));
      }
      return strictest(rulings);
    } catch (error) {
      const reason = `The policy could not decide: ${messageOf(error)}`;
      return {
        decision: "deny",
        ...(asking ? { by: "rule", rule: ruleName(asking) } : { by: "default" }),
        reason,
        grants: [],
      };
    }
  }

  /** Names the deny and ask rules that an agent with this coverage could act against. */
  unenforced(coverage: Coverage): string[] {
    const hasHole = Object.values(coverage).some(({ level }) => level !== "enforced");
    return this.rules
      .filter(({ decision }) => decision !== "allow")
      .filter(({ effect, tool }) => (effect ? coverage[effect].level !== "enforced" : !tool && hasHole))
      .map(ruleName);
  }

  async #decideAction(
    action: Action,
    call: PolicyCall,
    grants: ReadonlySet<string>,
    firstHolding: FirstHolding,
  ): Promise<Ruling> {
    const rules = this.rules.filter(
      ({ effect, tool }) => (!effect || effect === action.effect) && (!tool || matchesWildcard(tool, call.tool)),
    );
    const hasPatterns = rules.some(({ match }) => match !== undefined);
    const { subjects, grant, runsByDefault } = await read(action, call, hasPatterns);

    const denial = await firstHolding(
      rules.filter(
        ({ decision, match }) => decision === "deny" && (!match || subjects.some((subject) => subject.mayBe(match))),
      ),
    );
    if (denial) return ruledBy(denial);
    if (grant !== undefined && grants.has(grant)) return { decision: "allow", by: "grant", grants: [] };

    const runs = call.needsApproval === undefined ? runsByDefault : !call.needsApproval;
    const fallback: Ruling = { decision: runs ? "allow" : "ask", by: "default", grants: [] };
    const rulings: Ruling[] = [];
    for (const subject of subjects) {
      const rule = await firstHolding(rules.filter((each) => each.decision !== "deny" && covers(each, subject)));
      rulings.push(rule ? ruledBy(rule) : fallback);
    }
    if (subjects.length === 0) {
      // Nothing shows that the target is clear of a narrowed deny or ask, so someone has to look.
      const doubt = await firstHolding(rules.filter(({ decision, match }) => decision !== "allow" && match));
      const rule = doubt ?? (await firstHolding(rules.filter(({ decision, match }) => decision !== "deny" && !match)));
      rulings.push(rule ? { ...ruledBy(rule), decision: doubt ? "ask" : rule.decision } : fallback);
    }
    const ruling = strictest(rulings);
    return ruling.decision === "ask" && grant !== undefined ? { ...ruling, grants: [grant] } : ruling;
  }
}

function read({ effect, target }: Action, call: PolicyCall, hasPatterns: boolean): Reading | Promise<Reading> {
  if (effect === "tool") {
    const matches = (pattern: string): boolean => matchesWildcard(pattern, call.tool);
    return { subjects: [{ is: matches, mayBe: matches }], grant: `tool:${call.tool}`, runsByDefault: true };
  }
  // A web search names no host, and can be remembered by its tool. An unnamed command or path cannot.
  if (!target)
    return { subjects: [], grant: effect === "network" ? `tool:${call.tool}` : undefined, runsByDefault: false };
  if (effect === "command") return readCommand(target, hasPatterns);
  return effect === "network" ? readHost(target) : readPath(effect, target, call.cwd, hasPatterns);
}

function covers({ decision, match }: PolicyRule, subject: Subject): boolean {
  if (match === undefined) return true;
  return decision === "allow" ? subject.is(match) : subject.mayBe(match);
}

function ruledBy(rule: PolicyRule): Ruling {
  const { decision, reason } = rule;
  return { decision, by: "rule", rule: ruleName(rule), ...(reason && { reason }), grants: [] };
}

/** Of equally strict rulings, one that names its cause is the more useful. */
function strictest(rulings: Ruling[]): Ruling {
  const rank = ({ decision, by }: Ruling): number =>
    ({ allow: 0, ask: 2, deny: 4 })[decision] + (by === "default" ? 0 : 1);
  const ruling = rulings.reduce((first, second) => (rank(second) > rank(first) ? second : first));
  return ruling.decision === "ask"
    ? { ...ruling, grants: [...new Set(rulings.flatMap(({ grants }) => grants))] }
    : ruling;
}
