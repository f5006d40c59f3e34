import { sep } from "node:path";
import { type Action, messageOf } from "@turnwise/transcript";
import { BoundedCache, bytesOf } from "@turnwise/transcript/cache";
import type { CallContext } from "@turnwise/transcript/plugin";
import type { Coverage, VendorTool } from "@turnwise/transcript/provider";
import type { Confinement, FileRules } from "@turnwise/transcript/sandbox";
import { mainEffect } from "./grants.ts";
import { GRANTED, Judge } from "./judge.ts";
import { judgeCommand } from "./judge-command.ts";
import { readAction } from "./read-action.ts";
import { startingAt } from "./relative-pattern.ts";
import { checkRules, exceptionsOf, type PolicyCall, type PolicyRule, readOnlyCommands, ruleName } from "./rules.ts";
import { type Ruling, ruledBy, strictest } from "./ruling.ts";
import { matchesWildcard } from "./wildcard.ts";

export type { PolicyCall, PolicyRule, Ruling };

const READ_ONLY = "read-only role or turn";
const NO_WRITES: PolicyRule = { effect: "write", decision: "deny", name: READ_ONLY };
const ONLY_LOOKING: PolicyRule = {
  effect: "command",
  decision: "deny",
  name: READ_ONLY,
  reason: "Only plain commands that look may run, such as ls, cat, rg and git diff, with no variables or redirects.",
};

const AUTO: PolicyRule[] = [
  { effect: "command", decision: "allow", name: "auto in the sandbox" },
  { effect: "write", match: "**", decision: "allow", name: "auto in the sandbox" },
];

/** The host's rules. It decides, and neither asks anyone nor remembers anything. */
export class Policy {
  readonly rules: readonly PolicyRule[];
  readonly dataPaths: readonly string[];
  readonly #moved = new BoundedCache<Policy>(4 * 2 ** 20);
  #isReadOnly = false;

  /** `dataPaths` are where Turnwise keeps its own data. Throws `invalid-config` for a malformed rule. */
  constructor(rules: readonly PolicyRule[], dataPaths: readonly string[] = []) {
    checkRules(rules);
    this.dataPaths = dataPaths;
    this.rules = Object.freeze(
      rules.map((rule) => Object.freeze({ ...rule, ...(Array.isArray(rule.except) && { except: [...rule.except] }) })),
    );
  }

  /** The policy for a turn or a worker that may only look. */
  readOnly(): Policy {
    if (this.#isReadOnly) return this;
    const policy = new Policy([NO_WRITES, ...this.rules, ...readOnlyCommands], this.dataPaths);
    policy.#isReadOnly = true;
    return policy;
  }

  /** The policy for a confined turn that works unasked. The host's own rules come first. */
  auto(): Policy {
    return this.#with([...this.rules, ...AUTO]);
  }

  /** This policy in a copy of `project`: a rule that names the project's files by their full path covers the copies too. */
  movedFrom(project: string | undefined): Policy {
    if (project === undefined) return this;
    const rules = this.rules.flatMap((rule) => {
      const match = rule.effect !== "command" && rule.match && startingAt(project, rule.match);
      if (!match || match === rule.match) return rule;
      const except = rule.except && exceptionsOf(rule).map((pattern) => startingAt(project, pattern));
      return [rule, { ...rule, match, except }];
    });
    if (rules.length === this.rules.length) return this;
    // A warm session is kept only while its policy is the same object.
    const policy = this.#moved.get(project) ?? this.#with(rules);
    this.#moved.set(project, policy, bytesOf(rules));
    return policy;
  }

  /** This policy for a conversation that has a folder of its own, and must leave the project's alone. */
  isolatedFrom(project: string): Policy {
    const match = `${project.replaceAll(sep, "/").replace(/[\\*?[\]{}()!+@|]/g, "\\$&")}/**`;
    const reason = "Work in your own folder. The user merges it into the project.";
    const rule = { effect: "write", match, except: "**", decision: "deny", name: "isolated folder", reason } as const;
    return this.#with([rule, ...this.rules]);
  }

  #with(rules: readonly PolicyRule[]): Policy {
    const policy = new Policy(rules, this.dataPaths);
    policy.#isReadOnly = this.#isReadOnly;
    return policy;
  }

  /** The strictest ruling among the call's actions. It never rejects: what cannot be decided is denied. */
  async decide(call: PolicyCall, grants: ReadonlySet<string>): Promise<Ruling> {
    const judge = new Judge(call, this.rules, grants, this.dataPaths);
    try {
      const rulings: Ruling[] = [];
      for (const action of call.actions.length > 0 ? call.actions : [{ effect: "tool" } as const]) {
        const { suggestions, ...ruling } = await this.#decideAction(judge, action);
        rulings.push(suggestions && action.effect === mainEffect(call.actions) ? { ...ruling, suggestions } : ruling);
      }
      return strictest(rulings);
    } catch (error) {
      return {
        decision: "deny",
        ...(judge.asking ? { by: "rule", rule: ruleName(judge.asking) } : { by: "default" }),
        reason: `The policy could not decide: ${messageOf(error)}`,
        grants: [],
      };
    }
  }

  /** For a file that goes to a model without a call, such as `AGENTS.md`. */
  async deniesRead(target: string, call: CallContext): Promise<boolean> {
    // With no deny rule, a turn need not load the glob libraries.
    if (!this.rules.some(({ decision }) => decision === "deny")) return false;
    return (await this.decide(readOf(target, call), new Set())).decision === "deny";
  }

  /** Names the deny and ask rules that an agent with this coverage could act against. */
  unenforced(coverage: Coverage, isConfined = false): string[] {
    const hasHole = Object.values(coverage).some(({ level }) => level !== "enforced");
    const names = [...(this.#isReadOnly ? [ONLY_LOOKING] : []), ...this.rules]
      .filter(({ decision }) => decision !== "allow")
      .filter((rule) => !(isConfined && (rule.effect === "network" || (rule.effect && isFileDenial(rule)))))
      .filter(({ effect, tool }) => (effect ? coverage[effect].level !== "enforced" : !tool && hasHole))
      .map(ruleName);
    return [...new Set(names)];
  }

  /** Names the deny and ask rules that a call to one of these tools could meet. */
  restricting(tools: readonly VendorTool[]): string[] {
    const covers = (rule: PolicyRule, { name, effect }: VendorTool): boolean =>
      (rule.effect ?? effect) === effect && (!rule.tool || matchesWildcard(rule.tool, name));
    const rules = this.rules.filter((rule) => rule.decision !== "allow" && tools.some((tool) => covers(rule, tool)));
    return [...new Set(rules.map(ruleName))];
  }

  /** What a sandbox keeps from a program under these rules. */
  async confinedFiles(call: CallContext, folders: Parameters<Confinement["files"]>[0]): Promise<FileRules> {
    const mayRead = async (target: string): Promise<boolean> => {
      const { decision, by } = await this.decide(readOf(target, call), new Set());
      return decision === "allow" && by === "rule";
    };
    const sources = { ...folders, cwd: call.cwd, dataPaths: this.dataPaths, mayRead };
    return (await import("./confined-files.ts")).confinedFiles({ ...sources, rules: this.rules.filter(isFileDenial) });
  }

  async #decideAction(judge: Judge, action: Action): Promise<Ruling> {
    const { effect } = action;
    if (effect === "command") return judgeCommand(judge, action, this.#isReadOnly ? ruledBy(ONLY_LOOKING) : undefined);
    const { needsApproval } = judge.call;
    const rules = judge.rulesFor(effect);
    const reading = await readAction(judge, action);
    const denial = await judge.denial(rules, reading);
    if (denial) return denial;
    // Nothing shows what such a tool changes, so no rule or grant lets it run unseen in a turn that may only look.
    if (this.#isReadOnly && effect === "tool" && needsApproval) {
      return { decision: "ask", by: "rule", rule: READ_ONLY, grants: [] };
    }
    if (judge.isGranted(reading)) return GRANTED;

    const { subjects, grant, protection } = reading;
    const runsByDefault = needsApproval === undefined ? reading.runsByDefault : !needsApproval;
    const ruling = subjects[0]
      ? await judge.ruleOn(effect, rules, subjects[0], { protection, runsByDefault })
      : await judge.ruleOnUnknown(rules, runsByDefault);
    return ruling.decision === "ask" && grant !== undefined ? { ...ruling, grants: [grant] } : ruling;
  }
}

function readOf(target: string, call: CallContext): PolicyCall {
  return { ...call, tool: "read", input: {}, actions: [{ effect: "read", target }] };
}

/** A sandbox sees no call, so it takes a predicate as holding. A rule that is only a predicate is left to the gate. */
function isFileDenial({ decision, effect, tool, match, when }: PolicyRule): boolean {
  const isAboutFiles = effect === undefined || effect === "read" || effect === "write";
  return decision === "deny" && isAboutFiles && !tool && (!when || match !== undefined);
}
