import type { Tool, ToolResult } from "@turnwise/tools";
import { outputText } from "@turnwise/tools/gate";
import { type Activity, isSettled, messageOf } from "@turnwise/transcript";
import type { AgentEvent, AgentHost } from "@turnwise/transcript/provider";
import { shortId } from "../../ids.ts";
import type { Scope } from "../../log/scope.ts";
import { screenResult, screenText } from "../hooks.ts";
import type { Run } from "../run.ts";

type AgentResult = Parameters<AgentHost["screen"]>[0];

/** One prompt's link between an agent's ids and a run's log. */
export class Attachment {
  readonly run: Run;
  readonly tools: readonly Tool[];
  /** Whether the agent has said or done anything. */
  produced = false;
  /** Our ids for the agent's activities. */
  readonly ids = new Map<string, string>();
  /** Resolves once all that the agent has reported is in the log. */
  written: Promise<void> = Promise.resolve();
  /** Set once a plugin has refused a result. Nothing more may start, and the turn fails when what ran is logged. */
  refusal: { error: unknown } | undefined;
  readonly #reference: string;
  readonly #heldBack = new Map<string, () => void>();
  /** Results that plugins have already rewritten. */
  readonly #rewritten = new Set<string>();
  /** Keeps this prompt's item keys apart from those of others in the scope. */
  readonly #prefix = shortId();
  readonly #endedItems = new Set<string>();

  constructor(run: Run, reference: string, tools: readonly Tool[]) {
    this.run = run;
    this.#reference = reference;
    this.tools = tools;
  }

  idOf(agentId: string): string {
    if (!this.ids.has(agentId)) this.ids.set(agentId, shortId());
    return this.ids.get(agentId) as string;
  }

  /** The scope of a sub-agent, and its name for people. */
  locate(parents: readonly string[] = []): { scope: Scope; worker: string | undefined } {
    let { scope, worker } = this.run;
    for (const parent of parents) {
      const id = this.idOf(parent);
      const child = scope.child(id);
      worker = [worker, scope.activity(id)?.title ?? scope.activity(id)?.name].filter(Boolean).join("/");
      scope = child;
    }
    return { scope, worker };
  }

  emit(event: AgentEvent): void {
    if (event.type !== "notice" && event.type !== "step.completed") this.produced = true;
    const { turn } = this.run;
    if (!turn.runtime.plugins.some(({ content }) => content)) return void this.#write(event, this.run.scope);
    // Plugins take time to screen a result, and the events behind it must not overtake it.
    this.written = this.written.then(async () => {
      this.#write(await this.#screenReport(event), this.run.scope);
      const isLogged = this.run.scope.unsettled().every(({ status }) => status !== "running");
      if (this.refusal && isLogged) turn.stop(this.refusal.error);
    });
  }

  /** The result of one of the agent's own tools, as its model may read it. */
  async screen({ text, attachments }: AgentResult): Promise<AgentResult> {
    const { runtime, info, mask } = this.run.turn;
    const result = await screenResult(runtime, { output: mask.value(text), attachments }, info).catch(this.#withhold);
    const screened = outputText(result.output);
    if (screened !== text) this.#rewritten.add(screened);
    return { text: screened, ...(result.attachments && { attachments: result.attachments }) };
  }

  readonly #withhold = (error: unknown): ToolResult => {
    this.refusal ??= { error };
    return { output: `This result was withheld. ${messageOf(error)}`, attachments: undefined };
  };

  /** Writes the text that was held back in case it began a secret. */
  flush(): void {
    for (const write of this.#heldBack.values()) write();
    this.#heldBack.clear();
  }

  /** What an agent reports of a result need not be what its model was given, so plugins see that too. */
  async #screenReport(event: AgentEvent): Promise<AgentEvent> {
    if (event.type === "activity.event") return { ...event, event: await this.#screenReport(event.event) };
    if (event.type === "activity.delta" && event.field === "output") return { ...event, text: "" };
    if (event.type !== "activity.upsert") return event;
    const { runtime, info } = this.run.turn;
    const activity = { ...event.activity };
    const { output, attachments, diffs } = activity;
    if ((output !== undefined || attachments) && !this.#rewritten.has(outputText(output)))
      Object.assign(activity, await screenResult(runtime, { output, attachments }, info).catch(this.#withhold));
    const screenPatch = (patch: string): Promise<string> =>
      screenText(runtime, patch, "tool-result", info).catch((error) => outputText(this.#withhold(error).output));
    activity.diffs =
      diffs && (await Promise.all(diffs.map(async (diff) => ({ ...diff, patch: await screenPatch(diff.patch) }))));
    return { ...event, activity };
  }

  #write(given: AgentEvent, scope: Scope): void {
    const { mask } = this.run.turn;
    const event = given.type === "activity.event" || given.type.endsWith(".delta") ? given : mask.value(given);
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
        this.#upsert(scope, this.idOf(event.activity.id), event.activity);
        return;
      case "activity.delta":
        scope.activityDelta(
          this.idOf(event.activityId),
          event.field,
          mask.piece(event.field + event.activityId, event.text),
        );
        return;
      case "activity.event":
        this.#write(event.event, scope.child(this.idOf(event.activityId)));
        return;
      case "step.completed":
        scope.write({
          type: "step.completed",
          step: scope.step++,
          model: event.model ?? this.#reference,
          usage: event.usage,
        });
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
    // Some agents call an action running while it still waits for our answer, or pending after it.
    const premature = known === "waiting" && (changes.status === "running" || changes.status === "pending");
    const stale = known === "running" && changes.status === "pending";
    scope.upsert(id, { ...changes, verdict: undefined, ...((premature || stale) && { status: known }) });
    if (changes.status && isSettled({ status: changes.status })) this.run.turn.requests.withdraw(id);
  }
}
