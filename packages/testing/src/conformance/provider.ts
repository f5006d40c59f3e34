import assert from "node:assert/strict";
import { TurnwiseError } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import { agentCases } from "./agent-cases.ts";
import { contentRuleCase, controlCases } from "./control-cases.ts";
import { crashCase } from "./crash-case.ts";
import { faultCases } from "./fault-cases.ts";
import { folderCases } from "./folder-cases.ts";
import { deleteCase, redactCase, statusCase } from "./home-cases.ts";
import { hostCases } from "./host-cases.ts";
import { type Case, Rig, type Setup } from "./rig.ts";
import { sandboxCase } from "./sandbox-case.ts";
import { secretCases } from "./secret-cases.ts";
import { toolCases } from "./tool-cases.ts";
import { closeCase, turnCases } from "./turn-cases.ts";

/** Starting an agent is what takes time, so each case goes on in the session of the one before where it can. */
const cases = [
  statusCase,
  ...turnCases,
  ...agentCases,
  ...toolCases,
  ...faultCases,
  contentRuleCase,
  ...secretCases,
  ...controlCases,
  deleteCase,
  ...folderCases,
  redactCase,
  sandboxCase,
  ...hostCases,
  crashCase,
  closeCase,
];

const modelCases = new Set([...turnCases, ...toolCases, ...faultCases, closeCase]);

/** The cases that `omit` names, in the suite's order. */
function omittedCases(omit: readonly string[]): Case[] {
  const names = ["agent cases", ...cases.map((entry) => entry.name)];
  const unknown = omit.find((name) => !names.includes(name));
  if (unknown !== undefined) {
    const remedy = `Name one of: ${names.join(", ")}.`;
    throw new TurnwiseError({ code: "invalid-input", problem: `There is no case "${unknown}" to omit.`, remedy });
  }
  return cases.filter((entry) => omit.includes(entry.name) || (omit.includes("agent cases") && !modelCases.has(entry)));
}

/** The suite brings no runner: give it the functions of yours. */
export interface ProviderConformanceOptions {
  /** Begins the name of each test. */
  name: string;
  /** The runner's. Vitest and `node:test` report skips; a runner that passes no context shows them as passed. */
  test(name: string, body: () => Promise<void>): unknown;
  /** The runner's. With it the cases share one warm session; without it each starts and closes its own. */
  afterAll?: ((body: () => Promise<void>) => unknown) | undefined;
  /** Points the provider at this server, which the suite starts and closes. */
  setup: Setup;
  /** The cases that this provider cannot pass, each with the reason. A name that no case has throws. */
  skip?: Record<string, string> | undefined;
  /**
   * Cases that would be skipped, to leave out of the report. `"agent cases"` names all that no model can run.
   * One more test fails if any of them applies after all and has no reason in `skip`.
   */
  omit?: readonly string[] | undefined;
}

/** Registers the tests that every model and agent must pass. What it declares decides which of them apply. */
export function providerConformance(options: ProviderConformanceOptions): void {
  checkOptionNames("providerConformance()", options, {
    name: true,
    test: true,
    afterAll: true,
    setup: true,
    skip: true,
    omit: true,
  });
  const { name, test, afterAll, setup, skip = {}, omit = [] } = options;
  const omitted = omittedCases(omit);
  const reasons = new Map(Object.entries(skip));
  const names = cases.map((entry) => entry.name);
  for (const [skipped, reason] of reasons) {
    if (names.includes(skipped) && reason) continue;
    const remedy = `Give a reason, for one of: ${names.join(", ")}.`;
    throw new TurnwiseError({ code: "invalid-input", problem: `"${skipped}" cannot be skipped like this.`, remedy });
  }

  let shared: Rig | undefined;
  afterAll?.(async () => shared?.close());

  async function runCase(entry: Case): Promise<string | undefined> {
    // The rig is taken, not borrowed: a case that fails or times out leaves the next a fresh one.
    const idle = shared;
    shared = undefined;
    const rig = idle ?? (await Rig.open(setup));
    let reusable = false;
    try {
      const reason = entry.unless?.(rig.provider, rig.subject) || (await entry.run(rig));
      reusable = afterAll !== undefined && entry !== closeCase;
      return typeof reason === "string" ? reason : undefined;
    } finally {
      if (reusable && !shared) shared = rig;
      else await rig.close();
    }
  }

  for (const entry of cases) {
    if (omitted.includes(entry)) continue;
    // A rest parameter, because some runners take a named one for a callback to wait for.
    test(`${name}: ${entry.name}`, async (...[context]: { skip?(reason: string): void }[]) => {
      const reason = reasons.get(entry.name) ?? (await runCase(entry));
      if (reason) context?.skip?.(reason);
    });
  }

  if (omitted.length === 0) return;
  test(`${name}: omits only cases that would be skipped`, async () => {
    for (const entry of omitted) {
      const reason = reasons.get(entry.name) ?? (await runCase(entry));
      assert.ok(reason, `The case "${entry.name}" applies to this provider. Take it out of \`omit\`.`);
    }
  });
}
