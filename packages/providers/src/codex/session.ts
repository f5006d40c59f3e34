import { isDeepStrictEqual } from "node:util";
import { type JsonObject, messageOf, type Part, type TurnwiseError } from "@turnwise/transcript";
import type { AgentHost, AgentSession, Message, ModelInfo, PromptOptions } from "@turnwise/transcript/provider";
import { agentError, checkMode, classify, closedError, ignoredSettings, type Outcome, Turns } from "../agent/index.ts";
import type { Lease } from "../agent/pool.ts";
import { fitEffort } from "../effort.ts";
import { knownModel } from "../http/catalog.ts";
import { dataUrl } from "../http/history.ts";
import { strictForm } from "../http/schema.ts";
import { listModels } from "./catalog.ts";
import { failureOf } from "./failures.ts";
import { developerMessage, type ResponseItem, textOf, toItems } from "./history.ts";
import type { CodexLimits } from "./limits.ts";
import { type Frame, type Item, program, type TurnError } from "./protocol.ts";
import { RecordedScripts } from "./recorded-scripts.ts";
import { RecordedUsage } from "./recorded-usage.ts";
import { type Asking, answer } from "./requests.ts";
import type { AppServer, Listener } from "./server.ts";
import { endCommands } from "./terminals.ts";
import { type Thread, Translator } from "./translate.ts";

export const modes = ["default", "plan"];

/** What core stores between prompts. */
export interface SessionState {
  version: 1;
  /** A hash of the host's instructions that the thread has. */
  instructions: string;
}

interface Setup {
  threadId: string;
  isResumed: boolean;
  /** The thread's file. */
  path?: string | null | undefined;
  state: SessionState;
  limits: CodexLimits;
  cwd: string;
  mcpServers: string[];
  tools: ReadonlyMap<string, string>;
  settings: JsonObject;
  defaults: { model: string; effort: string | null };
}

/** One prompt. It lasts until the sub-agents have stopped too, since outside a turn the gate denies them. */
interface Run {
  /** Settles once Codex has started our turn. */
  started?: Promise<void>;
  starting?: boolean;
  /** Codex had begun a turn by itself, to which the prompt is added. */
  joins?: boolean;
  stopping?: boolean;
  cleaning?: boolean;
  error?: TurnError;
  /** The commands that it began, which a cancel has to end. */
  commands: Map<string, Thread>;
  allowed: Asking["allowed"];
  /** How many of the model's questions are open. It does not wait for their answers, so the prompt does. */
  questions: number;
  outputSchema?: unknown;
}

export class CodexSession implements AgentSession {
  readonly id: string;
  readonly state: SessionState;
  context: AgentSession["context"];
  readonly #lease: Lease<AppServer>;
  readonly #server: AppServer;
  readonly #host: AgentHost;
  readonly #setup: Setup;
  readonly #translator: Translator;
  readonly #recorded: RecordedUsage;
  readonly #scripts: RecordedScripts | undefined;
  readonly #turns: Turns<Frame>;
  readonly #listener: Listener;
  #models: ModelInfo[] | undefined;
  readonly #claimed = new Set<string>();
  readonly #asking = new Map<number | string, AbortController>();
  #run = newRun();
  #applied: JsonObject | undefined;
  #lastTurnId: string | undefined;
  #closing: Promise<void> | undefined;

  constructor(lease: Lease<AppServer>, host: AgentHost, setup: Setup) {
    this.id = setup.threadId;
    this.state = setup.state;
    this.#lease = lease;
    this.#server = lease.value;
    this.#host = host;
    this.#setup = setup;
    this.#server.onLimits = setup.limits.update.bind(setup.limits);
    this.#translator = new Translator(this.id, (text) => this.#server.process.redact(text));
    this.#recorded = new RecordedUsage(this.#server, (thread, total) => {
      for (const event of this.#translator.recorded(thread, total)) host.emit(event);
    });
    this.#scripts = setup.isResumed && setup.path ? new RecordedScripts(setup.path) : undefined;
    this.#turns = new Turns({
      begins: ({ method }) => method === "turn/started",
      handle: (frame) => this.#handle(frame),
      wake: () => host.wake(),
    });
    this.#listener = { receive: (frame) => this.#turns.receive(frame), exited: (error) => this.#exited(error) };
    this.#claimThreads();
  }

  get closed(): boolean {
    return this.#closing !== undefined || this.#server.closed;
  }

  async prompt(options: PromptOptions): Promise<Outcome> {
    checkMode(program.name, options.settings, modes);
    for (const event of ignoredSettings(program.name, options.settings)) this.#host.emit(event);
    const run: Run = { ...newRun(), starting: true, joins: this.#turns.waiting };
    this.#run = run;
    return this.#turns.run(() => (run.started = this.#start(run, options)));
  }

  async follow(): Promise<Outcome> {
    if (!this.#turns.waiting) return {};
    this.#run = newRun();
    return this.#turns.run();
  }

  async steer(input: Part[]): Promise<boolean> {
    try {
      await this.#run.started;
      const expectedTurnId = this.#translator.root.turnId;
      if (!expectedTurnId || this.#run.stopping) return false;
      await this.#server.request("turn/steer", { threadId: this.id, expectedTurnId, input: input.map(toInput) });
      return true;
    } catch {
      return false;
    }
  }

  append(messages: readonly Message[]): Promise<void> {
    return this.#inject(this.id, toItems(messages, new Set(this.#setup.tools.values())));
  }

  async cancel(): Promise<void> {
    if (!(await this.#turns.cancel(() => this.#stop()))) await this.close();
  }

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #start(run: Run, { input, model, settings, output }: PromptOptions): Promise<void> {
    const { defaults } = this.#setup;
    this.#translator.defaultModel = model === undefined ? defaults.model : undefined;
    const effort = settings.effort && (await this.#fitEffort(settings.effort, model ?? defaults.model));
    // Codex keeps these for later turns, so a default has to be stated too. Restating them all takes it time.
    const collaborationMode = {
      mode: settings.mode ?? "default",
      settings: {
        model: model ?? defaults.model,
        reasoning_effort: effort ?? defaults.effort,
        developer_instructions: null,
      },
    };
    const wanted = { ...this.#setup.settings, collaborationMode };
    // Codex always sends it as a strict schema, so one that has no such form is asked for in words only.
    run.outputSchema = output && strictForm(output, "openai");
    await this.#say(run, input, isDeepStrictEqual(wanted, this.#applied) ? {} : wanted);
    // Settings need not take hold on a turn that was already running.
    this.#applied = run.joins ? undefined : wanted;
    run.starting = false;
    this.#settle();
  }

  /** Starts a turn of Codex's, or joins the one that runs. */
  async #say({ outputSchema }: Run, input: Part[], settings: JsonObject = {}): Promise<void> {
    const params = { ...settings, threadId: this.id, input: input.map(toInput), outputSchema };
    const { turn } = await this.#server.request<{ turn: { id: string } }>("turn/start", params);
    // The reply may come before `turn/started`, or after `turn/completed`.
    if (this.#lastTurnId !== turn.id) await this.#server.process.replies.wait(`started ${turn.id}`);
  }

  /** Puts a message's questions to the host. The model expects their answers as a message of the user's. */
  async #relayQuestions(run: Run, id: string, questions: NonNullable<Item["questions"]>): Promise<void> {
    const withdrawal = new AbortController();
    this.#asking.set(id, withdrawal);
    run.questions++;
    const asked = questions.map(({ title, options }) => ({
      text: title,
      ...(options && { options: options.map((label) => ({ label })) }),
    }));
    try {
      const answers = await this.#host.ask(asked, { signal: withdrawal.signal });
      const lines = asked.map(({ text }, index) => `> ${text}\n${answers?.[index]?.join(", ") ?? ""}`);
      if (answers && !run.stopping) await this.#say(run, [{ type: "text", text: lines.join("\n\n") }]);
    } catch (error) {
      if (run === this.#run && !run.stopping) this.#stop({ message: messageOf(error) });
    }
    this.#asking.delete(id);
    run.questions--;
    this.#settle();
  }

  /** Codex sends any effort as it is. Its list leaves out some that a model takes, and has none for a custom model. */
  async #fitEffort(effort: string, model: string): Promise<string | undefined> {
    this.#models ??= await listModels(this.#server);
    const listed = this.#models.find(({ id }) => id === model)?.efforts ?? [];
    const taken = [...new Set([...((await knownModel("openai", model))?.efforts ?? []), ...listed])];
    if (taken.length === 0) return effort;
    return fitEffort(effort, taken, (words) =>
      this.#host.emit({ type: "notice", code: "setting-ignored", level: "warning", message: `${model} ${words}` }),
    );
  }

  #handle(frame: Frame): void {
    const { method, params } = frame;
    const thread = this.#translator.threads.get(params.threadId) as Thread;
    const isRoot = thread === this.#translator.root;
    if (isRoot && params.tokenUsage && thread.turnId) this.#scripts?.expectCall();
    for (const items of this.#scripts?.catchUp() ?? []) {
      for (const event of this.#translator.root.scripts.translateLate(items)) this.#host.emit(event);
    }
    if (frame.id !== undefined) {
      void this.#answer(frame.id, frame, thread);
      return;
    }
    for (const event of this.#translator.translate(frame)) this.#host.emit(event);
    if (isRoot && params.tokenUsage) this.context = { window: params.tokenUsage.modelContextWindow ?? undefined };
    if (isRoot && params.turn) {
      this.#lastTurnId = params.turn.id;
      this.#server.process.replies.resolve(`started ${params.turn.id}`, undefined);
    }
    if (method === "turn/started") {
      if (this.#run.stopping) this.#interrupt(thread);
    } else if (method === "item/started" || method === "item/completed") {
      if (method === "item/started" && params.item?.type === "commandExecution")
        this.#run.commands.set(params.item.id, thread);
      if (method === "item/completed" && isRoot && params.item?.questions?.length && !this.#run.stopping)
        void this.#relayQuestions(this.#run, params.item.id, params.item.questions);
      this.#claimThreads();
    } else if (method === "serverRequest/resolved") {
      this.#asking.get(params.requestId ?? "")?.abort();
    } else if (method === "error" && isRoot && params.willRetry && params.error) {
      // Codex retries a 401 as if it might pass.
      if (classify(failureOf(params.error)) === "not-signed-in") this.#stop(params.error);
    } else if (method === "turn/completed") {
      if (isRoot && params.turn?.status === "failed") this.#stop(params.turn.error ?? { message: "It gave no reason" });
      this.#settle();
    }
  }

  async #answer(id: number | string, frame: Frame, thread: Thread): Promise<void> {
    const withdrawal = new AbortController();
    this.#asking.set(id, withdrawal);
    const tell = (text: string): Promise<void> => this.#inject(thread.id, [developerMessage(text)]).catch(() => {});
    const asking = {
      host: this.#host,
      thread,
      signal: withdrawal.signal,
      cwd: this.#setup.cwd,
      mcpServers: this.#setup.mcpServers,
      tools: this.#setup.tools,
      allowed: this.#run.allowed,
      tell,
    };
    if (this.#setup.isResumed) await this.#recorded.catchUp(thread);
    const result = await answer(frame, asking).catch(() => undefined);
    this.#asking.delete(id);
    this.#server.respond(id, result);
  }

  #claimThreads(): void {
    for (const threadId of this.#translator.threads.keys()) {
      if (this.#claimed.has(threadId)) continue;
      this.#claimed.add(threadId);
      this.#server.claim(threadId, this.#listener);
    }
  }

  #stop(error?: TurnError): void {
    this.#run.stopping = true;
    this.#run.error ??= error;
    for (const thread of this.#translator.threads.values()) this.#interrupt(thread);
    for (const withdrawal of this.#asking.values()) withdrawal.abort();
  }

  #interrupt({ id: threadId, turnId }: Thread): void {
    // It fails when the turn has just ended by itself.
    if (turnId) this.#server.request("turn/interrupt", { threadId, turnId }).catch(() => {});
  }

  #settle(): void {
    const run = this.#run;
    if (run.starting || run.cleaning || run.questions > 0 || this.#translator.busy) return;
    if (!run.stopping) {
      this.#turns.finish({});
      return;
    }
    run.cleaning = true;
    void endCommands(this.#server, run.commands).then(
      () => this.#run === run && this.#turns.finish(this.#outcome(run.error)),
    );
  }

  #outcome(error: TurnError | undefined): Outcome | Error {
    if (!error) return {};
    const failure = this.#setup.limits.explain(failureOf(error));
    if (/incomplete.*max_output_tokens/i.test(failure.message)) return { reason: "length" };
    if (/incomplete.*content_filter/i.test(failure.message)) return { reason: "refusal" };
    return agentError(program, { ...failure, message: this.#server.process.redact(failure.message) });
  }

  async #inject(threadId: string, items: ResponseItem[]): Promise<void> {
    if (items.length > 0) await this.#server.request("thread/inject_items", { threadId, items });
  }

  #exited(error: TurnwiseError): void {
    for (const withdrawal of this.#asking.values()) withdrawal.abort();
    this.#turns.end(error);
    void this.close();
  }

  async #close(): Promise<void> {
    if (!this.#server.closed) {
      // Codex does not unload a thread that is at work.
      if (this.#turns.waiting) this.follow().catch(() => {});
      await this.#turns.cancel(() => this.#stop(), 5000);
      await this.#server.release(this.#listener);
    }
    await this.#lease.release();
    this.#turns.end(closedError(program));
  }
}

function newRun(): Run {
  return { commands: new Map(), allowed: new Map(), questions: 0 };
}

function toInput(part: Part): JsonObject {
  return part.type === "image" ? { type: "image", url: dataUrl(part) } : { type: "text", text: textOf(part) };
}
