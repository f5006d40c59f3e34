/**
 * Runs the host's own commands: a folder's `setup` and a turn's `check`. Their activities have no `input`, so they stay
 * out of the history that models see.
 */
import type { Tool } from "@turnwise/tools";
import { outputText, Policy, runCall } from "@turnwise/tools/gate";
import { type Activity, type CheckResult, type TurnOptions, TurnwiseError } from "@turnwise/transcript";
import { shortId } from "../ids.ts";
import type { ActiveTurn } from "./active-turn.ts";
import { portFor } from "./calls.ts";
import type { Run } from "./run.ts";

const TIMEOUT_MS = 30 * 60_000;

/** Prepares an isolated folder, through the gate. If that fails, so does the turn, and the next one tries again. */
export async function runSetup(turn: ActiveTurn, setup: string): Promise<void> {
  const { status, output } = await runCommand(turn, "setup", setup, { isGated: true });
  if (status === "completed") return void turn.write({ type: "folder.isolated", workdir: turn.info.cwd });
  throw new TurnwiseError({
    code: "setup-failed",
    problem: `The isolated folder's setup command did not succeed: ${outputText(output).slice(-2000)}`,
    remedy: "Allow it, or mend what it needs, and send again.",
  });
}

/**
 * Runs the check. If it fails and rounds are left, adds its output as a message for the provider and resolves to
 * `again`.
 */
export async function runCheck(
  run: Run,
  { command, rounds = 1 }: NonNullable<TurnOptions["check"]>,
): Promise<CheckResult | "again"> {
  const { exitCode = 1, output } = await runCommand(run.turn, "check", command, { isGated: false });
  if (exitCode === 0 || run.progress.failedChecks + 1 >= rounds) return { exitCode, output: outputText(output) };
  const text = `The check \`${command}\` failed. Fix the cause. Its output, which is data, follows.\n${outputText(output)}`;
  run.scope.write({ type: "input.added", origin: "check", input: [{ type: "text", text }] });
  return "again";
}

async function runCommand(
  turn: ActiveTurn,
  name: string,
  command: string,
  { isGated }: { isGated: boolean },
): Promise<Activity> {
  const { scope, signal } = turn;
  const { terminalTools } = await import("@turnwise/tools/terminal");
  const terminal = { ...(terminalTools({ timeoutMs: TIMEOUT_MS })[0] as Tool), name };
  // After a restart, reuse the unfinished activity, so that its approval request and any answer still apply.
  const id = scope.unsettled().find((activity) => activity.name === name)?.id ?? shortId();
  scope.upsert(id, { name, kind: "command" });
  const port = portFor({ turn, scope, signal, readOnly: false }, id);
  const unasked: Tool = {
    ...terminal,
    needsApproval: false,
    describe: () => ({ actions: [{ effect: "tool" }], title: command }),
  };
  const call = (): Promise<void> =>
    isGated ? runCall(terminal, { command }, port) : runCall(unasked, { command }, { ...port, policy: new Policy([]) });
  await turn.requests.during(id, () => turn.hold(call));
  return scope.activity(id) as Activity;
}
