import { isSettled, type MediaPart, type Source } from "@turnwise/transcript";
import type { ModelEvent } from "@turnwise/transcript/provider";
import { shortId } from "../ids.ts";
import type { Scope } from "../log/scope.ts";

/**
 * Maps the vendor's id of each open call to ours. It lasts across steps, because a result may come one step after its
 * call, once the host's calls have run.
 */
const openCalls = new WeakMap<Scope, Map<string, string>>();

/** Logs what a vendor's own tools did in one step, and gathers what its answer cites and the files that it made. */
export class VendorCalls {
  readonly #scope: Scope;
  readonly #sources = new Map<string, Source>();
  readonly #files: MediaPart[] = [];

  constructor(scope: Scope) {
    this.#scope = scope;
  }

  get sources(): Source[] | undefined {
    return this.#sources.size > 0 ? [...this.#sources.values()] : undefined;
  }

  /** Logs the files that the model made as an activity's attachments, since an answer can hold only text. */
  async logFiles(store: (files: MediaPart[]) => Promise<MediaPart[]>): Promise<void> {
    if (this.#files.length === 0) return;
    const attachments = await store(this.#files);
    this.#scope.upsert(shortId(), { name: "generated_files", status: "completed", attachments, byVendor: true });
  }

  report(event: Extract<ModelEvent, { type: "activity.upsert" | "source" | "file" }>): void {
    if (event.type === "file") return void this.#files.push({ ...event.file });
    if (event.type === "source") {
      const { title, location } = event;
      this.#sources.set(location ?? title, { title, ...(location && { location }) });
      return;
    }
    const { id: vendorId, ...changes } = structuredClone(event.activity);
    const open = openCalls.get(this.#scope) ?? new Map<string, string>();
    // Ignore the result of a call that began in another process. That call is already logged as interrupted.
    if (!open.has(vendorId) && changes.name === undefined) return;
    const id = open.get(vendorId) ?? shortId();
    openCalls.set(this.#scope, open.set(vendorId, id));
    this.#scope.upsert(id, { ...changes, byVendor: true });
    const activity = this.#scope.activity(id);
    if (activity && isSettled(activity)) open.delete(vendorId);
  }
}
