import type { Activity, JsonObject } from "@turnwise/transcript";
import type { AgentEvent } from "@turnwise/transcript/provider";
import { diffOf, nest } from "../agent/index.ts";
import { resultOf } from "./history.ts";
import { Plan } from "./plan.ts";
import { type Block, type Frame, type HookInput, hostPrefix, type ToolDetails } from "./protocol.ts";
import { intentOf, isBookkeeping, kindOf, type Place } from "./tools.ts";

interface Call {
  name: string;
  input: JsonObject;
  /** The sub-agents that it is nested in, outermost first. */
  parents: string[];
  /** It has had its result, and goes on as a task. */
  background?: boolean;
  /** An agent of a workflow made it. Their messages are not streamed, so only hooks tell of it. */
  inWorkflow?: boolean;
  hasFailed?: boolean;
}

/** Follows tool calls from their first block to their result, or to the end of the task that they became. */
export class Calls {
  readonly plan = new Plan();
  readonly #place: Place;
  readonly #hostTools: ReadonlySet<string>;
  readonly #open = new Map<string, Call>();
  /** The call behind each running task. A sub-agent's id is its task's. */
  readonly #tasks = new Map<string, string>();
  /** The `Workflow` call behind each of its agents. */
  readonly #workflowAgents = new Map<string, string>();

  constructor(place: Place, hostTools: ReadonlySet<string>) {
    this.#place = place;
    this.#hostTools = hostTools;
  }

  isHostTool(name: string): boolean {
    return name.startsWith(hostPrefix) && this.#hostTools.has(name.slice(hostPrefix.length));
  }

  /** The tool of a call that has yet to end. */
  nameOf(callId: string): string {
    return this.#open.get(callId)?.name ?? "";
  }

  /** The gate records host tools, and a question is a request. */
  isShown(name: string): boolean {
    return !this.isHostTool(name) && !isBookkeeping(name) && name !== "AskUserQuestion";
  }

  /** Where the events of the sub-agent that this call started belong. */
  within(callId: string | null | undefined): string[] {
    return callId ? [...(this.#open.get(callId)?.parents ?? []), callId] : [];
  }

  parentsOf(callId: string, agentId?: string): string[] {
    return this.#open.get(callId)?.parents ?? this.within(this.#tasks.get(agentId ?? ""));
  }

  /** The input is complete. It gives no status, as the gate may have set one already. */
  begin({ id = "", name = "", input }: Block, parents: string[]): AgentEvent[] {
    this.#open.set(id, { name, input: (input ?? {}) as JsonObject, parents });
    if (!this.isShown(name)) return [];
    const activity = { id, kind: kindOf(name), name, input, ...this.#summary(name, input) };
    return [nest(parents, { type: "activity.upsert", activity })];
  }

  end(block: Block, reported: Frame["tool_use_result"]): AgentEvent[] {
    const id = block.tool_use_id ?? "";
    const call = this.#open.get(id);
    if (!call) return [];
    const details = typeof reported === "object" && reported ? reported : {};
    call.background =
      !block.is_error && (details.backgroundTaskId !== undefined || [...this.#tasks.values()].includes(id));
    if (!call.background) this.#open.delete(id);
    const entries = block.is_error ? undefined : this.plan.apply(call.name, call.input, details.task?.id);
    if (entries) return [nest(call.parents, { type: "plan.updated", entries })];
    if (!this.isShown(call.name)) return [];
    const { text, attachments } = resultOf(block);
    const ending = call.background ? ({ status: "background" } as const) : endingOf(call.name, text, block, details);
    const activity = { id, output: text, ...(attachments && { attachments }), ...ending };
    return [nest(call.parents, { type: "activity.upsert", activity })];
  }

  noteWorkflowAgents({ tool_use_id: id, workflow_progress: agents = [] }: Frame): void {
    for (const { agentId } of agents) if (id && agentId) this.#workflowAgents.set(agentId, id);
  }

  /** Begins the call that a hook asks about, if a workflow made it. */
  beginInWorkflow({
    tool_use_id: id = "",
    tool_name: name,
    tool_input: input,
    agent_id: agentId,
  }: HookInput): AgentEvent[] {
    if (!agentId || this.#tasks.has(agentId) || this.#open.has(id)) return [];
    // A workflow reports its agents only now and then.
    const workflow =
      this.#workflowAgents.get(agentId) ??
      [...this.#tasks.values()].findLast((each) => this.nameOf(each) === "Workflow");
    if (!workflow) return [];
    const events = this.begin({ type: "tool_use", id, name, input }, this.within(workflow));
    (this.#open.get(id) as Call).inWorkflow = true;
    return events;
  }

  /** The hook that has a workflow's results does not say which are errors. The mod does. */
  noteFailure(callId: string): void {
    const call = this.#open.get(callId);
    if (call) call.hasFailed = true;
  }

  endInWorkflow({ tool_calls: results = [] }: HookInput): AgentEvent[] {
    return results.flatMap(({ tool_use_id, tool_response: content }) => {
      const call = this.#open.get(tool_use_id);
      if (!call?.inWorkflow) return [];
      const is_error = call.hasFailed || (typeof content === "string" && content.startsWith("Exit code "));
      return this.end({ type: "tool_result", tool_use_id, content, is_error }, undefined);
    });
  }

  startTask({ task_id: taskId = "", tool_use_id: id }: Frame): AgentEvent[] {
    const call = this.#open.get(id ?? "");
    if (!id || !call) return [];
    this.#tasks.set(taskId, id);
    if (kindOf(call.name) !== "agent") return [];
    return [nest(call.parents, { type: "activity.upsert", activity: { id, status: "running" } })];
  }

  endTask({ task_id: taskId = "", status, summary }: Frame): AgentEvent[] {
    const id = this.#tasks.get(taskId) ?? "";
    const call = this.#open.get(id);
    this.#tasks.delete(taskId);
    for (const [agentId, workflow] of this.#workflowAgents) if (workflow === id) this.#workflowAgents.delete(agentId);
    // A task in the foreground ends before its result, which has more to say.
    if (!call?.background) return [];
    this.#open.delete(id);
    const ended = status === "completed" ? "completed" : status === "stopped" ? "cancelled" : "failed";
    return [nest(call.parents, { type: "activity.upsert", activity: { id, status: ended, output: summary } })];
  }

  #summary(name: string, input: unknown): Pick<Activity, "title" | "diffs"> {
    try {
      const { actions: _, ...summary } = intentOf(name, input, this.#place);
      return summary;
    } catch {
      // Claude Code refuses such input itself, and says why in the result.
      return {};
    }
  }
}

function endingOf(name: string, text: string, { is_error }: Block, details: ToolDetails): Partial<Activity> {
  const status = is_error ? "failed" : "completed";
  if (kindOf(name) === "command") {
    // The exit code appears only in the text, and not at all when Claude Code finds it harmless, as with `grep`'s 1.
    const code = is_error ? /^Exit code (\d+)/.exec(text)?.[1] : details.returnCodeInterpretation ? undefined : "0";
    return { status, ...(code !== undefined && { exitCode: Number(code) }) };
  }
  const hunks = (details.structuredPatch ?? []).map(
    ({ oldStart, oldLines, newStart, newLines, lines }) =>
      `@@ -${oldStart},${oldLines} +${newStart},${newLines} @@\n${lines.join("\n")}\n`,
  );
  return { status, ...(details.filePath && hunks.length > 0 && { diffs: [diffOf(details.filePath, hunks.join(""))] }) };
}
