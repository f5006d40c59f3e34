/** What every action passes before it runs: validate, decide, ask, record. */

import {
  type Action,
  type Activity,
  type Answer,
  type ApprovalRequest,
  type Artifact,
  messageOf,
  type ResultRequest,
  type Verdict,
} from "@turnwise/transcript";
import type { CallContext, Intent, ToolContext, ToolResult } from "@turnwise/transcript/plugin";
import { isDeepStrictEqual } from "../builtins.ts";
import { roundedNumberIn } from "../long-integers.ts";
import type { Policy, Ruling } from "../policy/policy.ts";
import { untilAborted } from "./abort.ts";
import { readableDiffs } from "./diffs.ts";
import { placeholderProblem } from "./placeholders.ts";
import { screenIntent } from "./screen.ts";

/** How an approval ended. With no `answer`, nobody gave one, which is a denial. */
export interface Resolution {
  /** Absent when the request was withdrawn or nobody could answer. */
  answer?: Answer;
  by: Verdict["by"];
  /** The diffs that the approver saw, when the request was opened by an earlier run of this call. */
  diffs?: Intent["diffs"];
  /** The actions that the approver saw, likewise. */
  actions?: Action[];
  /** Set when the request was made by another activity, which a restart cut off. */
  requestId?: string;
}

/** An approval before the turn has given it an id and a place. */
export type ApprovalDraft = Pick<
  ApprovalRequest,
  "kind" | "tool" | "input" | "actions" | "title" | "diffs" | "editable" | "rule" | "suggestions"
>;

/** The same for a client tool's call. */
export type ResultDraft = Pick<ResultRequest, "kind" | "tool" | "input" | "outputSchema">;

const DEFERRED =
  "This call awaits approval, and has not run. Do not make it again: you will be told the outcome once it is decided.";

/** One call's link to the turn that it is part of. */
export interface CallPort extends Pick<ToolContext, "callId" | "signal" | "progress" | "ask" | "launcher"> {
  context: CallContext;
  policy: Policy;
  grants: ReadonlySet<string>;
  /** Whether an earlier run of this call asked for approval. That answer counts, whatever was granted since. */
  asked?: boolean;
  record(changes: Partial<Activity>, artifacts?: Artifact[]): void;
  /** Awaited between the decision to allow a call and its start. */
  beforeRun?(actions: readonly Action[]): Promise<void>;
  /** Resolves once the store has all that was recorded. */
  commit(): Promise<void>;
  /** `grants` is what an answer with `remember` would allow from then on. */
  approve(request: ApprovalDraft, grants: string[]): Promise<Resolution>;
  /** Opens an approval that nothing waits for. Returns false if this call has to wait after all. */
  defer(request: ApprovalDraft, grants: string[]): boolean;
  /** Waits for a page to answer a client tool's call. */
  askClient(request: ResultDraft, timeoutMs: number): Promise<Resolution>;
  data(name: string, value: unknown): void;
  /** Lets plugins rewrite a result before it is recorded. */
  screen(result: ToolResult): Promise<ToolResult>;
  /** The same for whatever else a host tool has to say: an error from `describe`, a title, a diff. */
  screenText?(text: string): Promise<string>;
  screenJson?(value: unknown): Promise<unknown>;
}

/** An action that wants to run: a host tool's call, or one of an agent's own. */
export interface Candidate {
  name: string;
  input: unknown;
  needsApproval: boolean | undefined;
  /** Whether its turn goes on while it awaits approval. */
  defers?: boolean;
  /** Whether an approver may change the input. */
  editable: boolean;
  /** Validates an input and says what it would do. What it throws is the call's result. */
  examine(input: unknown): Promise<{ value: unknown; intent: Intent }>;
  /** Rewrites what `examine` says before anyone is shown it. */
  screenText?: CallPort["screenText"];
  isHostTool?: boolean;
}

export type Admission = Admitted | { allowed: false; reason: string };

export interface Admitted {
  allowed: true;
  value: unknown;
  edited: boolean;
  actions: Action[];
  diffs?: Intent["diffs"];
  /** The actions that an approver allowed. Empty if nobody was asked. */
  approved: Action[];
}

/** Decides whether an action may start. When it may, `running` is in the store by the time this resolves. */
export async function admit(candidate: Candidate, port: CallPort): Promise<Admission> {
  const first = await judge(candidate, candidate.input, port);
  if ("problem" in first) return refuse(port, "failed", first.problem);
  const { decision } = first.ruling;
  if (decision === "deny" || (decision === "allow" && !port.asked))
    return conclude(port, first, verdictOf(first.ruling));

  const { name: tool, input, editable } = candidate;
  const { rule, grants, suggestions } = first.ruling;
  const request = { kind: "approval", tool, input, ...first.intent, editable, rule, suggestions } as const;
  if (candidate.defers && !port.asked && port.defer(request, grants))
    return refuse(port, "deferred", DEFERRED, { title: first.intent.title, diffs: first.intent.diffs });
  const resolution = await port.approve(request, grants);
  const { answer, diffs = first.intent.diffs, actions = first.intent.actions } = resolution;
  const verdict = verdictFrom(resolution, first.ruling);
  if (verdict.decision === "deny" || answer?.input === undefined) {
    return conclude(port, { ...first, intent: { ...first.intent, diffs }, approved: actions }, verdict);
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
  const final = second.ruling.decision === "deny" ? verdictOf(second.ruling) : verdict;
  return conclude(port, { ...second, approved: second.intent.actions }, final, { input: answer.input });
}

interface Judged {
  value: unknown;
  /** As it is shown and recorded. */
  intent: Intent;
  /** The diffs that the tool gave, and what the policy and plugins left of them. */
  screened: { from: Intent["diffs"]; to: Intent["diffs"] };
  ruling: Ruling;
  approved?: Action[];
}

async function judge(candidate: Candidate, input: unknown, port: CallPort): Promise<Judged | { problem: string }> {
  const rounded = roundedNumberIn(input);
  if (rounded) return { problem: `Invalid arguments for ${candidate.name}: ${rounded}` };
  const examined = await untilAborted(
    port.signal,
    candidate.examine(input).catch((error) => ({ problem: messageOf(error) })),
  );
  const { name: tool, needsApproval, screenText } = candidate;
  if ("problem" in examined) return screenText ? { problem: await screenText(examined.problem) } : examined;
  const call = { ...port.context, tool, input: examined.value, actions: examined.intent.actions, needsApproval };
  const ruling = await untilAborted(port.signal, port.policy.decide(call, port.grants));
  const { diffs, ...rest } = examined.intent;
  if (ruling.decision !== "deny") {
    const problem = await placeholderProblem(input, examined.intent, port.context.cwd, port.screenText);
    if (problem) return { problem };
  }
  const source = { ...call, name: tool, isHostTool: candidate.isHostTool };
  const readable = diffs && (await untilAborted(port.signal, readableDiffs(diffs, source, port)));
  const shown = { ...rest, ...(readable && { diffs: readable }) };
  const intent = screenText ? await screenIntent(shown, screenText) : shown;
  return { ...examined, intent, screened: { from: diffs, to: intent.diffs }, ruling };
}

async function conclude(
  port: CallPort,
  { value, intent, screened, approved = [] }: Judged,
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
  if (port.beforeRun) await untilAborted(port.signal, port.beforeRun(intent.actions));
  port.record({ ...known, status: "running" });
  await port.commit();
  port.signal.throwIfAborted();
  // A tool compares the approved diffs with its own, so it must not take a redaction for a change to the file.
  const diffs = isDeepStrictEqual(screened.to, intent.diffs) ? screened.from : intent.diffs;
  return { allowed: true, value, edited: edit !== undefined, actions: intent.actions, diffs, approved };
}

function refuse(
  port: CallPort,
  status: "failed" | "denied" | "deferred",
  reason: string,
  known?: Partial<Activity>,
): Admission {
  port.record({ ...known, status, output: reason });
  return { allowed: false, reason };
}

/** Where nobody could be asked, the model and the host learn why the call needed an approval. */
export function verdictFrom(
  { answer, by, requestId }: Resolution,
  { rule, reason, by: cause }: Partial<Ruling>,
): Verdict {
  const why = answer?.reason ?? (by === "no-approver" && cause === "default" ? reason : undefined);
  return {
    decision: answer?.decision ?? "deny",
    by,
    rule,
    actor: answer?.actor,
    reason: why,
    ...(requestId && { requestId }),
  };
}

function verdictOf({ decision, by, rule, reason }: Ruling): Verdict {
  return { decision: decision === "allow" ? "allow" : "deny", by, rule, reason };
}

/** What the model reads in place of a denied call's result. */
export function denialText({ by, rule, reason }: Verdict): string {
  const causes: Record<string, string> = {
    rule: `by the rule "${rule}"`,
    default: "by the policy",
    timeout: "because nobody approved it in time",
    "no-approver": "because it needs approval and nobody could be asked",
    withdrawn: "because its request was withdrawn",
  };
  return `This call was denied ${causes[by] ?? "by the user"}, and did not run.${reason ? ` Reason: ${reason}` : ""}`;
}
