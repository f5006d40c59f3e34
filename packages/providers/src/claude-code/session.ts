import { type JsonObject, type Part, type PlanEntry, TurnwiseError } from "@turnwise/transcript";
import type { AgentHost, AgentSession, Message, OpenOptions, PromptOptions } from "@turnwise/transcript/provider";
import { agentError, checkMode, type Failure, type Outcome, type Subprocess, Turns } from "../agent/index.ts";
import type { Limits } from "../agent/limits.ts";
import { Calls } from "./calls.ts";
import { Channel, isDelivered } from "./channel.ts";
import { endingOf, hopelessRetry } from "./failures.ts";
import { toApiMessages, toBlocks } from "./history.ts";
import { serveTools } from "./host-tools.ts";
import { type RateLimitInfo, reportLimits, withReset } from "./limits.ts";
import type { Mod, Row } from "./mod.ts";
import { Permissions } from "./permissions.ts";
import { modes, Preferences } from "./preferences.ts";
import type { Project } from "./project.ts";
import { type Block, type ControlRequest, type Frame, type HookInput, hostServer, program } from "./protocol.ts";
import { Screening } from "./screening.ts";
import { filterSearch } from "./searches.ts";
import type { Announced } from "./skills.ts";
import type { Place } from "./tools.ts";
import { Translator } from "./translate.ts";
import { windowIn } from "./window.ts";

/** What core stores between prompts. */
export interface SessionState {
  version: 1;
  plan: [id: string, entry: PlanEntry][];
  /** Its history holds a result that the model may not read, so it must not be resumed. */
  unscreened?: true;
}

/**
 * One prompt. It lasts until Claude Code is idle, which may take several results: a late steering message gets one
 * of its own, and so does the report of a sub-agent, which the gate would deny everything outside a turn.
 */
interface Run {
  /** Settles once the prompt is sent. */
  started?: Promise<void>;
  /** Our messages that it has not finished with. */
  pending: Set<string>;
  /** The background tasks that it began, which a cancel has to end. */
  tasks: Set<string>;
  stopping?: boolean;
  errorKind?: string;
  outcome: Outcome | Error;
}

/** On a frame of our own, which waits among those of a turn that nobody has taken up yet. */
type Marker = { onHandled?(): void };

/** A hook that times out is passed over. This is the longest that a timer can wait, and the gate has its own limit. */
const hookTimeoutSeconds = 2_000_000;

/** How long a call waits for the end of the reply that makes it. One that broke off has no end. */
const replyWaitMs = 1000;

export class ClaudeSession implements AgentSession {
  readonly id: string;
  /** The result that it sent in place of starting, if it did. */
  refusal: Frame | undefined;
  context: AgentSession["context"];
  /** Told of its skills as each prompt starts. */
  onSkills: ((skills: Announced[]) => void) | undefined;
  #announced: Announced[] = [];
  readonly #host: AgentHost;
  readonly #tools: OpenOptions["tools"];
  readonly #cwd: string;
  readonly #screening: Screening;
  readonly #channel: Channel;
  readonly #calls: Calls;
  readonly #translator: Translator;
  readonly #permissions: Permissions;
  readonly #preferences: Preferences;
  readonly #turns: Turns<Frame & Marker>;
  readonly #asking = new Map<string, AbortController>();
  readonly #limits: Limits;
  /** Claude Code reports only changes, so this outlasts a prompt. */
  #lastLimit: RateLimitInfo | undefined;
  readonly #afterReply: (() => void)[] = [];
  #run = newRun();
  #idle = true;
  #unscreened = false;

  constructor(
    process: Subprocess,
    host: AgentHost,
    setup: OpenOptions & { id: string; place: Place; project: Project; mod: Mod; limits: Limits },
  ) {
    this.id = setup.id;
    this.#host = host;
    this.#tools = setup.tools;
    this.#cwd = setup.cwd;
    this.#limits = setup.limits;
    this.#calls = new Calls(setup.place, this.#toolNames);
    const saved = setup.resume?.state as SessionState | undefined;
    if (saved?.version === 1) this.#calls.plan.restore(saved.plan);
    this.#translator = new Translator(this.#calls);
    this.#permissions = new Permissions(host, this.#calls, setup.place);
    this.#screening = new Screening(host, this.#calls, setup.project);
    setup.mod.host = { rewrite: (row) => this.#rewrite(row), refuse: (paths) => this.#screening.refuse(paths) };
    this.#preferences = new Preferences(setup.model);
    this.#turns = new Turns({
      // Seeding also makes it leave `idle`, but asks nothing of the model.
      begins: ({ type, status, onHandled }) => status === "requesting" || type === "stream_event" || !!onHandled,
      handle: (frame) => this.#handle(frame),
      wake: () => host.wake(),
    });
    this.#channel = new Channel(process, (frame) => this.#turns.receive(frame));
    void process.exited.then((error) => {
      this.#withdrawAll();
      // An older version exits when it is stopped over a result, and the reason for that says more.
      const { outcome } = this.#run;
      this.#turns.end(this.#unscreened && outcome instanceof Error ? outcome : error);
    });
  }

  get state(): SessionState {
    return { version: 1, plan: this.#calls.plan.save(), ...(this.#unscreened && { unscreened: true }) };
  }

  get closed(): boolean {
    return this.#channel.process.closed;
  }

  async initialize({ instructions, signal }: OpenOptions): Promise<void> {
    const hook = (id: string, matcher?: string): JsonObject[] => [
      { hookCallbackIds: [id], matcher, timeout: hookTimeoutSeconds },
    ];
    const hooks = { PreToolUse: hook("gate"), PostToolUse: hook("search", "Grep"), PostToolBatch: hook("results") };
    const sdkMcpServers = this.#tools.length > 0 ? [hostServer] : [];
    const reply = await this.#channel.control<{ commands?: Announced[] } | undefined>(
      { subtype: "initialize", hooks, sdkMcpServers, appendSystemPrompt: instructions },
      { signal },
    );
    this.#announced = reply?.commands ?? [];
  }

  async prompt(options: PromptOptions): Promise<Outcome> {
    checkMode(program.name, options.settings, modes);
    const run = newRun();
    this.#run = run;
    return this.#closeIfUnscreened(this.#turns.run(() => (run.started = this.#start(run, options))));
  }

  async follow(): Promise<Outcome> {
    if (!this.#turns.waiting) return {};
    this.#run = newRun();
    return this.#closeIfUnscreened(this.#turns.run());
  }

  async steer(input: Part[]): Promise<boolean> {
    const run = this.#run;
    await run.started?.catch(() => {});
    if (!this.#turns.running || run !== this.#run || run.stopping) return false;
    this.#say(input);
    return true;
  }

  async append(messages: readonly Message[], signal?: AbortSignal): Promise<void> {
    // A turn that it began by itself knows nothing of these messages, and would hold them up.
    if (this.#turns.waiting) await Promise.allSettled([this.follow(), this.cancel()]);
    this.#screening.seeding = true;
    try {
      for (const message of toApiMessages(messages, this.#toolNames)) await this.#channel.record(message, { signal });
    } finally {
      this.#screening.seeding = false;
    }
  }

  async cancel(): Promise<void> {
    if (!(await this.#turns.cancel(() => this.#stop()))) await this.close();
  }

  close(): Promise<void> {
    return this.#channel.process.close();
  }

  get #toolNames(): Set<string> {
    return new Set(this.#tools.map(({ name }) => name));
  }

  #closeIfUnscreened(outcome: Promise<Outcome>): Promise<Outcome> {
    return outcome.finally(() => (this.#unscreened ? this.close() : undefined));
  }

  async #start(run: Run, options: PromptOptions): Promise<void> {
    run.pending.add("unsent");
    await this.#preferences.apply(this.#channel, options, (event) => this.#host.emit(event));
    run.pending.delete("unsent");
    if (!run.stopping) this.#say(options.input);
    this.#settle();
  }

  #say(input: Part[]): void {
    for (const part of input) {
      if (part.type !== "file" || part.mediaType === "application/pdf") continue;
      const message = `${part.name ?? "A file"} was left out: ${program.name} cannot read ${part.mediaType}.`;
      this.#host.emit({ type: "notice", code: "media-unsupported", level: "warning", message });
    }
    this.#run.pending.add(this.#channel.say({ role: "user", content: toBlocks(input) }));
  }

  #handle(frame: Frame & Marker): void {
    if (frame.onHandled) return void frame.onHandled();
    for (const event of this.#translator.translate(frame)) this.#host.emit(event);
    if (!this.#translator.isReplying) for (const release of this.#afterReply.splice(0)) release();
    if (frame.type === "stream_event") return;
    const run = this.#run;
    const { type, subtype, request_id: requestId = "", task_id: taskId = "" } = frame;
    if (frame.request) void this.#answer(requestId, frame.request);
    if (type === "control_cancel_request") this.#asking.get(requestId)?.abort();
    if (type === "assistant" && !frame.parent_tool_use_id) run.errorKind = frame.error;
    if (frame.rate_limit_info) {
      this.#lastLimit = frame.rate_limit_info;
      reportLimits(this.#limits, frame.rate_limit_info);
    }
    if (type === "result") this.#conclude(frame);
    if (type === "result")
      this.context = { window: windowIn(frame.model_usage_since_last_result) ?? this.context?.window };
    if (subtype === "init") this.onSkills?.(this.#announced.filter(({ name }) => frame.skills?.includes(name)));
    if (subtype === "status" && frame.permissionMode) this.#preferences.mode = frame.permissionMode;
    if (subtype === "task_started") run.tasks.add(taskId);
    if (subtype === "task_started" && run.stopping) this.#stopTask(taskId);
    if (subtype === "task_notification") run.tasks.delete(taskId);
    if (subtype === "session_state_changed") this.#idle = frame.state === "idle";
    if (isDelivered(frame)) run.pending.delete(frame.command_uuid ?? "");
    const hopeless = hopelessRetry(frame);
    if (hopeless) this.#stop(hopeless);
    this.#settle();
  }

  #conclude(result: Frame): void {
    if (!this.#turns.running && result.is_error) this.refusal = result;
    // After an interrupt the result is an error, and no news.
    if (!this.#turns.running || this.#run.stopping) return;
    const ending = endingOf(result, this.#run.errorKind);
    if ("reason" in ending) this.#run.outcome = ending;
    else this.#stop(withReset(ending, this.#lastLimit, this.#limits));
  }

  #settle(): void {
    const { pending, stopping, tasks, outcome } = this.#run;
    if (this.#idle && pending.size === 0 && !(stopping && tasks.size > 0)) this.#turns.finish(outcome);
  }

  #stop(failure?: Failure): void {
    const run = this.#run;
    if (run.stopping) return;
    run.stopping = true;
    if (failure)
      run.outcome = agentError(program, { ...failure, message: this.#channel.process.redact(failure.message) });
    // Without `cancel_queued`, a steering message would still be answered.
    this.#channel.control({ subtype: "interrupt", cancel_queued: true }).catch(() => {});
    for (const taskId of run.tasks) this.#stopTask(taskId);
    this.#withdrawAll();
  }

  #stopTask(taskId: string): void {
    const run = this.#run;
    const forget = (): void => {
      run.tasks.delete(taskId);
      this.#settle();
    };
    this.#channel.control({ subtype: "stop_task", task_id: taskId }).then(forget, forget);
  }

  #withdrawAll(): void {
    for (const withdrawal of this.#asking.values()) withdrawal.abort();
  }

  async #answer(requestId: string, request: ControlRequest): Promise<void> {
    const withdrawal = new AbortController();
    this.#asking.set(requestId, withdrawal);
    const response = await this.#responseTo(request, withdrawal.signal).catch(() => undefined);
    this.#asking.delete(requestId);
    this.#channel.respond(requestId, response);
  }

  async #responseTo(request: ControlRequest, signal: AbortSignal): Promise<object | undefined> {
    if (request.subtype === "hook_callback") return this.#hook(request.callback_id, request.input ?? {}, signal);
    if (request.subtype === "can_use_tool") return this.#permissions.canUseTool(request, signal);
    if (request.subtype === "elicitation") return { action: "decline" };
    if (request.subtype !== "mcp_message" || !request.message) return undefined;
    const serving = { host: this.#host, tools: this.#tools, calls: this.#calls, signal };
    return { mcp_response: await serveTools(request.message, serving) };
  }

  /** News of a background task begins a turn, and the host can screen only within one. */
  async #rewrite(row: Row): Promise<Block[] | undefined> {
    if (row.origin === "task-notification" && !this.#turns.running) {
      await new Promise<void>((resolve) => this.#turns.receive({ type: "turnwise/notification", onHandled: resolve }));
    }
    return this.#screening.rewrite(row);
  }

  async #hook(id: string | undefined, input: HookInput, signal: AbortSignal): Promise<object> {
    if (id === "search") return filterSearch(this.#host, input, this.#cwd);
    if (id === "results") return this.#beforeModelReads(input);
    for (const event of this.#calls.beginInWorkflow(input)) this.#host.emit(event);
    if (!input.agent_id && this.#translator.isReplying) await this.#replyEnds();
    const settings = this.#screening.settingsWithoutMod();
    if (settings) await this.#channel.control({ subtype: "apply_flag_settings", settings }).catch(() => {});
    return this.#permissions.beforeTool(input, signal);
  }

  /** Claude Code starts a call while its reply still streams. The reply's cost should be in the log first. */
  #replyEnds(): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<void>();
    const timer = setTimeout(resolve, replyWaitMs).unref();
    this.#afterReply.push(resolve);
    return promise.then(() => clearTimeout(timer));
  }

  /** The user's settings or their organization can turn mods off. Results can then be stopped, but not rewritten. */
  async #beforeModelReads(input: HookInput): Promise<object> {
    for (const event of this.#calls.endInWorkflow(input)) this.#host.emit(event);
    if (await this.#screening.areScreened(input.tool_calls ?? [])) return {};
    this.#unscreened = true;
    this.#stop();
    this.#run.outcome = new TurnwiseError({
      code: "policy-not-enforced",
      problem: "A tool's result holds text that the model may not read, and Claude Code would not let it be rewritten.",
      remedy: "Let Claude Code run plugins' hooks: remove `disableAllHooks` from its settings, or update it.",
    });
    return { continue: false };
  }
}

function newRun(): Run {
  return { pending: new Set(), tasks: new Set(), outcome: {} };
}
