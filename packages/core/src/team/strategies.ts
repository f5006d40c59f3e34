/** The two ways that a team works. Both end with the planner's own words, which are the turn's answer. */
import { defineTool, toolResult } from "@turnwise/tools";
import type { PlanEntry, TurnResult } from "@turnwise/transcript";
import type { AgentHost, SpawnOptions } from "@turnwise/transcript/provider";
import { type Crew, spawnOptions } from "./crew.ts";
import type { TeamOptions } from "./options.ts";
import { carryOut, type Plan, planSchema, problemInPlan } from "./plan.ts";

export const PLANNER = "planner";

export interface Job {
  team: TeamOptions;
  planner: SpawnOptions;
  host: AgentHost;
  crew: Crew;
  signal: AbortSignal;
}

export function byDelegation({ team, planner, host, crew }: Job): Promise<TurnResult> {
  const delegate = defineTool({
    name: "delegate",
    kind: "agent",
    description: `Hand a task to a specialist and get its report. Calls made together run side by side. The roles:\n${roster(team)}`,
    input: {
      type: "object",
      properties: {
        role: { type: "string", enum: Object.keys(team.roles) },
        task: {
          type: "string",
          minLength: 1,
          description: "All that it needs to know: it sees nothing of this conversation.",
        },
      },
      required: ["role", "task"],
    },
    describe: ({ role }) => ({ actions: [{ effect: "tool" }], title: String(role) }),
    async execute({ role, task }, { callId, signal }) {
      const { ok, text } = await crew.assign({ role: String(role), task: String(task), callId, signal });
      return toolResult({ output: text, isError: !ok });
    },
  });
  const instructions = "You lead a team. Delegate the work, read the reports, and then answer the user yourself.";
  return host.spawn({
    ...planner,
    instructions: join(instructions, planner.instructions),
    tools: [...(planner.tools ?? ["*"]), delegate],
  });
}

export async function byPlan(job: Job): Promise<TurnResult> {
  const { team, planner, host, crew, signal } = job;
  const planned = earlierPlan(crew, team) ?? (await makePlan(job));
  if (!("tasks" in planned)) {
    if (planned.status === "cancelled" || (planned.error && planned.error.code !== "invalid-output")) return planned;
    host.emit({
      type: "notice",
      code: "plan-invalid",
      level: "warning",
      message: "The planner gave no valid plan, so one agent does the work.",
    });
    const solo = team.roles[team.solo ?? ""];
    return host.spawn(solo ? spawnOptions(solo) : planner);
  }

  let entries: PlanEntry[] = [];
  await carryOut(planned, crew, signal, (latest) => {
    entries = latest;
    host.emit({ type: "plan.updated", entries });
  });
  const missing = entries.filter(({ status }) => status !== "completed").map(({ text }) => `- ${text}`);
  const instructions = join(
    "Your team has finished. Answer the user from the reports above.",
    missing.length > 0 ? `Say that these tasks were not done:\n${missing.join("\n")}` : undefined,
    planner.instructions,
  );
  return host.spawn({ ...planner, instructions, tools: [] });
}

async function makePlan({ team, planner, host }: Job): Promise<Plan | TurnResult> {
  const request = [
    "Split my last request into as few tasks as it needs, for these roles:",
    roster(team),
    "A worker sees only its task and the results of the tasks in its dependsOn. Reply with the plan only, like this:",
    JSON.stringify({ tasks: [{ id: "a", role: Object.keys(team.roles)[0], task: "…", dependsOn: [] }] }),
  ].join("\n");
  const result = await host.spawn({
    ...planner,
    // With no tools here, nothing has run if the plan fails, and starting over is safe.
    tools: [],
    readOnly: true,
    maxSteps: 2,
    worker: { name: PLANNER, history: true, input: [{ type: "text", text: request }] },
    output: planSchema(Object.keys(team.roles)),
    checkOutput: (plan) => problemInPlan(plan as Plan),
  });
  return (result.output as Plan | undefined) ?? result;
}

/** After an interruption, the plan is the planner's report in the history. It was checked, but the roles may have changed. */
function earlierPlan({ reports }: Crew, { roles }: TeamOptions): Plan | undefined {
  const json = reports.findLast(({ role }) => role === PLANNER)?.text.match(/\{\s*".*\}/s)?.[0];
  try {
    const plan: Plan = JSON.parse(json ?? "");
    return plan.tasks.every(({ role }) => Object.hasOwn(roles, role)) ? plan : undefined;
  } catch {
    return undefined;
  }
}

function roster({ roles }: TeamOptions): string {
  return Object.entries(roles)
    .map(([name, { description }]) => `- ${name}: ${description}`)
    .join("\n");
}

function join(...paragraphs: (string | undefined)[]): string {
  return paragraphs.filter(Boolean).join("\n\n");
}
