import type { Resolution } from "@turnwise/tools/gate";
import type { ApprovalRequest, TurnwiseEvent } from "@turnwise/transcript";

const CANCELLED = "It was cancelled, and will not run.";
const LEFT_WITH_ORIGINAL =
  "It is decided in the conversation that this one was copied from, where it may have run or may yet. Check before you call it again.";

export interface Decision {
  request: ApprovalRequest;
  resolution: Resolution;
}

/** Deferred approvals, folded from a log. They outlast the turn that asked, and each decision gets a turn of its own. */
export class Deferrals {
  /** The keys of this map and the next are request ids. */
  readonly open = new Map<string, ApprovalRequest>();
  private readonly decided = new Map<string, Decision>();
  /** Calls that will never run in this conversation, with what the next provider is to be told of each. */
  readonly dropped: { tool: string; input: unknown; output: string }[] = [];

  /** Returns whether the event was about a deferred approval. */
  apply(event: TurnwiseEvent): boolean {
    if (event.type === "request.opened" && event.request.kind === "approval" && event.request.deferred) {
      this.open.set(event.request.id, event.request);
      return true;
    }
    if (event.type !== "request.resolved") return false;
    const request = this.open.get(event.requestId);
    if (!request) return false;
    this.open.delete(request.id);
    if (event.by === "withdrawn") this.drop(request, event);
    else this.decided.set(request.id, { request, resolution: { answer: event.answer, by: event.by } });
    return true;
  }

  drop({ tool, input }: ApprovalRequest, cause: TurnwiseEvent): void {
    this.dropped.push({ tool, input, output: cause.copied ? LEFT_WITH_ORIGINAL : CANCELLED });
  }

  /** Hands a decision to the turn that carries it out. */
  take(requestId: string): Decision | undefined {
    const decision = this.decided.get(requestId);
    this.decided.delete(requestId);
    return decision;
  }

  hasOpenFrom(turnId: string): boolean {
    return [...this.open.values()].some((request) => request.turnId === turnId);
  }

  /** When the first open approval expires. */
  get expiresAt(): number {
    return Math.min(...[...this.open.values()].map(({ expiresAt = Infinity }) => expiresAt));
  }
}
