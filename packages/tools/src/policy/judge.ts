/** Applies rules and grants to the subjects of one call. */
import type { Effect } from "@turnwise/transcript";
import { patternsGranted } from "./grant-keys.ts";
import type { PathReader } from "./paths.ts";
import { covers, type PolicyCall, type PolicyRule } from "./rules.ts";
import { type Ruling, ruledBy } from "./ruling.ts";
import type { Protection, Reading, Subject } from "./subject.ts";
import { matchesWildcard } from "./wildcard.ts";

export const GRANTED: Ruling = { decision: "allow", by: "grant", grants: [] };

export class Judge {
  readonly call: PolicyCall;
  readonly #rules: readonly PolicyRule[];
  readonly #grants: ReadonlySet<string>;
  readonly #dataPaths: readonly string[];
  readonly #answers = new Map<PolicyRule, boolean>();
  #paths: PathReader | undefined;
  /** The rule whose predicate is running, or has thrown. */
  asking: PolicyRule | undefined;

  constructor(
    call: PolicyCall,
    rules: readonly PolicyRule[],
    grants: ReadonlySet<string>,
    dataPaths: readonly string[],
  ) {
    this.call = call;
    this.#rules = rules.filter(({ tool }) => !tool || matchesWildcard(tool, call.tool));
    this.#grants = grants;
    this.#dataPaths = dataPaths;
  }

  rulesFor(effect: Effect): PolicyRule[] {
    return this.#rules.filter((rule) => (rule.effect ?? effect) === effect);
  }

  /** The glob libraries are loaded at the first path. */
  async readPath(effect: "read" | "write", target: string): Promise<Reading> {
    this.#paths ??= new (await import("./paths.ts")).PathReader(this.call.cwd, this.#dataPaths);
    return this.#paths.read(effect, target);
  }

  isGranted({ grant }: Reading): boolean {
    return grant !== undefined && this.#grants.has(grant);
  }

  async denial(rules: readonly PolicyRule[], { subjects }: Reading): Promise<Ruling | undefined> {
    const applies = (rule: PolicyRule): boolean =>
      subjects.length === 0 ? !rule.match : subjects.some((subject) => covers(rule, subject));
    const rule = await this.#firstHolding(rules.filter((each) => each.decision === "deny" && applies(each)));
    return rule && ruledBy(rule);
  }

  /** For a subject that no rule denies: the first allow or ask, then a remembered pattern, then `runsByDefault`. */
  async ruleOn(
    effect: Effect,
    rules: readonly PolicyRule[],
    subject: Subject,
    { protection, runsByDefault }: Pick<Reading, "protection" | "runsByDefault">,
  ): Promise<Ruling> {
    const names = (pattern?: string): boolean =>
      !protection || (pattern !== undefined && protection.isNamedBy(pattern));
    const candidates = rules.filter(
      (rule) => rule.decision !== "deny" && covers(rule, subject) && (rule.decision === "ask" || names(rule.match)),
    );
    const rule = await this.#firstHolding(candidates);
    const ruling = rule ? ruledBy(rule) : byDefault(runsByDefault, protection);
    if (ruling.decision === "allow") return ruling;

    // `git *` was remembered with other commands in mind than those that the host singled out with `git push *`.
    const singledOut = candidates.flatMap(({ decision, match }) => (decision === "ask" && match ? match : []));
    const opens = (pattern: string): boolean =>
      subject.is(pattern) && names(pattern) && singledOut.every((match) => isWithin(pattern, match));
    if (patternsGranted(this.#grants, effect).some(opens)) return GRANTED;
    const suggestions = protection ? [] : (subject.suggestions?.().filter(opens) ?? []);
    return suggestions.length > 0 ? { ...ruling, suggestions } : ruling;
  }

  /** For an action that does not show its target, and that no rule denies. */
  async ruleOnUnknown(rules: readonly PolicyRule[], runsByDefault: boolean): Promise<Ruling> {
    // Nothing shows that the target is clear of a narrowed deny or ask, so someone has to look.
    const doubt = await this.#firstHolding(rules.filter(({ decision, match }) => decision !== "allow" && match));
    if (doubt) return { ...ruledBy(doubt), decision: "ask" };
    const rule = await this.#firstHolding(
      rules.filter(
        ({ decision, match, except, readOnly }) =>
          decision === "ask" || (decision === "allow" && !match && !except && !readOnly),
      ),
    );
    return rule ? ruledBy(rule) : byDefault(runsByDefault);
  }

  /** The first of the rules whose predicate, if it has one, holds. */
  async #firstHolding(rules: readonly PolicyRule[]): Promise<PolicyRule | undefined> {
    for (const rule of rules) {
      this.asking = rule;
      if (rule.when && !this.#answers.has(rule)) this.#answers.set(rule, Boolean(await rule.when(this.call)));
      this.asking = undefined;
      if (this.#answers.get(rule) ?? true) return rule;
    }
    return undefined;
  }
}

function byDefault(runs: boolean, protection?: Protection): Ruling {
  if (protection)
    return { decision: "ask", by: "default", rule: protection.name, reason: protection.reason, grants: [] };
  return { decision: runs ? "allow" : "ask", by: "default", grants: [] };
}

/** Whether a pattern is as narrow as another, going by their text. */
function isWithin(pattern: string, wider: string): boolean {
  const text = wider.replace(/^\.\//, "").replace(/\/$/, "/**");
  return [pattern, `${pattern} `, `./${pattern}`].some((form) => matchesWildcard(text, form));
}
