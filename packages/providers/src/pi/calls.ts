import type { JsonObject } from "@turnwise/transcript";
import type { AgentEvent } from "@turnwise/transcript/provider";
import { z } from "zod";
import { kindOf } from "./intents.ts";
import { planOfTodo } from "./tools.ts";
import * as wire from "./wire.ts";

const result = z.object({
  content: wire.content,
  details: wire.optional(z.looseObject({ exitCode: wire.count })),
  structuredContent: wire.optional(z.object({ exit_code: wire.count })),
});

const execution = z.object({
  toolCallId: z.string(),
  parentToolCallId: wire.text,
  toolName: z.string(),
  args: z.unknown().optional(),
  partialResult: wire.optional(result),
  result: wire.optional(result),
  isError: wire.optional(z.boolean()),
});

interface Call {
  id: string;
  parent?: string;
  input?: unknown;
  /** The host has recorded it, so its input and status are no longer ours to report. */
  claimed?: boolean;
  output: string;
}

export interface CallNames {
  /** The name to show for a tool that the extension registered, or `undefined` for one of the agent's own. */
  offered(name: string): string | undefined;
  bookkeeping: readonly string[];
}

/** Follows one agent's tool calls. It does no I/O. */
export class Calls {
  readonly #open = new Map<string, Call>();
  readonly #prefix: string;
  readonly #names: CallNames;
  #count = 0;

  constructor(prefix: string, names: CallNames) {
    this.#prefix = prefix;
    this.#names = names;
  }

  /** The activity that stands for a call that has not ended. */
  idOf(toolCallId: string): string | undefined {
    return this.#open.get(toolCallId)?.id;
  }

  /** Hands a call to the host. Oh My Pi may ask about a call before its stream has shown it. */
  claim(toolCallId: string, parentToolCallId?: string): { id: string; parent?: string } {
    const call = this.#call(toolCallId, parentToolCallId);
    call.claimed = true;
    return call;
  }

  /** The model has begun to write a call's arguments. */
  announce(toolCallId: string, name: string): AgentEvent[] {
    if (this.#open.has(toolCallId) || !this.#isOwn(name)) return [];
    const { id } = this.#call(toolCallId);
    return [{ type: "activity.upsert", activity: { id, kind: kindOf(name), name, status: "pending" } }];
  }

  argumentsDelta(toolCallId: string, text: string): AgentEvent[] {
    const call = this.#open.get(toolCallId);
    return call && !call.claimed ? [{ type: "activity.delta", activityId: call.id, field: "input", text }] : [];
  }

  /** The message that held these calls failed, so they will never run. */
  abandon(toolCallIds: Iterable<string>): AgentEvent[] {
    return [...toolCallIds].flatMap((toolCallId): AgentEvent[] => {
      const call = this.#open.get(toolCallId);
      if (!call || call.claimed) return [];
      this.#open.delete(toolCallId);
      return [{ type: "activity.upsert", activity: { id: call.id, status: "cancelled" } }];
    });
  }

  translate(frame: JsonObject): AgentEvent[] {
    const step = execution.safeParse(frame).data;
    if (!step) return [];
    const call = this.#call(step.toolCallId, step.parentToolCallId);
    call.input ??= step.args;
    let events: AgentEvent[] = [];
    // The start says nothing: on Pi it comes before the gate has decided.
    if (frame.type === "tool_execution_update" && kindOf(step.toolName) === "command") events = progress(call, step);
    if (frame.type === "tool_execution_end") {
      // Some servers use one id for many calls.
      this.#open.delete(step.toolCallId);
      events = this.#end(call, step);
    }
    const { parent } = call;
    return parent ? events.map((event) => ({ type: "activity.event", activityId: parent, event })) : events;
  }

  #end(call: Call, { toolName, result: outcome, isError }: z.infer<typeof execution>): AgentEvent[] {
    const offered = this.#names.offered(toolName);
    if (this.#names.bookkeeping.includes(toolName)) {
      const entries = toolName === "todo" && !isError ? planOfTodo(outcome?.details) : undefined;
      return entries ? [{ type: "plan.updated", entries }] : [];
    }
    // The host records its own tools, except a call that the agent refused against the schema first.
    if (offered !== undefined && call.claimed) return [];
    const { content = [], details, structuredContent } = outcome ?? {};
    const isShell = toolName === "bash";
    const exitCode =
      structuredContent?.exit_code ?? (isShell ? (details?.exitCode ?? (isError ? undefined : 0)) : undefined);
    const attachments = wire.imagesOf(content);
    const activity = {
      id: call.id,
      ...(!call.claimed && { kind: kindOf(toolName), name: offered ?? toolName, input: call.input }),
      status: isError ? "failed" : "completed",
      output: wire.textOf(content),
      ...(exitCode !== undefined && { exitCode }),
      ...(attachments.length > 0 && { attachments }),
    } as const;
    return [{ type: "activity.upsert", activity }];
  }

  #isOwn(name: string): boolean {
    return this.#names.offered(name) === undefined && !this.#names.bookkeeping.includes(name);
  }

  #call(toolCallId: string, parentToolCallId?: string): Call {
    const call = this.#open.get(toolCallId) ?? { id: `${this.#prefix}call-${++this.#count}`, output: "" };
    if (parentToolCallId) call.parent ??= this.idOf(parentToolCallId);
    this.#open.set(toolCallId, call);
    return call;
  }
}

/** Each update holds all the output so far, or once that is long, only its end. The result settles the latter. */
function progress(call: Call, { partialResult }: z.infer<typeof execution>): AgentEvent[] {
  const output = wire.textOf(partialResult?.content ?? []);
  if (output.length <= call.output.length || !output.startsWith(call.output)) return [];
  const text = output.slice(call.output.length);
  call.output = output;
  return [{ type: "activity.delta", activityId: call.id, field: "output", text }];
}
