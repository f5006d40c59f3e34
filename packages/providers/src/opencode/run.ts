import type { FinishReason, JsonObject, Question } from "@turnwise/transcript";
import type { AgentHost } from "@turnwise/transcript/provider";
import { agentError, classify, type Failure, within } from "../agent/index.ts";
import { eventually } from "../agent/opencode/gate.ts";
import { type Decision, type GateCall, type Guard, outsideTurn } from "../agent/opencode/guard.ts";
import { program } from "../agent/opencode/program.ts";
import { harmlessTools } from "../agent/opencode/tools.ts";
import { listOf, objectOf, textOf } from "../http/json.ts";
import type { Listener, Server } from "./server.ts";
import { hostToolName, Translator } from "./translate.ts";

/** OpenCode would sit out a `Retry-After` of hours. Failing lets a fallback model take over. */
const maxRetryWaitMs = 60_000;

export interface RunContext {
  server: Server;
  host: AgentHost;
  guard: Guard;
  sessionId: string;
  cwd: string;
  /** What the names of this session's host tools begin with. */
  toolPrefix: string;
}

/** One prompt, from its request until OpenCode has stopped. */
export class Run implements Listener {
  readonly #context: RunContext;
  readonly #body: JsonObject;
  readonly #translator: Translator;
  readonly #end = Promise.withResolvers<void>();
  readonly #start = Promise.withResolvers<void>();
  /** Aborts when nothing more may be approved or asked. */
  readonly #over = new AbortController();
  readonly #replies = new Set<Promise<unknown>>();
  readonly #allowed = new Set<string>();
  /** Resolves to the id of the newest steering message. */
  #steered: Promise<string> | undefined;
  #failure: Failure | undefined;
  #stopping: Promise<void> | undefined;

  /** `body` is what goes with each message: model, mode, instructions and tools. */
  constructor(context: RunContext, body: JsonObject) {
    this.#context = context;
    this.#body = body;
    this.#translator = new Translator(context.sessionId);
  }

  get guard(): Guard {
    return this.#context.guard;
  }

  get signal(): AbortSignal {
    return this.#over.signal;
  }

  isHostTool(name: string): boolean {
    return name.startsWith(this.#context.toolPrefix);
  }

  async run(parts: JsonObject[]): Promise<{ reason: FinishReason }> {
    const { server } = this.#context;
    server.listeners.add(this);
    try {
      await Promise.all([this.#post("prompt_async", { ...this.#body, parts }), this.#end.promise]);
    } finally {
      server.listeners.delete(this);
      this.#over.abort();
      this.#start.resolve();
      await Promise.all(this.#replies);
    }
    const failure = this.#stopping ? this.#failure : this.#translator.failure;
    if (failure) throw agentError(program, { ...failure, message: server.process.redact(failure.message) });
    return { reason: this.#translator.reason };
  }

  async steer(parts: JsonObject[]): Promise<boolean> {
    await this.#start.promise;
    if (this.#translator.stopped || this.#over.signal.aborted) return false;
    // Stored without a reply, it joins the running loop, and cannot start a second one behind our back.
    const body = { ...this.#body, parts, noReply: true };
    const earlier = this.#steered;
    const stored = (async () => {
      await earlier;
      return textOf(objectOf(objectOf(await this.#post("message", body)).info).id);
    })();
    this.#steered = stored.catch(() => earlier ?? "");
    return stored.then(Boolean, () => false);
  }

  cancel(): Promise<void> {
    this.#stopping ??= this.#stop();
    return this.#stopping;
  }

  owns(sessionId: string): boolean {
    return this.#translator.parentsOf(sessionId) !== undefined;
  }

  hear(type: string, properties: JsonObject): void {
    const { host, server } = this.#context;
    const wasStopped = this.#translator.stopped;
    for (const event of this.#translator.translate(type, properties)) {
      host.emit(event.type === "notice" ? { ...event, message: server.process.redact(event.message) } : event);
    }
    if (type === "permission.asked") this.#track(this.#permit(properties));
    if (type === "question.asked") this.#track(this.#ask(properties));
    if (type === "session.status") this.#watch(objectOf(properties.status));
    if (this.#translator.stopped && !wasStopped) this.#finish().catch((error) => this.fail(error));
  }

  async decide(call: GateCall, signal: AbortSignal): Promise<Decision> {
    const decision = await this.#decide(call, AbortSignal.any([signal, this.#over.signal]));
    if (this.#over.signal.aborted) return outsideTurn;
    if (decision.decision === "allow") this.#allowed.add(`${call.sessionId}/${call.callId}`);
    return decision;
  }

  fail(error: unknown): void {
    this.#end.reject(error);
  }

  async #decide(call: GateCall, signal: AbortSignal): Promise<Decision> {
    const { guard, server, cwd } = this.#context;
    // Waiting also keeps the call behind the text that came before it.
    const id = (await eventually(() => this.#translator.activityOf(call.sessionId, call.callId))) ?? call.callId;
    if (signal.aborted) return outsideTurn;
    // A host tool meets the gate when it is called.
    if (this.isHostTool(call.tool)) return { decision: "allow" };
    if (hostToolName.test(call.tool)) return { decision: "deny", reason: "There is no such tool." };
    const resumed = call.tool === "task" && textOf(objectOf(call.input).task_id);
    if (resumed) {
      // OpenCode would let the model take up any session as its sub-agent, another conversation's too.
      const session = await server.request("GET", `/session/${encodeURIComponent(resumed)}`, { cwd });
      if (objectOf(session).parentID !== call.sessionId) return { decision: "deny", reason: "There is no such task." };
    }
    return guard.authorize(call, { id, signal, parents: this.#translator.parentsOf(call.sessionId) });
  }

  /** OpenCode's own rules ask after our gate has decided. The reply is never `always`, which other sessions share. */
  #permit({ id, sessionID, permission, tool }: JsonObject): Promise<unknown> {
    const passed = harmlessTools.has(textOf(permission)) || this.#allowed.has(`${sessionID}/${objectOf(tool).callID}`);
    // A rejection without a message would end the turn.
    const refusal = { reply: "reject", message: `The host did not allow this (${textOf(permission)}).` };
    const body = passed && !this.#over.signal.aborted ? { reply: "once" } : refusal;
    return this.#context.server.request("POST", `/permission/${id}/reply`, { cwd: this.#context.cwd, body });
  }

  async #ask({ id, questions }: JsonObject): Promise<unknown> {
    const { host, server, cwd } = this.#context;
    const answers = await host.ask(listOf(questions).map(questionOf), { signal: this.#over.signal });
    if (this.#over.signal.aborted) return server.request("POST", `/question/${id}/reject`, { cwd });
    // Empty answers read as "unanswered" and let the model go on, where a rejection ends the turn.
    const body = { answers: answers ?? listOf(questions).map(() => []) };
    return server.request("POST", `/question/${id}/reply`, { cwd, body });
  }

  /** An unanswered request would leave OpenCode waiting for ever. One that it no longer has needs no answer. */
  #track(reply: Promise<unknown>): void {
    const tracked = reply
      .catch((error) => {
        if (error?.code !== "not-found") this.#giveUp({ message: error.message, code: error.code });
      })
      .finally(() => this.#replies.delete(tracked));
    this.#replies.add(tracked);
  }

  #watch(status: JsonObject): void {
    if (this.#translator.started) this.#start.resolve();
    if (status.type !== "retry") return;
    const message = textOf(status.message);
    const resetsAt = Number(status.next) - Date.now() > maxRetryWaitMs ? Number(status.next) : undefined;
    const code = classify({ message, mayPass: resetsAt === undefined && Number(status.attempt) <= 2 });
    if (code === "quota-exceeded" || code === "not-signed-in" || resetsAt !== undefined) {
      this.#giveUp({ message, code: code === "bad-response" ? "rate-limited" : code, resetsAt });
    }
  }

  #giveUp(failure: Failure): void {
    if (this.#stopping) return;
    this.#failure = failure;
    void this.cancel();
  }

  async #finish(): Promise<void> {
    const translator = this.#translator;
    const steered = await this.#steered;
    if (!steered || translator.answered >= steered || translator.failure || this.#stopping) return this.#end.resolve();
    // The loop ended just before the steering message was stored. An empty prompt starts it again.
    this.#steered = undefined;
    translator.started = translator.stopped = false;
    await this.#post("prompt_async", { ...this.#body, parts: [] });
  }

  async #stop(): Promise<void> {
    this.#over.abort();
    // An abort that comes before OpenCode is busy finds nothing to stop.
    await within(this.#start.promise, 60_000);
    if (!this.#translator.stopped) await this.#post("abort").catch((error) => this.fail(error));
    await within(this.#end.promise, 5000);
    this.#end.resolve();
  }

  #post(action: string, body?: object): Promise<unknown> {
    const { server, sessionId, cwd } = this.#context;
    return server.request("POST", `/session/${sessionId}/${action}`, { cwd, body });
  }
}

function questionOf(asked: unknown): Question {
  const { question, options, multiple } = objectOf(asked);
  const choices = listOf(options).map(objectOf);
  return {
    text: textOf(question),
    options: choices.map(({ label, description }) => ({ label: textOf(label), description: textOf(description) })),
    ...(multiple === true && { multiple }),
  };
}
