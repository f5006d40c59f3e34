import type { Resolution } from "@turnwise/tools/gate";
import type { ApprovalRequest, EventBody } from "@turnwise/transcript";

export interface Decision {
  request: ApprovalRequest;
  resolution: Resolution;
}

/** Deferred approvals, folded from a log. They outlast the turn that asked, and each decision gets a turn of its own. */
export class Deferrals {
  /** Both are by request id. */
  readonly open = new Map<string, ApprovalRequest>();
  readonly #decided = new Map<string, Decision>();
  /** Calls that will never run, of which no provider has been told. */
  readonly dropped: ApprovalRequest[] = [];

  /** Returns whether the event was about a deferred approval. */
  apply(event: EventBody): boolean {
    if (event.type === "request.opened" && event.request.kind === "approval" && event.request.deferred) {
      this.open.set(event.request.id, event.request);
      return true;
    }
    if (event.type !== "request.resolved") return false;
    const request = this.open.get(event.requestId);
    if (!request) return false;
    this.open.delete(request.id);
    if (event.by === "withdrawn") this.dropped.push(request);
    else this.#decided.set(request.id, { request, resolution: { answer: event.answer, by: event.by } });
    return true;
  }

  /** Hands a decision to the turn that carries it out. */
  take(requestId: string): Decision | undefined {
    const decision = this.#decided.get(requestId);
    this.#decided.delete(requestId);
    return decision;
  }

  hasOpenFrom(turnId: string): boolean {
    return [...this.open.values()].some((request) => request.turnId === turnId);
  }

  /** When the first of the open ones runs out. */
  get expiresAt(): number {
    return Math.min(...[...this.open.values()].map(({ expiresAt = Infinity }) => expiresAt));
  }
}
