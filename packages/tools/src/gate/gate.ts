/** The one path that every action takes: validate, decide, ask, run, record. */
import { isDeepStrictEqual } from "node:util";
import {
  type Activity,
  type Answer,
  type ApprovalRequest,
  type Artifact,
  messageOf,
  type Verdict,
} from "@turnwise/transcript";
import type { CallContext, Intent, Tool, ToolContext, ToolResult } from "@turnwise/transcript/plugin";
import type { Policy, Ruling } from "../policy/policy.ts";
import { normalizeResult } from "../tool-result.ts";
import { untilAborted } from "./abort.ts";
import { screenDiffs, screenIntent } from "./screen.ts";

/** How an approval ended. With no `answer`, nobody gave one, which is a denial. */
export interface Resolution {
  /** Absent when the request was withdrawn or nobody could answer. */
  answer?: Answer;
  by: Verdict["by"];
  /** The diffs that the approver saw, when the request was opened by an earlier run of this call. */
  diffs?: Intent["diffs"];
}

/** An approval before the turn has given it an id and a place. */
export type ApprovalDraft = Pick<
  ApprovalRequest,
  "kind" | "tool" | "input" | "actions" | "title" | "diffs" | "editable" | "rule"
>;

/** One call's link to the turn that it is part of. */
export interface CallPort extends Pick<ToolContext, "callId" | "signal" | "progress" | "ask"> {
  context: CallContext;
  policy: Policy;
  grants: ReadonlySet<string>;
  /** Whether an earlier run of this call asked for approval. That answer counts, whatever was granted since. */
  asked?: boolean;
  record(changes: Partial<Activity>, artifacts?: Artifact[]): void;
  /** Resolves once the store has all that was recorded. */
  commit(): Promise<void>;
  /** `grants` is what an answer with `remember` would allow from then on. */
  approve(request: ApprovalDraft, grants: string[]): Promise<Resolution>;
  /** Lets plugins rewrite a result before it is recorded. */
  screen(result: ToolResult): Promise<ToolResult>;
  /** The same for whatever else a host tool has to say: an error from `describe`, a title, a diff. */
  screenText?(text: string): Promise<string>;
}

/** An action that wants to run: a host tool's call, or one of an agent's own. */
export interface Candidate {
  name: string;
  input: unknown;
  needsApproval: boolean | undefined;
  /** Whether an approver may change the input. */
  editable: boolean;
  /** Validates an input and says what it would do. What it throws is the call's result. */
  examine(input: unknown): Promise<{ value: unknown; intent: Intent }>;
  /** Rewrites what `examine` says before anyone is shown it. */
  screenText?: CallPort["screenText"];
}

export type Admission =
  { allowed: true; value: unknown; edited: boolean; diffs?: Intent["diffs"] } | { allowed: false; reason: string };

/** Runs a host tool's call and records how it ended. It rejects only when the turn itself has to stop. */
export async function runCall(tool: Tool, input: unknown, port: CallPort): Promise<void> {
  const admission = await admit({ ...candidateOf(tool, input, port.context), screenText: port.screenText }, port);
  if (!admission.allowed) return;

  const { isError, artifacts, output, attachments, diffs, exitCode } = await port.screen(
    await execute(tool, admission, port),
  );
  const shown = port.screenText ? await screenDiffs(diffs, port.screenText) : diffs;
  port.signal.throwIfAborted();
  port.record({ status: isError ? "failed" : "completed", output, attachments, diffs: shown, exitCode }, artifacts);
}

/** Decides whether an action may start. When it may, `running` is in the store by the time this resolves. */
export async function admit(candidate: Candidate, port: CallPort): Promise<Admission> {
  const first = await judge(candidate, candidate.input, port);
  if ("problem" in first) return refuse(port, "failed", first.problem);
  const { decision } = first.ruling;
  if (decision === "deny" || (decision === "allow" && !port.asked))
    return conclude(port, first, verdictOf(first.ruling));

  const { name: tool, input, editable } = candidate;
  const { rule, grants } = first.ruling;
  const request = { kind: "approval", tool, input, ...first.intent, editable, rule } as const;
  const { answer, by, diffs = first.intent.diffs } = await port.approve(request, grants);
  const verdict: Verdict = {
    decision: answer?.decision ?? "deny",
    by,
    rule,
    actor: answer?.actor,
    reason: answer?.reason,
  };
  if (verdict.decision === "deny" || answer?.input === undefined) {
    return conclude(port, { ...first, intent: { ...first.intent, diffs } }, verdict);
  }
  if (!editable) {
    return conclude(port, first, {
      ...verdict,
      decision: "deny",
      reason: "The approver changed the input, which this agent cannot take.",
    });
  }

  const second = await judge(candidate, answer.input, port);
  if ("problem" in second)
    return refuse(port, "failed", `The approver changed the input. ${second.problem}`, { verdict });
  // The approver has seen this input, having written it, so only a deny rule can still stop it.
  return conclude(port, second, second.ruling.decision === "deny" ? verdictOf(second.ruling) : verdict, {
    input: answer.input,
  });
}

interface Judged {
  value: unknown;
  /** As it is shown and recorded. */
  intent: Intent;
  /** The diffs that the tool gave, and what plugins made of them. */
  screened?: { from: Intent["diffs"]; to: Intent["diffs"] };
  ruling: Ruling;
}

async function judge(candidate: Candidate, input: unknown, port: CallPort): Promise<Judged | { problem: string }> {
  const examined = await untilAborted(
    port.signal,
    candidate.examine(input).catch((error) => ({ problem: messageOf(error) })),
  );
  const { name: tool, needsApproval, screenText } = candidate;
  if ("problem" in examined) return screenText ? { problem: await screenText(examined.problem) } : examined;
  const call = { ...port.context, tool, input: examined.value, actions: examined.intent.actions, needsApproval };
  const ruling = await untilAborted(port.signal, port.policy.decide(call, port.grants));
  if (!screenText) return { ...examined, ruling };
  const intent = await screenIntent(examined.intent, screenText);
  return { ...examined, intent, screened: { from: examined.intent.diffs, to: intent.diffs }, ruling };
}

async function conclude(
  port: CallPort,
  { value, intent, screened }: Judged,
  verdict: Verdict,
  edit?: { input: unknown },
): Promise<Admission> {
  port.signal.throwIfAborted();
  const known = { ...edit, verdict, title: intent.title, diffs: intent.diffs };
  if (verdict.decision === "deny") {
    // A diff quotes the file, which may be the very one that the rule protects.
    const diffs = verdict.by === "rule" ? undefined : intent.diffs;
    return refuse(port, "denied", denialText(verdict), { ...known, diffs });
  }
  port.record({ ...known, status: "running" });
  await port.commit();
  port.signal.throwIfAborted();
  // A tool compares the approved diffs with its own, so it must not take a redaction for a change to the file.
  const diffs = screened && isDeepStrictEqual(screened.to, intent.diffs) ? screened.from : intent.diffs;
  return { allowed: true, value, edited: edit !== undefined, diffs };
}

function refuse(port: CallPort, status: "failed" | "denied", reason: string, known?: Partial<Activity>): Admission {
  port.record({ ...known, status, output: reason });
  return { allowed: false, reason };
}

function verdictOf({ decision, by, rule, reason }: Ruling): Verdict {
  return { decision: decision === "allow" ? "allow" : "deny", by, rule, reason };
}

function denialText({ by, rule, reason }: Verdict): string {
  const causes: Record<string, string> = {
    rule: `by the rule "${rule}"`,
    timeout: "because nobody approved it in time",
    "no-approver": "because it needs approval and nobody could be asked",
    withdrawn: "because its request was withdrawn",
  };
  return `This call was denied ${causes[by] ?? "by the user"}, and did not run.${reason ? ` Reason: ${reason}` : ""}`;
}

function candidateOf(tool: Tool, input: unknown, context: CallContext): Candidate {
  return {
    name: tool.name,
    input,
    needsApproval: tool.needsApproval,
    editable: true,
    async examine(raw) {
      // A tool may change its argument, and the log must keep what was asked for.
      const validation = await tool.validate(structuredClone(raw));
      if (!validation.ok) throw new Error(`Invalid arguments for ${tool.name}: ${validation.problem}`);
      return { value: validation.value, intent: await tool.describe(validation.value, context) };
    },
  };
}

async function execute(tool: Tool, admitted: Admission & { allowed: true }, port: CallPort): Promise<ToolResult> {
  const { value, diffs: approvedDiffs } = admitted;
  const { callId, progress, ask } = port;
  const call = { ...port.context, tool: tool.name, input: value, needsApproval: tool.needsApproval };
  const consult: ToolContext["consult"] = async (action) =>
    (await port.policy.decide({ ...call, actions: [action] }, port.grants)).decision;
  const signal =
    tool.timeoutMs === undefined ? port.signal : AbortSignal.any([port.signal, AbortSignal.timeout(tool.timeoutMs)]);
  try {
    return normalizeResult(
      await untilAborted(
        signal,
        tool.execute(value, { ...port.context, callId, signal, progress, ask, approvedDiffs, consult }),
      ),
    );
  } catch (error) {
    port.signal.throwIfAborted();
    const timedOut = `${tool.name} was stopped after ${tool.timeoutMs} ms. It may have partly run.`;
    return { isError: true, output: signal.aborted ? timedOut : messageOf(error) };
  }
}
