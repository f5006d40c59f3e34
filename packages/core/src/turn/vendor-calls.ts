import { isSettled, type Source } from "@turnwise/transcript";
import type { ModelEvent } from "@turnwise/transcript/provider";
import { shortId } from "../ids.ts";
import type { Scope } from "../log/scope.ts";

/** Our id for each open call, by the vendor's. A result may come a step after its call, once the host's calls have run. */
const openCalls = new WeakMap<Scope, Map<string, string>>();

/** Logs what a vendor's own tools did in one step, and gathers what its answer cites. */
export class VendorCalls {
  readonly #scope: Scope;
  readonly #sources = new Map<string, Source>();

  constructor(scope: Scope) {
    this.#scope = scope;
  }

  get sources(): Source[] | undefined {
    return this.#sources.size > 0 ? [...this.#sources.values()] : undefined;
  }

  report(event: Extract<ModelEvent, { type: "activity.upsert" | "source" }>): void {
    if (event.type === "source") {
      const { title, location } = event;
      this.#sources.set(location ?? title, { title, ...(location && { location }) });
      return;
    }
    const { id: vendorId, ...changes } = structuredClone(event.activity);
    const open = openCalls.get(this.#scope) ?? new Map<string, string>();
    // Another process began this call, and has logged it as interrupted.
    if (!open.has(vendorId) && changes.name === undefined) return;
    const id = open.get(vendorId) ?? shortId();
    openCalls.set(this.#scope, open.set(vendorId, id));
    this.#scope.upsert(id, { ...changes, byVendor: true });
    const activity = this.#scope.activity(id);
    if (activity && isSettled(activity)) open.delete(vendorId);
  }
}
