import type { JsonObject, PlanEntry } from "@turnwise/transcript";
import type { Crew, Outcome } from "./crew.ts";

const MAX_TASKS = 16;
const TOOL_ROUNDS = 3;

export interface Plan {
  tasks: { id: string; role: string; task: string; dependsOn?: string[] }[];
}

/** Flat and small, so that a weak model can fill it in. */
export function planSchema(roles: string[]): JsonObject {
  const properties = {
    id: { type: "string" },
    role: { type: "string", enum: roles },
    task: { type: "string", minLength: 1 },
    dependsOn: { type: "array", items: { type: "string" } },
  };
  const task = { type: "object", properties, required: ["id", "role", "task"] };
  return {
    type: "object",
    properties: { tasks: { type: "array", items: task, minItems: 1, maxItems: MAX_TASKS } },
    required: ["tasks"],
  };
}

/** What a schema cannot say. */
export function problemInPlan({ tasks }: Plan): string | undefined {
  const ids = new Set(tasks.map(({ id }) => id));
  if (ids.size < tasks.length) return "two tasks have the same id";
  const unknown = tasks.flatMap(({ dependsOn = [] }) => dependsOn).find((id) => !ids.has(id));
  if (unknown !== undefined) return `a task depends on "${unknown}", which is no task's id`;

  for (let size = Infinity; ids.size < size; ) {
    size = ids.size;
    for (const { id, dependsOn = [] } of tasks) if (!dependsOn.some((other) => ids.has(other))) ids.delete(id);
  }
  return ids.size > 0 ? `these tasks wait on each other in a cycle: ${[...ids].join(", ")}` : undefined;
}

/** Starts each task as soon as those that it depends on are done. One that depends on a failed task is skipped. */
export async function carryOut(
  { tasks }: Plan,
  crew: Crew,
  signal: AbortSignal,
  show: (entries: PlanEntry[]) => void,
): Promise<void> {
  const statuses = new Map<string, PlanEntry["status"]>();
  const outcomes = new Map<string, Promise<Outcome>>();
  const update = (): void =>
    show(tasks.map(({ id, role, task }) => ({ text: `${role}: ${task}`, status: statuses.get(id) ?? "pending" })));
  const mark = (id: string, status: PlanEntry["status"]): void => {
    statuses.set(id, status);
    update();
  };

  async function perform({ id, role, task, dependsOn = [] }: Plan["tasks"][number]): Promise<Outcome> {
    const inputs = await Promise.all(dependsOn.map(outcomeOf));
    const brief = [
      task,
      ...inputs.map(({ text }, index) => `Result of the task ${JSON.stringify(dependsOn[index])}:\n${text}`),
    ].join("\n\n");
    const outcome = inputs.every(({ ok }) => ok)
      ? await crew.assign({ role, task: brief, defaultSteps: TOOL_ROUNDS, signal, onStart: () => mark(id, "running") })
      : { ok: false, text: "" };
    mark(id, outcome.ok ? "completed" : "failed");
    return outcome;
  }

  function outcomeOf(id: string): Promise<Outcome> {
    if (!outcomes.has(id)) outcomes.set(id, perform(tasks.find((task) => task.id === id) as Plan["tasks"][number]));
    return outcomes.get(id) as Promise<Outcome>;
  }

  update();
  await Promise.all(tasks.map(({ id }) => outcomeOf(id)));
}
