import { describeGrant, grantedBy } from "@turnwise/tools/gate";
import type { EventBody, Grant } from "@turnwise/transcript";
import { digest } from "../ids.ts";

/** The remembered approvals, folded from a log. */
export class Grants {
  /** The grants in the form that the policy checks. */
  readonly keys = new Set<string>();
  private readonly open = new Map<string, EventBody<"request.opened">>();

  apply(event: EventBody & { copied?: true }): void {
    // A fork or an imported file grants nothing.
    if (event.copied) return;
    if (event.type === "request.opened") this.open.set(event.request.id, event);
    else if (event.type === "request.resolved") {
      const opened = this.open.get(event.requestId);
      this.open.delete(event.requestId);
      if (!opened || !event.answer) return;
      for (const key of grantedBy(opened.request, opened.grants ?? [], event.answer)) this.keys.add(key);
    } else if (event.type === "grant.revoked") {
      for (const key of this.keys) if (digest(key) === event.grantId) this.keys.delete(key);
    }
  }

  list(): Grant[] {
    return [...this.keys].map((key) => ({ id: digest(key), ...describeGrant(key) }));
  }
}
