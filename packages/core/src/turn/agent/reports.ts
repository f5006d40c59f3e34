import { normalizeResult, outputText, readableDiffs, untilAborted, withinDepth } from "@turnwise/tools/gate";
import { type Activity, isSettled } from "@turnwise/transcript";
import type { AgentEvent, AgentHost } from "@turnwise/transcript/provider";
import { shortId } from "../../ids.ts";
import type { Scope } from "../../log/scope.ts";
import type { Target } from "../../targets.ts";
import { endsWithin } from "../../waiting.ts";
import { MALFORMED, portFor } from "../calls.ts";
import { screensContent } from "../hooks.ts";
import type { StepPreparer } from "../prepare-step.ts";
import type { Run } from "../run.ts";
import { type Reported, screenReported } from "./screening.ts";
import { StepUsage } from "./step-usage.ts";
import { StepWatch } from "./step-watch.ts";

/** How long a turn that is stopped waits for a step to be priced, so that its cost is not lost. */
const PRICING_GRACE_MS = 2000;

type AgentResult = Parameters<AgentHost["screen"]>[0];

/**
 * Logs what an agent reports during one prompt. It replaces the agent's ids with ours, masks secrets, and lets plugins
 * screen results.
 */
export class Reports {
  /** Whether the agent has said or done anything. */
  produced = false;
  /** Our ids for the agent's activities. */
  readonly ids = new Map<string, string>();
  /** Resolves once all that the agent has reported is in the log. */
  written: Promise<void> = Promise.resolve();
  /**
   * Set once a plugin has refused a result. No new action may start, and the turn fails once the running ones are
   * logged.
   */
  refusal: { error: unknown } | undefined;
  readonly steps: StepWatch;
  readonly #run: Run;
  readonly #usage: StepUsage;
  /** How many reports of usage wait to be written. */
  #unpriced = 0;
  readonly #heldBack = new Map<string, () => void>();
  /** Results that plugins have already rewritten, with whether each was withheld. */
  readonly #rewritten = new Map<string, Pick<Reported, "withheld">>();
  /** Keeps this prompt's item keys from colliding with those of other prompts in the same scope. */
  readonly #prefix = shortId();
  readonly #endedItems = new Set<string>();
  /** How many events wait to be written. */
  #waiting = 0;

  constructor(run: Run, target: Target, preparer: StepPreparer) {
    this.#run = run;
    this.#usage = new StepUsage(run, target);
    this.steps = new StepWatch(run, target, preparer);
  }

  get lastTokens(): number | undefined {
    return this.#usage.lastTokens;
  }

  idOf(agentId: string): string {
    if (!this.ids.has(agentId)) this.ids.set(agentId, shortId());
    return this.ids.get(agentId) as string;
  }

  /** Finds the scope of the sub-agent that `parents` leads to, and the name to show for it. */
  locate(parents: readonly string[] = []): { scope: Scope; worker: string | undefined } {
    let { scope, worker } = this.#run;
    for (const parent of parents) {
      const id = this.idOf(parent);
      const child = scope.child(id);
      worker = [worker, scope.activity(id)?.title ?? scope.activity(id)?.name].filter(Boolean).join("/");
      scope = child;
    }
    return { scope, worker };
  }

  add(reported: AgentEvent): void {
    const event = this.#run.signal.aborted ? withoutFailure(reported) : reported;
    if (event.type !== "notice" && !reportsUsage(event)) this.produced = true;
    const { turn, scope } = this.#run;
    const isUsage = reportsUsage(event);
    if (this.#waiting === 0 && !isUsage && !this.#needsChecking(event)) return void this.#write(event, scope);
    // Checking a result is asynchronous. Queue this event and those after it, so that they are logged in order.
    this.#waiting++;
    if (isUsage) this.#unpriced++;
    this.written = this.written
      .then(async () => {
        if (isUsage) await this.#writeUsage(event, scope).finally(() => this.#unpriced--);
        else this.#write(await this.#checked(event, scope), scope);
        if (this.refusal && scope.unsettled().every(({ status }) => status !== "running")) throw this.refusal.error;
      })
      .catch((error) => turn.stop(error))
      .finally(() => this.#waiting--);
  }

  /** The result of one of the agent's own tools, as its model may read it. */
  async screen({ text, attachments }: AgentResult): Promise<AgentResult> {
    const result = await this.#screened({ output: this.#run.turn.mask.value(text), attachments });
    const screened = outputText(result.output);
    if (screened !== text) this.#rewritten.set(screened, { withheld: result.withheld });
    return { text: screened, ...(result.attachments && { attachments: result.attachments }) };
  }

  /** Writes the queued events, and any text that was held back because it might have been the start of a secret. */
  async settle(): Promise<void> {
    const { signal, turn } = this.#run;
    await untilAborted(signal, this.written).catch(() => {});
    if (this.#unpriced > 0) await endsWithin(this.written, PRICING_GRACE_MS);
    for (const write of this.#heldBack.values()) write();
    this.#heldBack.clear();
    if (this.refusal) turn.stop(this.refusal.error);
  }

  async #writeUsage(event: AgentEvent, scope: Scope): Promise<void> {
    if (event.type === "activity.event") return this.#writeUsage(event.event, scope.child(this.idOf(event.activityId)));
    if (event.type === "usage.reported") return this.#usage.correct(event.totals);
    if (event.type !== "step.completed") return;
    await this.#usage.write(event, scope);
    if (!event.aside && !this.#run.signal.aborted) await this.steps.stepEnded(scope, event);
  }

  #needsChecking(event: AgentEvent): boolean {
    if (event.type === "activity.event") return this.#needsChecking(event.event);
    return event.type === "activity.upsert" && (!!event.activity.diffs || screensContent(this.#run.turn.services));
  }

  /** The event without the diffs of files that may not be read, and with its result as plugins rewrote it. */
  async #checked(event: AgentEvent, scope: Scope): Promise<AgentEvent> {
    if (event.type === "activity.event")
      return { ...event, event: await this.#checked(event.event, scope.child(this.idOf(event.activityId))) };
    if (event.type !== "activity.upsert") return event;
    const { output, attachments, diffs, ...rest } = event.activity;
    const source = { name: "unknown", ...scope.activity(this.idOf(rest.id)), ...rest };
    const readable = await readableDiffs(diffs, source, portFor(this.#run, ""));
    const rewritten = this.#rewritten.get(outputText(output));
    const screened = await this.#screened({ ...(!rewritten && { output, attachments }), diffs: readable });
    return { ...event, activity: { ...rest, output, attachments, ...rewritten, ...screened } };
  }

  #screened(result: Reported): Promise<Reported> {
    const { turn } = this.#run;
    const onRefusal = (error: unknown): void => {
      this.refusal ??= { error };
    };
    return screensContent(turn.services)
      ? turn.hold(() => screenReported(turn.services, turn.info, result, onRefusal))
      : Promise.resolve(result);
  }

  #write(event: AgentEvent, scope: Scope): void {
    this.#log(event, scope);
    this.steps.saw(event, scope);
  }

  #log(given: AgentEvent, scope: Scope): void {
    const { mask, services } = this.#run.turn;
    const event = given.type.startsWith("activity.") || given.type.endsWith(".delta") ? given : mask.value(given);
    switch (event.type) {
      case "content.delta":
      case "reasoning.delta": {
        if (this.#endedItems.has(event.itemId)) return;
        const key = this.#prefix + event.itemId;
        const kind = event.type === "content.delta" ? "content" : "reasoning";
        scope.delta(key, kind, mask.piece(key, event.text));
        this.#heldBack.set(event.itemId, () => scope.delta(key, kind, mask.end(key)));
        return;
      }
      case "item.completed":
        if (this.#endedItems.has(event.itemId)) return;
        this.#heldBack.get(event.itemId)?.();
        this.#endedItems.add(event.itemId);
        scope.completeItem(
          this.#prefix + event.itemId,
          event.text === undefined ? undefined : { kind: event.kind, text: event.text },
        );
        return;
      case "item.discarded":
        mask.end(this.#prefix + event.itemId);
        scope.discardItem(this.#prefix + event.itemId);
        return;
      case "activity.upsert":
        this.#upsert(scope, this.idOf(event.activity.id), mask.value(bounded(event.activity)));
        return;
      case "activity.delta":
        // Output is not streamed if a plugin screens results, since it could miss a secret that is split across chunks.
        if (event.field === "output" && screensContent(services)) return;
        scope.activityDelta(
          this.idOf(event.activityId),
          event.field,
          mask.piece(event.field + event.activityId, event.text),
        );
        return;
      case "activity.event":
        this.#write(event.event, scope.child(this.idOf(event.activityId)));
        return;
      case "artifact.created":
        scope.write({ ...event, activityId: event.activityId && this.idOf(event.activityId) });
        return;
      case "plan.updated":
      case "notice":
        scope.write(event);
        return;
    }
  }

  #upsert(scope: Scope, id: string, changes: Partial<Activity>): void {
    const known = scope.activity(id)?.status;
    // Some agents report an action as running while it still waits for our answer, or as pending once it runs. Keep our
    // own status in those cases.
    const premature = known === "waiting" && (changes.status === "running" || changes.status === "pending");
    const stale = known === "running" && changes.status === "pending";
    scope.upsert(id, { ...changes, verdict: undefined, ...((premature || stale) && { status: known }) });
    if (changes.status && isSettled({ status: changes.status })) this.#run.turn.requests.withdraw(id);
  }
}

/**
 * Drops the `failed` status that agents give to an action that we stopped. The activity stays open, and is closed as
 * cancelled or interrupted when the turn ends.
 */
function withoutFailure(event: AgentEvent): AgentEvent {
  if (event.type === "activity.event") return { ...event, event: withoutFailure(event.event) };
  if (event.type !== "activity.upsert" || event.activity.status !== "failed") return event;
  return { ...event, activity: { ...event.activity, status: undefined } };
}

function reportsUsage(event: AgentEvent): boolean {
  if (event.type === "activity.event") return reportsUsage(event.event);
  return event.type === "step.completed" || event.type === "usage.reported";
}

/** Replaces input or output that is nested too deeply, since the log could not be exported with it. */
function bounded({ input, output, ...rest }: Partial<Activity>): Partial<Activity> {
  return {
    ...rest,
    input: withinDepth(input) ? input : { [MALFORMED]: "They are nested too deeply." },
    output: withinDepth(output) ? output : normalizeResult(output).output,
  };
}
