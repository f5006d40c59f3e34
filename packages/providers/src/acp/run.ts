import type { CreateElicitationResponse, RequestPermissionResponse } from "@agentclientprotocol/sdk";
import { type Action, type JsonObject, messageOf } from "@turnwise/transcript";
import type { AgentEvent, AgentHost } from "@turnwise/transcript/provider";
import { eventually, type Supervisor } from "../agent/opencode/gate.ts";
import { type Decision, type GateCall, type Guard, outsideTurn } from "../agent/opencode/guard.ts";
import { harmlessTools } from "../agent/opencode/tools.ts";
import { defined, listOf, objectOf, textOf } from "../http/json.ts";
import { actionsOf, diffsIn, geminiActionsOf, inputOf, isHostCall, kindOf, nameOf } from "./calls.ts";
import type { Dialect, HookListener } from "./dialect.ts";
import { switchedOff } from "./gemini-policy.ts";
import { ownActionsOf, withKind } from "./own-tools.ts";
import { formOf } from "./questions.ts";
import { SaidErrors } from "./said-errors.ts";
import { Translator } from "./translate.ts";

export interface RunContext {
  host: AgentHost;
  cwd: string;
  dialect: Pick<Dialect, "name" | "habits" | "tools" | "standardize" | "keptAnswer">;
  hostTools: ReadonlySet<string>;
  /** The model at work, if the agent says. */
  model?(): string | undefined;
  /** For OpenCode's plugin. */
  guard: Guard;
  /** Whether the instruction files that this call would bring along may be read. */
  mayLoadFor?(call: JsonObject, actions: readonly Action[]): Promise<boolean>;
  /** Awaited while a hook holds the agent. */
  onHook?(): Promise<void>;
  redact(text: string): string;
}

/** The host's side of one prompt: it shows the agent's updates and answers its requests. */
export class Run implements Supervisor, HookListener {
  readonly translator: Translator;
  readonly errors: SaidErrors = new SaidErrors();
  /** Why calls were denied since the model was last called. */
  denials: string[] = [];
  readonly #context: RunContext;
  readonly #over = new AbortController();
  /** Calls that a plugin or a hook has already had allowed. */
  readonly #allowed = new Set<string>();
  /** The report of a step that would end a message which may still have to be corrected. */
  #heldStep: JsonObject | undefined;
  /** By message, whether its model call stopped short, as Kilo's plugin reports. */
  readonly #finishes = new Map<string, boolean>();
  #lastMessageId = "";

  constructor(context: RunContext) {
    this.#context = context;
    this.translator = new Translator(context.dialect.name, context.hostTools);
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
    this.#releaseStep();
    this.translator.cancelled = true;
    this.#over.abort();
  }

  update(given: JsonObject): void {
    const { standardize, habits, keptAnswer } = this.#context.dialect;
    const update = standardize?.(given) ?? given;
    const endsStep = Boolean(objectOf(update._meta).usage);
    if (endsStep) this.denials = [];
    this.#lastMessageId = textOf(update.messageId) || this.#lastMessageId;
    if (update.content || update.toolCallId) this.#releaseStep();
    if (endsStep && keptAnswer && this.translator.openText && !this.ended) this.#heldStep = update;
    else this.#show(habits?.saysErrors ? this.errors.pass(update) : [update]);
  }

  noteFinish(messageId: string, isCut: boolean): void {
    this.#finishes.set(messageId, isCut);
  }

  /** Whether the last message is only the start of one. Its report travels apart from ACP, so this waits for it. */
  async wasCut(): Promise<boolean> {
    return this.#lastMessageId !== "" && (await eventually(() => this.#finishes.get(this.#lastMessageId))) === true;
  }

  /** Puts this text in the place of the last message. */
  correctAnswer(text: string): void {
    this.#emit(this.translator.replaceText(text));
  }

  /** Shows what was held back: a last message that looked like a failure and was none, or the end of a step. */
  releaseText(): void {
    this.#releaseStep();
    this.#show(this.errors.release());
  }

  /** Gemini never says whether our policy loaded, so a call that it did not ask about is the only sign. */
  bypassesGate(update: JsonObject): boolean {
    if (this.#context.dialect.tools) return this.#ranUnasked(update);
    const kind = kindOf(update);
    const mustAsk = kind === "command" || kind === "edit" || ["read_file", ...switchedOff].includes(nameOf(update));
    if (this.#context.dialect.name !== "gemini" || !mustAsk) return false;
    if (this.translator.wasGated(textOf(update.toolCallId))) return false;
    // It also begins, unasked, what it is about to refuse: an edit that does not apply, or another Gemini.
    const mayBeRefused = kind === "edit" || /gemini/i.test(textOf(update.title));
    return update.status === "completed" || (update.status === "in_progress" && !mayBeRefused);
  }

  /** Chooses by kind, as ids differ. "Always" outlives the call, in the agent's own config, so it is a last resort. */
  async permit({ toolCall, options }: JsonObject, withdrawn: AbortSignal): Promise<RequestPermissionResponse> {
    const optionOf = (kind: string): string =>
      textOf(
        listOf(options)
          .map(objectOf)
          .find((option) => option.kind === kind)?.optionId,
      );
    const { dialect } = this.#context;
    // A known agent has to ask every time, or its rules would no longer be enforced.
    const allow = optionOf("allow_once") || (dialect.name === "plain" ? optionOf("allow_always") : "");
    const isLasting = allow !== optionOf("allow_once");
    const call = dialect.standardize?.(objectOf(toolCall)) ?? objectOf(toolCall);
    const allowed = allow !== "" && !this.ended && (await this.#allows(call, withdrawn, isLasting));
    const optionId = this.ended ? "" : allowed ? allow : optionOf("reject_once") || optionOf("reject_always");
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

  async beforeCall(name: string, rawInput: unknown, hungUp: AbortSignal): Promise<Decision> {
    const { translator } = this;
    const waiting = (input?: unknown): string | undefined =>
      translator.openCalls(input).find((id) => !translator.wasGated(id));
    await eventually(() => waiting(rawInput));
    const toolCallId = waiting(rawInput) ?? waiting() ?? crypto.randomUUID();
    const verdict = await this.#judge({ toolCallId, name, rawInput }, hungUp);
    await this.#context.onHook?.();
    if (verdict.decision === "allow") this.#allowed.add(toolCallId);
    return this.ended ? outsideTurn : verdict;
  }

  afterCall(input: unknown, text: string): void {
    const toolCallId = this.translator.openCalls(input).find((id) => this.#allowed.has(id));
    const output = text.replace(/\n*\[Process exited with code 0\]$/, "");
    if (toolCallId) this.translator.gate({ toolCallId, rawOutput: { output } });
  }

  modelFailed(): void {
    this.errors.isConfirmed = true;
  }

  async #allows(toolCall: JsonObject, withdrawn: AbortSignal, isLasting: boolean): Promise<boolean> {
    if (this.#allowed.has(textOf(toolCall.toolCallId))) return true;
    if (this.#context.dialect.name === "opencode") return harmlessTools.has(textOf(toolCall.title));
    const verdict = await this.#judge(toolCall, withdrawn, isLasting);
    if (verdict.decision === "deny") this.denials.push(verdict.reason ?? "The call was denied.");
    return verdict.decision === "allow";
  }

  async #judge(toolCall: JsonObject, withdrawn: AbortSignal, isLasting = false): Promise<Decision> {
    const { host, dialect, hostTools, mayLoadFor } = this.#context;
    const { translator } = this;
    this.releaseText();
    this.#emit(translator.endItem());
    const call = translator.gate(dialect.tools ? withKind(dialect.tools, translator.callOf(toolCall)) : toolCall);
    const [id, name, kind] = [textOf(call.toolCallId), textOf(call.name), kindOf(call)];
    // A host tool meets the gate when it is called.
    if (isHostCall(call, hostTools)) return { decision: "allow" };

    const identity = { id, kind, name, input: inputOf(call) };
    let actions: Action[];
    try {
      actions = this.#actionsOf(call);
      if (mayLoadFor && !(await mayLoadFor(call, actions))) {
        if (!dialect.tools) return { decision: "deny" };
        throw new Error("This call would load an instruction file that may not be read.");
      }
    } catch (error) {
      const reason = messageOf(error);
      host.emit({ type: "activity.upsert", activity: { ...identity, status: "failed", output: reason } });
      return { decision: "deny", reason };
    }
    // A model may choose a call's title, so the approver reads what it would touch.
    const targets = dialect.tools ? actions.flatMap(({ target }) => target ?? []) : [];
    const about = targets.join(", ") || textOf(call.title);
    const title = isLasting ? `${about} (the agent will not ask about such calls again)`.trim() : about;
    const intent = defined({ actions, title, diffs: diffsIn(call) });
    return host.authorize({
      ...identity,
      intent,
      ...(isLasting && { needsApproval: true }),
      signal: this.#until(withdrawn),
    });
  }

  #actionsOf(call: JsonObject): Action[] {
    const { cwd, dialect } = this.#context;
    if (dialect.tools) return ownActionsOf(dialect.tools, call, cwd);
    return dialect.name === "gemini" ? geminiActionsOf(call, cwd) : actionsOf(call, cwd);
  }

  /** Settings of the user's or an administrator's may undo ours. */
  #ranUnasked(update: JsonObject): boolean {
    if (update.status !== "completed" || this.translator.wasGated(textOf(update.toolCallId))) return false;
    return kindOf(this.translator.callOf(update)) !== "tool";
  }

  #releaseStep(): void {
    const step = this.#heldStep;
    this.#heldStep = undefined;
    if (step) this.#show([step]);
  }

  #show(updates: JsonObject[]): void {
    for (const update of updates) this.#emit(this.translator.translate(update));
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
