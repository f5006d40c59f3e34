import type { CreateElicitationResponse, RequestPermissionResponse } from "@agentclientprotocol/sdk";
import type { JsonObject } from "@turnwise/transcript";
import type { AgentEvent, AgentHost } from "@turnwise/transcript/provider";
import { eventually, type Supervisor } from "../agent/opencode/gate.ts";
import { type Decision, type GateCall, type Guard, outsideTurn } from "../agent/opencode/guard.ts";
import { harmlessTools } from "../agent/opencode/tools.ts";
import { defined, listOf, objectOf, textOf } from "../http/json.ts";
import { actionsOf, diffsIn, geminiActionsOf, inputOf, isHostCall, kindOf, nameOf } from "./calls.ts";
import type { DialectName } from "./dialects.ts";
import { switchedOff } from "./gemini-policy.ts";
import { formOf } from "./questions.ts";
import { Translator } from "./translate.ts";

export interface RunContext {
  host: AgentHost;
  cwd: string;
  dialect: DialectName;
  hostTools: ReadonlySet<string>;
  /** The model at work, if the agent says. */
  model?(): string | undefined;
  /** For OpenCode's plugin. */
  guard: Guard;
  /** Whether the instruction files that this call would bring along may be read. */
  mayLoadFor?(call: JsonObject): Promise<boolean>;
  redact(text: string): string;
}

/** The host's side of one prompt: it shows the agent's updates and answers its requests. */
export class Run implements Supervisor {
  readonly translator: Translator;
  readonly #context: RunContext;
  readonly #over = new AbortController();
  /** Calls that OpenCode's plugin has already put to the gate. */
  readonly #allowed = new Set<string>();

  constructor(context: RunContext) {
    this.#context = context;
    this.translator = new Translator(context.dialect, context.hostTools);
  }

  get guard(): Guard {
    return this.#context.guard;
  }

  get signal(): AbortSignal {
    return this.#over.signal;
  }

  isHostTool(name: string): boolean {
    return isHostCall({ name }, this.#context.hostTools);
  }

  get ended(): boolean {
    return this.#over.signal.aborted;
  }

  /** Withdraws what is open, and refuses what comes later. Gemini does not stop while a request is unanswered. */
  end(): void {
    this.translator.cancelled = true;
    this.#over.abort();
  }

  update(update: JsonObject): void {
    this.#emit(this.translator.translate(update));
  }

  /** Gemini never says whether our policy loaded, so a call that it did not ask about is the only sign. */
  bypassesGate(update: JsonObject): boolean {
    const kind = kindOf(update);
    const mustAsk = kind === "command" || kind === "edit" || ["read_file", ...switchedOff].includes(nameOf(update));
    if (this.#context.dialect !== "gemini" || !mustAsk) return false;
    if (this.translator.wasGated(textOf(update.toolCallId))) return false;
    // It also begins, unasked, what it is about to refuse: an edit that does not apply, or another Gemini.
    const mayBeRefused = kind === "edit" || /gemini/i.test(textOf(update.title));
    return update.status === "completed" || (update.status === "in_progress" && !mayBeRefused);
  }

  /** Chooses by kind, as ids differ, and never "always": that would outlive the call, in the agent's own config. */
  async permit({ toolCall, options }: JsonObject, withdrawn: AbortSignal): Promise<RequestPermissionResponse> {
    const optionOf = (kind: string): string =>
      textOf(
        listOf(options)
          .map(objectOf)
          .find((option) => option.kind === kind)?.optionId,
      );
    const allow = optionOf("allow_once");
    const allowed = allow !== "" && !this.ended && (await this.#allows(objectOf(toolCall), withdrawn));
    const optionId = this.ended ? "" : allowed ? allow : optionOf("reject_once");
    return { outcome: optionId ? { outcome: "selected", optionId } : { outcome: "cancelled" } };
  }

  async elicit(request: JsonObject, withdrawn: AbortSignal): Promise<CreateElicitationResponse> {
    if (request.mode !== "form") return { action: "decline" };
    const { questions, reply } = formOf(request);
    return reply(await this.#context.host.ask(questions, { signal: this.#until(withdrawn) }));
  }

  /** A call from OpenCode's plugin, which comes before any request of OpenCode's own. */
  async decide(call: GateCall, hungUp: AbortSignal): Promise<Decision> {
    const { callId: id, tool: name } = call;
    await eventually(() => this.translator.knows(id) || undefined);
    this.translator.gate({ toolCallId: id, name });
    // Over ACP a sub-agent's requests never arrive, so it would wait for ever.
    if (name === "task") return { decision: "deny", reason: "Sub-agents are not available. Do the work yourself." };
    const decision: Decision = this.isHostTool(name)
      ? { decision: "allow" }
      : await this.guard.authorize(call, { id, signal: this.#until(hungUp) });
    if (decision.decision === "allow") this.#allowed.add(id);
    return this.ended ? outsideTurn : decision;
  }

  async #allows(toolCall: JsonObject, withdrawn: AbortSignal): Promise<boolean> {
    const { host, cwd, dialect, hostTools, mayLoadFor } = this.#context;
    if (dialect === "opencode")
      return this.#allowed.has(textOf(toolCall.toolCallId)) || harmlessTools.has(textOf(toolCall.title));
    this.#emit(this.translator.endItem());
    const call = this.translator.gate(toolCall);
    const [id, name, kind] = [textOf(call.toolCallId), textOf(call.name), kindOf(call)];
    // A host tool meets the gate when it is called.
    if (isHostCall(call, hostTools)) return true;
    if (mayLoadFor && !(await mayLoadFor(call))) return false;

    const intent = defined({
      actions: dialect === "gemini" ? geminiActionsOf(call, cwd) : actionsOf(call, cwd),
      title: textOf(call.title),
      diffs: diffsIn(call),
    });
    const { decision } = await host.authorize({
      id,
      kind,
      name,
      input: inputOf(call),
      intent,
      signal: this.#until(withdrawn),
    });
    return decision === "allow";
  }

  #until(signal: AbortSignal): AbortSignal {
    return AbortSignal.any([signal, this.#over.signal]);
  }

  #emit(events: AgentEvent[]): void {
    const { host, redact, model } = this.#context;
    for (const event of events) {
      if (event.type === "notice") host.emit({ ...event, message: redact(event.message) });
      else host.emit(event.type === "step.completed" ? { ...event, model: model?.() } : event);
    }
  }
}
