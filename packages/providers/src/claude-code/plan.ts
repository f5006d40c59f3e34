import type { JsonObject, PlanEntry } from "@turnwise/transcript";

/** Claude Code has no plan event. Its plan follows from its calls to one of two sets of todo tools. */
export class Plan {
  readonly #entries = new Map<string, PlanEntry>();

  /** Applies a call that succeeded, and gives the whole plan if that changed it. */
  apply(name: string, input: JsonObject, createdId: string | undefined): PlanEntry[] | undefined {
    const known = this.#entries.get(String(input.taskId));
    if (name === "TodoWrite" && Array.isArray(input.todos)) {
      this.#entries.clear();
      for (const [index, { content, status }] of (input.todos as JsonObject[]).entries()) {
        this.#entries.set(String(index), { text: String(content), status: statusOf(status) });
      }
    } else if (name === "TaskCreate" && createdId !== undefined) {
      this.#entries.set(createdId, { text: String(input.subject), status: "pending" });
    } else if (name === "TaskUpdate" && known) {
      const status = input.status === undefined ? known.status : statusOf(input.status);
      this.#entries.set(String(input.taskId), { text: String(input.subject ?? known.text), status });
      if (input.status === "deleted") this.#entries.delete(String(input.taskId));
    } else {
      return undefined;
    }
    return [...this.#entries.values()];
  }

  /** Claude Code keeps its tasks across a resume, and then names them only by id. */
  save(): [string, PlanEntry][] {
    return [...this.#entries];
  }

  restore(saved: [string, PlanEntry][]): void {
    for (const [id, entry] of saved) this.#entries.set(id, entry);
  }
}

function statusOf(status: unknown): PlanEntry["status"] {
  return status === "in_progress" ? "running" : status === "completed" ? "completed" : "pending";
}
