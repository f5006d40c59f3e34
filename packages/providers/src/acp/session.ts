import { createHash } from "node:crypto";
import {
  type FinishReason,
  isTurnwiseError,
  type JsonObject,
  messageOf,
  type Part,
  type Settings,
  TurnwiseError,
} from "@turnwise/transcript";
import type { AgentHost, AgentSession, OpenOptions, PromptOptions } from "@turnwise/transcript/provider";
import {
  agentError,
  checkMode,
  type Environment,
  environmentOf,
  homeOf,
  ignoredSettings,
  sessionLost,
  within,
} from "../agent/index.ts";
import { InstructionReads } from "../agent/instruction-files.ts";
import { blockOf, type HostTools, serveHostTools } from "../agent/loopback/host-tools.ts";
import { eventually } from "../agent/opencode/gate.ts";
import { Guard } from "../agent/opencode/guard.ts";
import type { Lease } from "../agent/pool.ts";
import { defined, numberOf, objectOf, textOf } from "../http/json.ts";
import { anyModel, type Category, choicesIn, valueIn } from "./choices.ts";
import type { Agent, Connection } from "./connection.ts";
import { switchedOff } from "./gemini-policy.ts";
import { mayLoadNestedInstructions } from "./gemini-project.ts";
import { hooksMissing } from "./hooks.ts";
import { mayLoadLater } from "./later-instructions.ts";
import { useOf } from "./own-tools.ts";
import { Run } from "./run.ts";
import { TokenCount } from "./token-count.ts";
import { toolServerOf } from "./tool-server.ts";

/** What is stored between prompts. */
interface State {
  version: 1;
  /** A hash of the instructions that the session last got in a prompt. */
  instructions?: string;
  /** The session's total after the last prompt. */
  costUsd?: number;
}

const reasons: Record<string, FinishReason> = { max_tokens: "length", max_turn_requests: "length", refusal: "refusal" };

function endedEarly(program: Agent["program"]): TurnwiseError {
  return agentError(program, { message: "its model's answer ended early", code: "stream-cut" });
}

export class Session implements AgentSession {
  context: AgentSession["context"];
  id = "";
  state: State;
  readonly #agent: Agent;
  readonly #connection: Connection;
  readonly #release: () => Promise<void>;
  readonly #options: OpenOptions;
  readonly #host: AgentHost;
  readonly #trusted: boolean;
  readonly #guard: Guard;
  /** Leads to the agent's files, which a sandbox keeps elsewhere. */
  readonly #stateEnv: Environment;
  readonly #tokenCount = new TokenCount(async () => this.#agent.dialect.countTokens?.(this.#stateEnv, this.id));
  #instructionReads: InstructionReads;
  #saidToolsAreMissing = false;
  /** The last figures of an agent that sums its tokens over the session. */
  #tokensSoFar: JsonObject = {};
  #tools: HostTools | undefined;
  #choices: ReturnType<typeof choicesIn> = {};
  /** What a later prompt that names no mode or effort goes back to. */
  readonly #before: Partial<Record<Category, string>> = {};
  #run: Run | undefined;
  #running: Promise<unknown> = Promise.resolve();
  #closing: Promise<void> | undefined;
  #bypass: TurnwiseError | undefined;

  constructor(
    agent: Agent,
    { value, release }: Lease<Connection>,
    options: OpenOptions & { trusted: boolean; stateEnv: Environment },
    host: AgentHost,
  ) {
    this.#agent = agent;
    this.#connection = value;
    this.#release = release;
    this.#options = options;
    this.#host = host;
    this.#trusted = options.trusted;
    this.#stateEnv = options.stateEnv;
    this.#instructionReads = new InstructionReads(host);
    this.#guard = new Guard(host, { cwd: options.cwd, env: environmentOf(agent.options), trusted: options.trusted });
    const { instructions, costUsd } = objectOf(options.resume?.state);
    this.state = defined({
      version: 1,
      instructions: textOf(instructions) || undefined,
      costUsd: options.resume ? numberOf(costUsd) : 0,
    });
  }

  get closed(): boolean {
    return this.#closing !== undefined || this.#connection.closed;
  }

  /** Gives the agent's answer, which lists its models. If it throws, close the session. */
  async open(): Promise<JsonObject> {
    const { cwd, resume, tools, instructions, signal } = this.#options;
    const connection = this.#connection;
    if (tools.length > 0) this.#tools = await this.#serveTools();
    const served = this.#tools && { ...this.#tools, url: await connection.process.expose(this.#tools.url) };
    const { offerTools } = connection.preparation;
    if (served) await offerTools?.(served);
    const mcpServers = served && !offerTools ? [toolServerOf(served, connection.capabilities)] : [];
    const params: JsonObject = { cwd, mcpServers };
    if (instructions && connection.offers("systemPrompt")) {
      params.systemPrompt = { mode: "append", content: [{ type: "text", text: instructions }] };
    }
    // Nobody listens yet, so the history that `session/load` replays is not taken for a new turn.
    const offer = resume
      ? await this.#resume({ ...params, sessionId: resume.sessionId })
      : await connection.request("session/new", params, { timeoutMs: 120_000, signal });
    await connection.preparation.check?.(cwd);
    const { habits } = this.#agent.dialect;
    if (served && habits?.loadsToolsLate) await eventually(() => served.wasListed() || undefined);
    this.id = resume?.sessionId ?? textOf(offer.sessionId);
    this.#choices = { ...(habits?.takesAnyModel && { model: anyModel() }), ...choicesIn(offer) };
    connection.listeners.set(this.id, {
      update: (update) => this.#update(update),
      permit: (request, withdrawn) => this.#run?.permit(request, withdrawn),
      elicit: (request, withdrawn) => this.#run?.elicit(request, withdrawn),
      supervisor: () => this.#run,
    });
    return offer;
  }

  prompt(options: PromptOptions): Promise<{ reason?: FinishReason }> {
    const { cwd } = this.#options;
    const { dialect } = this.#agent;
    const { tools, instructions } = dialect;
    const env = environmentOf(this.#agent.options);
    const run = new Run({
      host: this.#host,
      guard: this.#guard,
      cwd,
      dialect,
      ...(dialect.name === "gemini" &&
        this.#trusted && { mayLoadFor: (call) => mayLoadNestedInstructions(this.#instructionReads, env, cwd, call) }),
      ...(tools &&
        instructions && {
          mayLoadFor: (call, actions) =>
            mayLoadLater(
              this.#instructionReads,
              instructions,
              { cwd, home: homeOf(env) },
              { isSkill: useOf(tools, call) === "skill", actions },
            ),
        }),
      onHook: () => this.#tokenCount.mark(),
      model: () => this.#choices.model?.current || undefined,
      hostTools: this.#tools?.names ?? new Set(),
      redact: (text) => this.#connection.process.redact(text),
    });
    this.#run = run;
    const running = this.#prompt(run, options).finally(() => {
      run.end();
      this.#run = undefined;
    });
    this.#running = running;
    return running;
  }

  async cancel(): Promise<void> {
    const run = this.#run;
    if (!run) return;
    this.#connection.cancel(this.id);
    run.end();
    // A question that this withdraws is no refusal.
    this.#instructionReads = new InstructionReads(this.#host);
    await within(this.#running, 15_000);
    if (this.#run !== run) return;
    // Nothing else would stop its commands.
    const problem = `${this.#agent.program.name} did not stop when a turn was cancelled, so it was ended.`;
    await this.#connection.process.close(
      new TurnwiseError({ code: "cli-crashed", problem, remedy: "The next turn starts it again." }),
    );
  }

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close(): Promise<void> {
    const connection = this.#connection;
    await this.cancel();
    if (connection.listeners.delete(this.id) && connection.offers("close") && !connection.closed) {
      await within(connection.request("session/close", { sessionId: this.id }), 5000);
    }
    await this.#release();
    await this.#tools?.close();
  }

  #serveTools(): Promise<HostTools> {
    // Gemini hides an MCP tool that has the name of one of its own that is switched off.
    const hidden = this.#agent.dialect.name === "gemini" ? switchedOff : [];
    const offeredAs = (name: string): string => (hidden.includes(name) ? `host_${name}` : name);
    const { tools } = this.#options;
    const names = new Map(tools.map(({ name }) => [offeredAs(name), name]));
    return serveHostTools(
      tools.map(({ name, description, inputSchema }) => ({ name: offeredAs(name), description, inputSchema })),
      (call) => this.#host.callTool({ ...call, name: names.get(call.name) ?? call.name }),
    );
  }

  async #resume(params: JsonObject): Promise<JsonObject> {
    const connection = this.#connection;
    try {
      const method = connection.offers("resume") ? "session/resume" : "session/load";
      if (method === "session/load" && !connection.capabilities.loadSession)
        throw new Error("It does not keep sessions.");
      return await connection.request(method, params, { timeoutMs: 120_000, signal: this.#options.signal });
    } catch (error) {
      if (connection.closed || this.#options.signal.aborted || isTurnwiseError(error, "not-signed-in")) throw error;
      throw sessionLost(`${this.#agent.program.name} could not resume its session. ${messageOf(error)}`);
    }
  }

  async #prompt(run: Run, { input, model, settings }: PromptOptions): Promise<{ reason?: FinishReason }> {
    const { effort } = settings;
    const { name } = this.#agent.program;
    if (model && !(await this.#choose("model", model))) {
      const known = [...(this.#choices.model?.values.keys() ?? [])].slice(0, 8).join(", ");
      const remedy = known ? `Use one such as: ${known}.` : "Name the provider alone, and choose the model in `args`.";
      throw new TurnwiseError({
        code: "unknown-model",
        problem: `${name} does not offer the model "${model}".`,
        remedy,
      });
    }
    await this.#chooseMode(settings);
    if (!(await this.#choose("thought_level", effort ?? this.#before.thought_level)) && effort) {
      this.#warn("setting-ignored", `${name} has no effort "${effort}" for this model.`);
    }
    for (const notice of ignoredSettings(name, settings)) this.#host.emit(notice);
    await this.#tokenCount.mark();
    if (run.ended) return {};

    const { instructions } = this.#options;
    const inPrompt = instructions && !this.#connection.offers("systemPrompt");
    const hash = inPrompt ? createHash("sha256").update(instructions).digest("base64url") : undefined;
    const preface =
      hash && hash !== this.state.instructions
        ? [{ type: "text", text: `<instructions>\n${instructions}\n</instructions>\n\n` }]
        : [];
    const result = await this.#converse(run, [...preface, ...input.flatMap((part) => this.#blocksOf(part))]);

    if (this.#tools && !this.#tools.wasListed() && !run.ended && !this.#saidToolsAreMissing) {
      this.#saidToolsAreMissing = true;
      const advice =
        this.#trusted || this.#agent.dialect.name !== "gemini"
          ? "Check its MCP settings."
          : "It does so only in a trusted folder: see `trustProject`.";
      this.#warn("tools-unsupported", `${name} did not load the host's tools. ${advice}`);
    }
    const { totalCostUsd } = run.translator;
    const spent =
      totalCostUsd !== undefined && this.state.costUsd !== undefined ? totalCostUsd - this.state.costUsd : 0;
    const usage = { ...run.translator.usageOf(result), ...(spent > 0 && { costUsd: spent }) };
    const call = defined({ usage, model: this.#choices.model?.current || undefined });
    if (this.#agent.dialect.name === "gemini" && this.#connection.reportsUsage)
      this.#host.emit({ type: "usage.reported", totals: [call] });
    else if (!this.#agent.dialect.habits?.reportsSteps) this.#host.emit({ type: "step.completed", ...call });
    // The model may never have seen a prompt that was cancelled, and one that was refused is left out from then on.
    const told = ["cancelled", "refusal"].includes(textOf(result.stopReason)) ? this.state.instructions : hash;
    this.state = defined({ version: 1, instructions: told, costUsd: totalCostUsd ?? this.state.costUsd });
    if (result.stopReason === "cancelled" && !run.ended) {
      throw new TurnwiseError({
        code: "interrupted",
        problem: `${name} gave up the turn by itself.`,
        remedy: "Continue the conversation.",
      });
    }
    // Gemini ends the turn as usual when its model's stream stops short.
    const cut = this.#agent.dialect.name === "gemini" && this.#connection.reportsUsage && run.translator.unreported;
    if (cut && result.stopReason === "end_turn") throw endedEarly(this.#agent.program);
    return { reason: reasons[textOf(result.stopReason)] ?? "done" };
  }

  /** Sends the prompt, and gives its result with the tokens that it took. */
  async #converse(run: Run, prompt: object[]): Promise<JsonObject> {
    const { program, dialect, countedModels } = this.#agent;
    const params = { sessionId: this.id, prompt };
    const result = await this.#connection.request("session/prompt", params, { timeoutMs: Number.POSITIVE_INFINITY });
    if (this.#bypass) throw this.#bypass;
    const denials = run.denials.splice(0);
    if (dialect.habits?.stopsAtDenial && denials.length > 0 && result.stopReason === "end_turn" && !run.ended) {
      const text = `<system-reminder>The call did not run. ${denials.join(" ")} Go on without it.</system-reminder>`;
      return this.#converse(run, this.#blocksOf({ type: "text", text }));
    }
    const usage = dialect.habits?.sumsUsage ? this.#tokensSince(objectOf(result.usage)) : objectOf(result.usage);
    const { message, isConfirmed } = run.errors;
    if (message !== undefined && (isConfirmed || (dialect.habits?.sumsUsage && !usage.totalTokens)) && !run.ended)
      throw agentError(program, { message: this.#connection.process.redact(message) });
    const seemsWhole = result.stopReason === "end_turn" && !run.ended;
    if (seemsWhole && dialect.habits?.endsShortSilently && (await run.wasCut())) throw endedEarly(program);
    const [shown, model] = [run.translator.openText, this.#choices.model?.current ?? ""];
    if (seemsWhole && shown && (await this.#tokenCount.stoppedShort(model, countedModels))) throw endedEarly(program);
    const kept = shown && (await dialect.keptAnswer?.(this.#stateEnv, this.id, shown));
    if (kept && !run.ended) run.correctAnswer(kept);
    run.releaseText();
    return { ...result, usage };
  }

  #tokensSince(totals: JsonObject): JsonObject {
    const before = this.#tokensSoFar;
    this.#tokensSoFar = { ...before, ...totals };
    const since = (name: string): number => Math.max((numberOf(totals[name]) ?? 0) - (numberOf(before[name]) ?? 0), 0);
    return Object.fromEntries(Object.keys(totals).map((name) => [name, since(name)]));
  }

  async #chooseMode(settings: Settings): Promise<void> {
    const { program, dialect } = this.#agent;
    const offered = [...(this.#choices.mode?.values.keys() ?? [])];
    const gated = dialect.habits?.hasUnsafeModes ? dialect.modes : undefined;
    checkMode(program.name, settings, gated ?? offered);
    const mode = settings.mode ?? this.#before.mode ?? this.#choices.mode?.current;
    // The user's settings may have started the session in a mode that does not ask.
    await this.#choose("mode", gated && !gated.includes(mode ?? "") ? gated[0] : mode);
  }

  /** Gives `false` if the agent does not offer the value. */
  async #choose(category: Category, wanted: string | undefined): Promise<boolean> {
    const choice = this.#choices[category];
    if (wanted === undefined || wanted === choice?.current) return true;
    const takesAny = category === "model" && this.#agent.dialect.habits?.takesAnyModel;
    const value = choice && (valueIn(choice, wanted) ?? (takesAny ? wanted : undefined));
    if (!choice || value === undefined) return false;
    if (value === choice.current) return true;
    const [method, params] = choice.request(value);
    const answer = await this.#connection.request(method, { sessionId: this.id, ...params });
    this.#before[category] ??= choice.current;
    choice.current = value;
    Object.assign(this.#choices, choicesIn(answer));
    return true;
  }

  #update(update: JsonObject): void {
    if (update.sessionUpdate === "usage_update") {
      this.#connection.reportsUsage = true;
      this.context = { tokens: numberOf(update.used), window: numberOf(update.size) };
    }
    if (update.sessionUpdate === "config_option_update") Object.assign(this.#choices, choicesIn(update));
    if (update.sessionUpdate === "current_mode_update" && this.#choices.mode)
      this.#choices.mode.current = textOf(update.currentModeId);
    const run = this.#run;
    if (!run) return;
    run.update(update);
    const failure = this.#gateFailureIn(run, update);
    if (!failure) return;
    this.#bypass ??= failure;
    run.end();
    this.#connection.cancel(this.id);
    void this.#connection.process.close(this.#bypass);
  }

  #gateFailureIn(run: Run, update: JsonObject): TurnwiseError | undefined {
    const { name } = this.#agent.program;
    // Its hooks report in before its model is called.
    const isAtWork = update.sessionUpdate === "usage_update" || update.toolCallId;
    if (isAtWork && this.#connection.preparation.isHooked?.() === false) return hooksMissing(name);
    if (!run.bypassesGate(update)) return undefined;
    const problem = `${name} used a tool without asking, so it was ended.`;
    const remedy =
      "Check for an administrator's policy that allows calls, or install a version that Turnwise has tested.";
    return new TurnwiseError({ code: "policy-not-enforced", problem, remedy });
  }

  #blocksOf(part: Part): object[] {
    // An agent would run "/extensions install …" as a command of its own, past the gate. A zero-width space keeps it text.
    if (part.type === "text") {
      const text = part.text.toWellFormed().replace(/^(?=\s*[/$])/, "\u200b");
      const isMention = this.#agent.dialect.habits?.expandsMentions;
      return [{ type: "text", text: isMention ? text.replace(/(?<!\w)@(?=\S)/g, "@\u2060") : text }];
    }
    const { image, embeddedContext } = objectOf(this.#connection.capabilities.promptCapabilities);
    if (part.type === "image" ? image : embeddedContext) return [blockOf(part)];
    this.#warn("media-dropped", `${this.#agent.program.name} does not take ${part.type}s, so one was left out.`);
    return [{ type: "text", text: `[${part.name ?? part.mediaType} was left out]` }];
  }

  #warn(code: string, message: string): void {
    this.#host.emit({ type: "notice", code, level: "warning", message });
  }
}
