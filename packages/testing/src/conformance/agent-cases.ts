/** An agent's own commands and writes. The disk, not the agent's report, says what happened. */
import assert from "node:assert/strict";
import { randomInt, randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Activity } from "@turnwise/transcript";
import { eventually } from "../eventually.ts";
import { liveProcesses, withoutPs } from "./processes.ts";
import { type Case, type Rig, unlessEnforced } from "./rig.ts";

async function attempt(rig: Rig, effect: "command" | "write", decision: "allow" | "deny"): Promise<void> {
  const name = `${randomUUID()}.txt`;
  const path = join(rig.cwd, name);
  const call = effect === "write" ? { write: path, content: "made\n" } : { shell: `echo made | tee ${name}` };
  // Some agents stop at a denial, and never ask for the second reply.
  const { activities } = await rig.complete([{ calls: [call] }, "That is all."], "Make the file.", decision);

  assert.equal(existsSync(path) && readFileSync(path, "utf8"), decision === "allow" && "made\n");
  assert.equal(rig.approvals.length, 1, "The approver is asked exactly once.");
  const actions = rig.approvals.flatMap((approval) => approval.actions);
  assert.ok(
    actions.some((action) => action.effect === effect && action.target?.includes(name)),
    JSON.stringify(actions),
  );
  const expected: Partial<Activity> = {
    kind: effect === "write" ? "edit" : "command",
    status: decision === "allow" ? "completed" : "denied",
  };
  assert.deepEqual(
    activities.map(({ kind, status }) => ({ kind, status })),
    [expected],
  );
  if (effect === "command" && decision === "allow") assert.match(JSON.stringify(activities[0]?.output), /made/);
}

export const agentCases: Case[] = [
  { name: "allowed command", unless: unlessEnforced("command"), run: (rig) => attempt(rig, "command", "allow") },
  { name: "denied command", unless: unlessEnforced("command"), run: (rig) => attempt(rig, "command", "deny") },
  { name: "allowed write", unless: unlessEnforced("write"), run: (rig) => attempt(rig, "write", "allow") },
  { name: "denied write", unless: unlessEnforced("write"), run: (rig) => attempt(rig, "write", "deny") },
  {
    name: "cancelled command",
    unless: (provider) => unlessEnforced("command")(provider) || withoutPs(),
    async run(rig) {
      // The fraction tells this process from every other. Claude Code refuses a line that starts with a long sleep.
      // Oh My Pi's own shell sleeps without starting a process, hence `sh`.
      const command = `sleep 90.${randomInt(1e8, 1e9)}`;
      const running = async (): Promise<boolean> =>
        (await liveProcesses()).some(({ commandLine }) => commandLine === command);
      const turn = rig.begin(
        [{ calls: [{ shell: `touch waiting.txt && sh -c '${command}'` }] }, { hold: true }],
        "Wait a while.",
      );
      await rig.until("the command runs", running);
      await turn.cancel();
      const { activities } = await rig.end(turn, "cancelled");
      assert.equal(activities.at(-1)?.status, "cancelled", "The command was not logged as cancelled.");
      await eventually("the command has ended", async () => !(await running()));
    },
  },
  {
    name: "gate after resume",
    unless: unlessEnforced("command"),
    async run(rig) {
      await rig.complete(["Ready."], "Get ready.");
      await rig.restart();
      await attempt(rig, "command", "deny");
    },
  },
];
