/** A host tool's call: through the gate, then run, screened and recorded. */
import { type Action, messageOf, TurnwiseError } from "@turnwise/transcript";
import type { CallContext, Tool, ToolContext, ToolResult } from "@turnwise/transcript/plugin";
import type { Ruling } from "../policy/policy.ts";
import { normalizeResult } from "../tool-result.ts";
import { untilAborted } from "./abort.ts";
import { callClient } from "./client-call.ts";
import { dataWriter } from "./data.ts";
import { readableDiffs } from "./diffs.ts";
import { type Admitted, admit, type CallPort, type Candidate, verdictFrom } from "./gate.ts";
import { screenDiffs } from "./screen.ts";

/** The longest that a timer can wait, about 25 days. A longer limit is none. */
const MAX_TIMER_MS = 2 ** 31 - 1;

/** Runs a host tool's call and records how it ended. It rejects only when the turn itself has to stop. */
export async function runCall(tool: Tool, input: unknown, port: CallPort): Promise<void> {
  const admission = await admit({ ...candidateOf(tool, input, port.context), screenText: port.screenText }, port);
  if (!admission.allowed) return;

  const { data, end: endData } = dataWriter(port);
  const result = await execute(tool, input, admission, { ...port, data });
  const source = { name: tool.name, input: admission.value, actions: admission.actions, isHostTool: true };
  let screened: ToolResult;
  try {
    await endData();
    screened = await port.screen(result);
    const diffs = screened.diffs && (await untilAborted(port.signal, readableDiffs(screened.diffs, source, port)));
    screened = { ...screened, diffs: port.screenText ? await screenDiffs(diffs, port.screenText) : diffs };
  } catch (error) {
    // The call has run, and the log must say so, even though nobody may see what came of it.
    port.record({ status: statusOf(result), output: withheld(error), withheld: true, exitCode: result.exitCode });
    throw error;
  }
  port.signal.throwIfAborted();
  const { artifacts, output, attachments, diffs, exitCode } = screened;
  port.record({ status: statusOf(screened), output, attachments, diffs, exitCode }, artifacts);
}

function statusOf({ isError }: ToolResult): "failed" | "completed" {
  return isError ? "failed" : "completed";
}

/** A `blocked` error names its rule. Any other might quote the result. */
function withheld(error: unknown): string {
  const cause = error instanceof TurnwiseError && error.code === "blocked" ? ` ${error.message}` : "";
  return `[The call ran, and its output was withheld.${cause}]`;
}

function needsApproval(tool: Tool): boolean | undefined {
  return tool.needsApproval === "deferred" || tool.needsApproval;
}

function candidateOf(tool: Tool, input: unknown, context: CallContext): Candidate {
  return {
    name: tool.name,
    input,
    needsApproval: needsApproval(tool),
    defers: tool.needsApproval === "deferred",
    editable: true,
    isHostTool: true,
    async examine(raw) {
      // A tool may change its argument, and the log must keep what was asked for.
      const validation = await tool.validate(structuredClone(raw));
      if (!validation.ok) throw new Error(`Invalid arguments for ${tool.name}: ${validation.problem}`);
      return { value: validation.value, intent: await tool.describe(validation.value, context) };
    },
  };
}

async function execute(tool: Tool, input: unknown, admitted: Admitted, port: CallPort): Promise<ToolResult> {
  const { value, diffs: approvedDiffs } = admitted;
  const { callId, progress, data, ask, launcher } = port;
  const call = { ...port.context, tool: tool.name, input: value, needsApproval: needsApproval(tool) };
  const decide = (action: Action): Promise<Ruling> => port.policy.decide({ ...call, actions: [action] }, port.grants);
  const consult: ToolContext["consult"] = async (action) => (await decide(action)).decision;
  const approved = [...admitted.approved];

  async function authorize(action: Action): Promise<boolean> {
    const ruling = await decide(action);
    if (ruling.decision !== "ask") return ruling.decision === "allow";
    const { rule, grants, suggestions } = ruling;
    const request = { kind: "approval", tool: tool.name, input, title: action.target } as const;
    // A call that starts over is first given the answers to its earlier requests, which may be about other actions.
    while (!approved.some((each) => isSame(each, action))) {
      const resolution = await port.approve(
        { ...request, actions: [action], editable: false, rule, suggestions },
        grants,
      );
      const verdict = verdictFrom(resolution, ruling);
      const isAllowed = verdict.decision === "allow" && resolution.answer?.input === undefined;
      port.record({ status: "running", ...(!isAllowed && { verdict: { ...verdict, decision: "deny" } }) });
      if (!isAllowed) return false;
      await port.commit();
      approved.push(...(resolution.actions ?? [action]));
    }
    return true;
  }

  const { timeoutMs = Infinity } = tool;
  const signal =
    timeoutMs <= MAX_TIMER_MS ? AbortSignal.any([port.signal, AbortSignal.timeout(Math.ceil(timeoutMs))]) : port.signal;
  try {
    if (tool.client) return await callClient(tool, tool.client, value, port);
    const context = {
      ...port.context,
      callId,
      signal,
      progress,
      data,
      ask,
      approvedDiffs,
      consult,
      authorize,
      launcher,
    };
    return normalizeResult(await untilAborted(signal, tool.execute(value, context)));
  } catch (error) {
    port.signal.throwIfAborted();
    const timedOut = `${tool.name} was stopped after ${timeoutMs} ms. It may have partly run.`;
    return { isError: true, output: signal.aborted ? timedOut : messageOf(error) };
  }
}

function isSame(first: Action, second: Action): boolean {
  return (["effect", "target", "cwd", "private"] as const).every((key) => first[key] === second[key]);
}
