import type { FinishReason, JsonObject, Part } from "@turnwise/transcript";
import type { AgentEvent, AgentHost } from "@turnwise/transcript/provider";
import { agentError, classify, type Failure } from "../agent/index.ts";
import { eventually } from "../agent/opencode/gate.ts";
import { type Decision, type GateCall, type Guard, outsideTurn } from "../agent/opencode/guard.ts";
import { program } from "../agent/opencode/program.ts";
import type { Listener, Server } from "./server.ts";
import { hostToolName } from "./shapes.ts";

/** OpenCode would sit out a `Retry-After` of hours. Failing lets a fallback model take over. */
const maxRetryWaitMs = 60_000;

export interface RunContext {
  server: Server;
  host: AgentHost;
  guard: Guard;
  sessionId: string;
  cwd: string;
  instructions: string | undefined;
  /** What the names of this session's host tools begin with. */
  toolPrefix: string;
  hasTools: boolean;
}

/** One prompt's settings, which OpenCode is known to have. */
export interface Choice {
  /** `provider/model`. */
  model?: string | undefined;
  variant?: string | undefined;
  mode?: string | undefined;
  /** Whether no prompt has succeeded since the session was opened. */
  isFirst: boolean;
}

/** What a version's events have said of the prompt so far. */
interface Progress {
  readonly failure: Failure | undefined;
  readonly reason: FinishReason;
  translate(type: string, data: JsonObject): AgentEvent[];
  parentsOf(sessionId: string): string[] | undefined;
  activityOf(sessionId: string, callId: string): string | undefined;
}

/** One prompt, from its request until OpenCode has stopped. Each major version supplies the requests. */
export abstract class Run implements Listener {
  protected readonly context: RunContext;
  protected abstract readonly translator: Progress;
  protected readonly end: PromiseWithResolvers<void> = Promise.withResolvers();
  /** Resolves when OpenCode has begun on the prompt, or never will. */
  protected readonly start: PromiseWithResolvers<void> = Promise.withResolvers();
  /** Aborts when nothing more may be approved or asked. */
  readonly #over = new AbortController();
  readonly #replies = new Set<Promise<unknown>>();
  #failure: Failure | undefined;
  #stopping: Promise<void> | undefined;

  constructor(context: RunContext) {
    this.context = context;
  }

  abstract steer(input: Part[]): Promise<boolean>;
  protected abstract send(input: Part[]): Promise<unknown>;
  /** Acts on an event, after the host has been told what it means. */
  protected abstract react(type: string, data: JsonObject): void;
  /** Stops OpenCode, and gives it a moment to report what was left. */
  protected abstract interrupt(): Promise<void>;

  get guard(): Guard {
    return this.context.guard;
  }

  get signal(): AbortSignal {
    return this.#over.signal;
  }

  isHostTool(name: string): boolean {
    return name.startsWith(this.context.toolPrefix);
  }

  async run(input: Part[]): Promise<{ reason: FinishReason }> {
    const { server } = this.context;
    server.listeners.add(this);
    try {
      await Promise.all([this.send(input), this.end.promise]);
    } finally {
      server.listeners.delete(this);
      this.#over.abort();
      this.start.resolve();
      await Promise.all(this.#replies);
    }
    const failure = this.#stopping ? this.#failure : this.translator.failure;
    if (failure) throw agentError(program, { ...failure, message: server.process.redact(failure.message) });
    return { reason: this.translator.reason };
  }

  cancel(): Promise<void> {
    this.#over.abort();
    this.#stopping ??= this.interrupt().then(this.end.resolve, this.end.reject);
    return this.#stopping;
  }

  owns(sessionId: string): boolean {
    return this.translator.parentsOf(sessionId) !== undefined;
  }

  hear(type: string, data: JsonObject): void {
    const { host, server } = this.context;
    for (const event of this.translator.translate(type, data)) {
      host.emit(event.type === "notice" ? { ...event, message: server.process.redact(event.message) } : event);
    }
    this.react(type, data);
  }

  async decide(call: GateCall, hungUp: AbortSignal): Promise<Decision> {
    const signal = AbortSignal.any([hungUp, this.signal]);
    // Waiting also keeps the call behind the text that came before it.
    const id = (await eventually(() => this.translator.activityOf(call.sessionId, call.callId))) ?? call.callId;
    if (signal.aborted) return outsideTurn;
    // A host tool meets the gate when it is called.
    if (this.isHostTool(call.tool)) return { decision: "allow" };
    if (hostToolName.test(call.tool)) return { decision: "deny", reason: "There is no such tool." };
    const decision = await this.authorize(call, { id, signal, parents: this.translator.parentsOf(call.sessionId) });
    return this.signal.aborted ? outsideTurn : decision;
  }

  fail(error: unknown): void {
    this.end.reject(error);
  }

  /** Decides a call of one of OpenCode's own tools. */
  protected abstract authorize(...request: Parameters<Guard["authorize"]>): Promise<Decision>;

  /** An unanswered request would leave OpenCode waiting for ever. One that it no longer has needs no answer. */
  protected track(reply: Promise<unknown>): void {
    const tracked = reply
      .catch((error) => {
        if (error?.code !== "not-found") this.giveUp({ message: error.message, code: error.code });
      })
      .finally(() => this.#replies.delete(tracked));
    this.#replies.add(tracked);
  }

  /** Fails the prompt if OpenCode's next try cannot help, or is far off. `retry` counts from 1. */
  protected watchRetry({ message, status }: Failure, retry: number, at: number): void {
    const resetsAt = at - Date.now() > maxRetryWaitMs ? at : undefined;
    const code = classify({ message, status, mayPass: resetsAt === undefined && retry <= 2 });
    if (code === "quota-exceeded" || code === "not-signed-in" || resetsAt !== undefined) {
      this.giveUp({ message, code: code === "bad-response" ? "rate-limited" : code, resetsAt });
    }
  }

  protected giveUp(failure: Failure): void {
    if (this.#stopping) return;
    this.#failure = failure;
    void this.cancel();
  }

  protected post(action: string, body?: object): Promise<unknown> {
    const { server, sessionId, cwd } = this.context;
    return server.request("POST", `/session/${sessionId}/${action}`, { cwd, body });
  }
}
