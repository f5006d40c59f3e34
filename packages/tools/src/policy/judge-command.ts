/** Decides a command line: its commands by their rules, and then the files that it visibly reads and writes. */
import { resolve } from "node:path";
import type { Action } from "@turnwise/transcript";
import { GRANTED, type Judge } from "./judge.ts";
import { readAction } from "./read-action.ts";
import type { PolicyRule } from "./rules.ts";
import { type Ruling, strictest } from "./ruling.ts";
import type { CommandFiles, FileUse } from "./shell/files.ts";
import type { Subject } from "./subject.ts";

const TOO_MANY_FILES: Ruling = {
  decision: "ask",
  by: "default",
  reason: "The files that it would read cannot all be checked. Name fewer.",
  grants: [],
};

/** `unlessLooking` is the ruling on any command that does more than look, in a read-only turn. */
export async function judgeCommand(judge: Judge, action: Action, unlessLooking?: Ruling): Promise<Ruling> {
  const { target, cwd = "." } = action;
  const rules = judge.rulesFor("command");
  const runsByDefault = judge.call.needsApproval === false;
  const { line, ...reading } = { ...(await readAction(judge, action)), runsByDefault };
  const denial = await judge.denial(rules, reading);
  if (denial) return denial;

  const files = line && (await import("./shell/index.ts")).filesOf(line, resolve(judge.call.cwd, cwd));
  if (unlessLooking && !(files?.commands.length && files.commands.every(({ onlyLooks }) => onlyLooks)))
    return unlessLooking;
  const conclude = (rulings: Ruling[]): Ruling => {
    const ruling = strictest(rulings);
    if (ruling.decision === "deny" || reading.grant === undefined) return ruling;
    if (judge.isGranted(reading)) return GRANTED;
    return ruling.decision === "ask" ? { ...ruling, grants: [reading.grant] } : ruling;
  };
  if (!line) {
    // A line that is too large to read may name any file.
    return conclude([await judge.ruleOnUnknown(rules, runsByDefault), ...(target ? [TOO_MANY_FILES] : [])]);
  }

  const ruleOn = (subject: Subject, onlyLooks: boolean): Promise<Ruling> =>
    judge.ruleOn("command", onlyLooks ? rules : rules.filter(({ readOnly }) => !readOnly), subject, reading);
  const rulings: Ruling[] = files ? [] : [TOO_MANY_FILES];
  for (const [index, subject] of reading.subjects.entries()) {
    const command = files?.commands[index];
    const mayLook = command?.onlyLooks === true && rules.some(({ readOnly }) => readOnly);
    rulings.push(await ruleOn(subject, mayLook && (await mayReadAll(judge, command))));
  }

  const named = wordsOfAllowRules(rules, reading.subjects);
  for (const file of [...(files?.commands.flatMap((command) => command.files) ?? []), ...(files?.redirects ?? [])]) {
    const objection = await objectionTo(judge, file);
    if (objection && (objection.decision === "deny" || !named.has(file.written ?? ""))) rulings.push(objection);
  }

  const isAllowed = conclude(rulings).decision === "allow";
  for (const [index, { searches }] of files?.commands.entries() ?? []) {
    for (const search of searches.filter(({ startsProgram }) => isAllowed || !startsProgram)) {
      const found = await search.find();
      if (found.isPartial) {
        // Only a rule wider than `readOnlyCommands` lets it run unchecked, and only if no rule on reads could object.
        const wider = await ruleOn(reading.subjects[index] as Subject, false);
        const isDoubted = judge
          .rulesFor("read")
          .some(({ effect, decision, match }) => effect && match && decision !== "allow");
        if (wider.decision !== "allow" || isDoubted || unlessLooking) rulings.push(TOO_MANY_FILES);
      }
      for (const path of new Set(found.files)) {
        const objection = await objectionTo(judge, { effect: "read", path });
        if (objection) rulings.push(objection);
      }
    }
  }
  return conclude(rulings);
}

/** `node --env-file=.env *` names that file as well as a rule on reads would. */
function wordsOfAllowRules(rules: readonly PolicyRule[], subjects: readonly Subject[]): Set<string> {
  const patterns = rules.flatMap(({ decision, match, when }) =>
    decision === "allow" && match && !when && subjects.some((subject) => subject.is(match)) ? match : [],
  );
  return new Set(patterns.flatMap((pattern) => pattern.split(/[\s='"<>]+/)).filter((word) => /^[^*]+$/.test(word)));
}

/** Judges each path as a read of its own would be. */
async function mayReadAll(judge: Judge, { files }: CommandFiles): Promise<boolean> {
  const rules = judge.rulesFor("read");
  for (const { path } of files) {
    const reading = await judge.readPath("read", path);
    const [subject] = reading.subjects;
    if (!subject || (await judge.denial(rules, reading))) return false;
    if (!judge.isGranted(reading) && (await judge.ruleOn("read", rules, subject, reading)).decision === "ask")
      return false;
  }
  return true;
}

/** A command has its own rule, so its files need no allow. But a protected file, a deny, or an ask with a pattern holds. */
async function objectionTo(judge: Judge, { effect, path, written, isGuess }: FileUse): Promise<Ruling | undefined> {
  const rules = judge.rulesFor(effect).filter((rule) => {
    if (rule.decision === "allow") return true;
    if (rule.effect === undefined) return false;
    return rule.match !== undefined || (!isGuess && (rule.decision === "deny" || rule.except !== undefined));
  });
  const reading = await judge.readPath(effect, path);
  const [subject] = reading.subjects;
  if (!subject) return isGuess ? undefined : TOO_MANY_FILES;
  let ruling = await judge.denial(rules, reading);
  if (!ruling && judge.isGranted(reading)) return undefined;
  ruling ??= await judge.ruleOn(effect, rules, subject, { ...reading, runsByDefault: true });
  if (ruling.decision === "allow") return undefined;
  const advice = written === undefined ? " Leave that file out." : "";
  const reason = `The command would ${effect} ${written ?? path}.${ruling.reason ? ` ${ruling.reason}` : ""}${advice}`;
  return { decision: ruling.decision, by: ruling.by, rule: ruling.rule, reason, grants: [] };
}
