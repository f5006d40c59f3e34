/** The tools that the extension registers: the host's, and ours for plans and questions. */
import type { PlanEntry } from "@turnwise/transcript";
import type { ToolSchema } from "@turnwise/transcript/plugin";
import { z } from "zod";
import type { Dialect } from "./dialects.ts";
import { kindOf } from "./intents.ts";

export const planInput = z.object({
  entries: z.array(z.object({ text: z.string(), status: z.enum(["pending", "running", "completed", "failed"]) })),
});

export const questionInput = z.object({
  questions: z
    .array(
      z.object({
        text: z.string(),
        options: z.array(z.object({ label: z.string(), description: z.string().optional() })).optional(),
        multiple: z.boolean().optional(),
      }),
    )
    .min(1),
});

/** `name` is what the agent's model calls. */
export type Offer = ToolSchema & ({ role: "plan" | "question" } | { role: "host"; hostName: string });

/** Oh My Pi's notes to itself. They touch nothing, so they pass the gate and are not shown as activities. */
export const OMP_BOOKKEEPING: readonly string[] = ["todo", "yield", "think"];

const OTHER_BUILT_INS = [
  ...OMP_BOOKKEEPING,
  ..."ask checkpoint codemode context_notes github goal hub learn lsp manage_skill memory_edit".split(" "),
  ..."new_context recall reflect retain rewind search security_scan tool_search".split(" "),
];

/** Offered tools skip the gate for the agent's own, so none may share a name with one of those. */
export function offersOf(dialect: Dialect, tools: readonly ToolSchema[]): Map<string, Offer> {
  const offers = new Map<string, Offer>();
  const add = (name: string, role: "plan" | "question", description: string, input: z.ZodType): void => {
    const { $schema: _, ...inputSchema } = z.toJSONSchema(input);
    offers.set(name, { name, role, description, inputSchema });
  };
  if (dialect.id === "pi") {
    add(
      "update_plan",
      "plan",
      "Show the user your plan for a task of several steps. Send the whole list each time.",
      planInput,
    );
  }
  add(
    "ask_user",
    "question",
    "Ask the user for a choice or a fact that you need, and wait for the answer.",
    questionInput,
  );
  for (const { name: hostName, description, inputSchema } of tools) {
    let name = hostName;
    if (kindOf(name) !== "tool" || OTHER_BUILT_INS.includes(name) || name.startsWith("mcp__")) {
      do name = `host_${name}`;
      while (tools.some((tool) => tool.name === name));
    }
    offers.set(name, { name, role: "host", hostName, description, inputSchema });
  }
  return offers;
}

const todoDetails = z.object({
  phases: z.array(z.object({ tasks: z.array(z.object({ content: z.string(), status: z.string() })) })),
});
const TODO_STATUS: Record<string, PlanEntry["status"]> = {
  in_progress: "running",
  completed: "completed",
  abandoned: "failed",
};

/** The plan in a result of Oh My Pi's `todo`. */
export function planOfTodo(details: unknown): PlanEntry[] | undefined {
  return todoDetails
    .safeParse(details)
    .data?.phases.flatMap(({ tasks }) => tasks)
    .map(({ content, status }) => ({ text: content, status: TODO_STATUS[status] ?? "pending" }));
}
