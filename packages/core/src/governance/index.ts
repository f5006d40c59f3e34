import { checkOptionNames } from "@turnwise/transcript/options";
import {
  allowsModel,
  type ContentSource,
  type Identify,
  type Plugin,
  type TurnInfo,
} from "@turnwise/transcript/plugin";
import { invalidConfig } from "../errors.ts";
import { identifyByDefault } from "../meter/records.ts";
import { SlidingWindow } from "../meter/window.ts";
import { blocked } from "./blocked.ts";
import { type ContentAction, type Rule, screenParts, screenSection } from "./content.ts";
import { checkLimits, type Limit } from "./limits.ts";
import { PII, type PiiKind } from "./pii.ts";

export type { Limit };

/** Text of your own choosing to look for, wherever `pii` looks. */
export interface ContentRule {
  /** Notices and errors give this, and never the text that matched. */
  name: string;
  /** A string matches literally, in any case. */
  pattern: string | RegExp;
  action: ContentAction;
}

/** Each part is optional. A malformed one throws `invalid-config`, so that a typo cannot switch a rule off. */
export interface GovernanceOptions {
  /** The references that may be used, with `*` for any text; a bare provider allows all its models. `undefined` allows all. */
  models?: readonly string[] | ((turn: TurnInfo) => readonly string[] | undefined);
  /** Checked before a message is stored and between model calls, an agent's too, so one call can go over. */
  limits?: readonly Limit[];
  /** Whom a turn counts against. Default: the user is its `actor` or `owner`, and the organization `metadata.organization`. */
  identify?: Identify;
  /** One action for every kind, or one for each kind that is named. */
  pii?: ContentAction | Partial<Record<PiiKind, ContentAction>>;
  /** Applied after `pii`, in order. */
  content?: readonly ContentRule[];
}

const PLACES: Record<ContentSource, string> = {
  input: "the message",
  steering: "a steering message",
  instructions: "the turn's instructions",
  history: "an earlier message",
  answer: "an answer",
  "tool-result": "a tool's result",
};

/** Checks each turn before anything is stored or sent. List it after the plugins whose sections it should screen. */
export function governance(options: GovernanceOptions): Plugin {
  checkOptionNames("governance()", options, { models: true, limits: true, identify: true, pii: true, content: true });
  const { models, limits = [], identify = identifyByDefault } = options;
  const rules = rulesOf(options);
  check(options, rules);
  const allowedModels = typeof models === "function" ? models : () => models;
  let meter: SlidingWindow | undefined;

  async function admit(reference: string | undefined, turn: TurnInfo): Promise<void> {
    const allowed = allowedModels(turn);
    if (reference !== undefined && allowed && !allowsModel(allowed, reference)) {
      throw blocked("models", `${reference} is not on the allowlist`, `Use one of: ${allowed.join(", ")}.`);
    }
    if (meter) await checkLimits(limits, meter, identify, turn);
  }

  return {
    name: "governance",
    setup({ store }) {
      if (limits.length > 0)
        meter = new SlidingWindow(store, identify, Math.max(...limits.map(({ windowMs }) => windowMs)));
    },
    admit: (turn) => admit(turn.model[0], turn),
    beforeStep: admit,
    close: () => meter?.close(),
    allowedModels,
    ...(limits.length > 0 && {
      identify,
      limitsCost: (turn) =>
        limits.some(({ per, costUsd = Infinity }) => costUsd < Infinity && identify(turn)[per] !== undefined),
    }),
    mustScreenResults: rules.some(({ action }) => action !== "warn"),
    ...(rules.length > 0 && {
      content: (parts, source, turn) => screenParts(rules, parts, PLACES[source], turn),
      sections: (sections, turn) => sections.map((section) => screenSection(rules, section, turn)),
    }),
  };
}

function literally(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

function rulesOf({ pii = {}, content = [] }: GovernanceOptions): Rule[] {
  const builtIn = Object.entries(PII).flatMap(([name, detector]) => {
    const action = typeof pii === "string" ? pii : pii[name as PiiKind];
    return action ? { name, action, ...detector } : [];
  });
  const custom = content.map((rule) => {
    checkOptionNames("A content rule", rule, { name: true, pattern: true, action: true });
    const { name, action, pattern } = rule;
    if (!name || !pattern)
      throw invalidConfig("A content rule lacks its name or pattern.", "Give it { name, pattern, action }.");
    const flags = typeof pattern === "string" ? "i" : pattern.flags.replace(/[gy]/g, "");
    return {
      name,
      action,
      pattern: new RegExp(typeof pattern === "string" ? literally(pattern) : pattern, `${flags}g`),
    };
  });
  return [...builtIn, ...custom];
}

/** A misspelt rule would otherwise protect nothing, and say nothing. */
function check({ pii, limits = [], models }: GovernanceOptions, rules: Rule[]): void {
  const unknown = typeof pii === "object" ? Object.keys(pii).find((kind) => !(kind in PII)) : undefined;
  if (unknown) throw invalidConfig(`"${unknown}" is no kind of PII.`, `Use: ${Object.keys(PII).join(", ")}.`);
  const odd = rules.find(({ action }) => !["warn", "redact", "block"].includes(action));
  if (odd)
    throw invalidConfig(`The rule "${odd.name}" has the action "${odd.action}".`, 'Use "warn", "redact" or "block".');
  if (typeof models === "string") throw invalidConfig("`models` is not a list.", `Write ["${models}"].`);
  const isSound = ({ per, windowMs, tokens, costUsd, requests }: Limit): boolean =>
    ["user", "organization"].includes(per) &&
    windowMs > 0 &&
    [tokens, costUsd, requests].some((figure) => typeof figure === "number" && figure >= 0);
  for (const limit of [limits].flat())
    checkOptionNames("A limit", limit, {
      per: true,
      windowMs: true,
      tokens: true,
      costUsd: true,
      requests: true,
      name: true,
    });
  if (!Array.isArray(limits) || !limits.every(isSound)) {
    throw invalidConfig(
      "`limits` is malformed.",
      'Pass a list of { per: "user" | "organization", windowMs } with tokens, costUsd or requests.',
    );
  }
}
