import type { Tool } from "@turnwise/tools";
import { type Activity, isSettled } from "@turnwise/transcript";
import type { AgentEvent } from "@turnwise/transcript/provider";
import { shortId } from "../../ids.ts";
import type { Scope } from "../../log/scope.ts";
import type { Run } from "../run.ts";

/** One prompt's link between an agent's ids and a run's log. */
export class Attachment {
  readonly run: Run;
  readonly tools: readonly Tool[];
  /** Whether the agent has said or done anything. */
  produced = false;
  /** Our ids for the agent's activities. */
  readonly ids = new Map<string, string>();
  readonly #reference: string;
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

  emit(event: AgentEvent, scope = this.run.scope): void {
    if (event.type !== "notice" && event.type !== "step.completed") this.produced = true;
    switch (event.type) {
      case "content.delta":
      case "reasoning.delta":
        if (!this.#endedItems.has(event.itemId))
          scope.delta(
            this.#prefix + event.itemId,
            event.type === "content.delta" ? "content" : "reasoning",
            event.text,
          );
        return;
      case "item.completed":
        if (this.#endedItems.has(event.itemId)) return;
        this.#endedItems.add(event.itemId);
        scope.completeItem(
          this.#prefix + event.itemId,
          event.text === undefined ? undefined : { kind: event.kind, text: event.text },
        );
        return;
      case "item.discarded":
        scope.discardItem(this.#prefix + event.itemId);
        return;
      case "activity.upsert":
        this.#upsert(scope, this.idOf(event.activity.id), event.activity);
        return;
      case "activity.delta":
        scope.activityDelta(this.idOf(event.activityId), event.field, event.text);
        return;
      case "activity.event":
        this.emit(event.event, scope.child(this.idOf(event.activityId)));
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
