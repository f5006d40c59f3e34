import { dirname } from "node:path";
import { type FinishReason, type JsonObject, type Part, TurnwiseError } from "@turnwise/transcript";
import type { AgentHost, AgentSession, Message, OpenOptions, PromptOptions } from "@turnwise/transcript/provider";
import { confinedOptions } from "../agent/confined/index.ts";
import { type AgentOptions, checkDirectory, checkMode, environmentOf, homeOf, sessionLost } from "../agent/index.ts";
import type { Dialect } from "./dialects.ts";
import { dialog } from "./dialogs.ts";
import { MARKER, writeExtension } from "./extension.ts";
import { planStart, type Start } from "./project.ts";
import { Rpc } from "./rpc.ts";
import { Run, type RunContext } from "./run.ts";
import { appendToSession, describeSession, makePrivate, SessionFiles, seedSession } from "./session-files.ts";
import { MODES, Selection } from "./settings.ts";
import { offersOf } from "./tools.ts";
import { endsRun } from "./translate.ts";
import { confinedSetup } from "./user-files.ts";

/** What is stored to resume a session. */
interface Saved {
  version: 1;
  file: string | undefined;
}

/** Starts a process for one session. `onStart` gets it at once, so that its owner can end it while it opens. */
export async function openSession(
  dialect: Dialect,
  options: AgentOptions,
  { cwd, resume, history, instructions, tools, launcher, signal }: OpenOptions,
  host: AgentHost,
  onStart: (rpc: Rpc, cleaned: Promise<void>) => void,
): Promise<AgentSession> {
  await checkDirectory(cwd);
  const env = environmentOf(options);
  const ownFolder = await launcher?.stateFolder(`${options.id ?? dialect.id} sessions`);
  // By id and from another directory, Pi would ask a question on stdin.
  const resumeArgs = resume
    ? [dialect.resumeFlag, await fileToResume(dialect, new SessionFiles(dialect, env), resume, cwd, ownFolder)]
    : [];
  const offers = offersOf(dialect, tools);
  const start = await planStart(dialect, options, host, cwd);
  const confined = await confinedOptions(dialect.program, options, launcher, (each) => confinedSetup(dialect, each));
  signal.throwIfAborted();
  const extension = await writeExtension(
    { instructions, tools: [...offers.values()], isOmp: dialect.id === "omp" },
    dialect.overlay && { ...dialect.overlay, ...start.overlay, ...(launcher && { web_search: { enabled: false } }) },
  );
  const args = [...start.args, ...extension.args, ...resumeArgs, ...(ownFolder ? ["--session-dir", ownFolder] : [])];
  const needs = { read: [extension.folder], write: ownFolder ? [ownFolder] : [] };
  const rpc = await Rpc.start(dialect, confined, args, start.startsElsewhere ? extension.folder : cwd, needs).catch(
    async (error) => {
      await extension.remove();
      throw error;
    },
  );
  const cleaned = rpc.process.exited.then(extension.remove);
  const session = new Session({ rpc, host, offers, home: homeOf(env) }, start, cleaned, ownFolder);
  onStart(rpc, cleaned);
  try {
    await session.begin(history.length > 0 ? { cwd, history } : undefined, signal);
    return session;
  } catch (error) {
    await session.close();
    throw error;
  }
}

async function fileToResume(
  dialect: Dialect,
  files: SessionFiles,
  resume: NonNullable<OpenOptions["resume"]>,
  cwd: string,
  ownFolder: string | undefined,
): Promise<string> {
  const holdsSession = async (file: string): Promise<boolean> =>
    (ownFolder === undefined || dirname(file) === ownFolder) &&
    (await describeSession(file, cwd))?.id === resume.sessionId;
  const saved = (resume.state as Partial<Saved> | undefined)?.file;
  if (typeof saved === "string" && (await holdsSession(saved))) return saved;
  const found = await files.find(resume.sessionId);
  if (found && (await holdsSession(found))) return found;
  throw sessionLost(`${dialect.program.name} has no session "${resume.sessionId}" for ${cwd}.`);
}

class Session implements AgentSession {
  id = "";
  state: Saved = { version: 1, file: undefined };
  readonly #context: RunContext;
  readonly #start: Start;
  readonly #cleaned: Promise<void>;
  /** Where its sessions are, in a sandbox. */
  readonly #ownFolder: string | undefined;
  #selection: Selection | undefined;
  #isGated = false;
  #isReadOnly = false;
  /** The agents read their instruction files again when they load a session or change models. */
  #hasReloaded = false;
  #model: string | undefined;
  #run: Run | undefined;
  /** The frames of a run that the agent began by itself, until core takes it up. */
  #held: JsonObject[] | undefined;

  constructor(context: RunContext, start: Start, cleaned: Promise<void>, ownFolder: string | undefined) {
    this.#ownFolder = ownFolder;
    this.#start = start;
    this.#context = context;
    this.#cleaned = cleaned;
    context.rpc.onFrame = (frame) => this.#receive(frame);
    void context.rpc.process.exited.then((error) => this.#run?.end(error));
  }

  get context(): AgentSession["context"] {
    return { window: this.#selection?.window };
  }

  get closed(): boolean {
    return this.#context.rpc.process.closed;
  }

  async begin(seed: { cwd: string; history: readonly Message[] } | undefined, signal: AbortSignal): Promise<void> {
    const { rpc } = this.#context;
    const state = await rpc.state({ signal });
    this.#requireGate();
    this.#selection = new Selection(rpc, state);
    this.id = state.sessionId;
    // We write to that file from outside the sandbox, so the agent must not choose where it is.
    const isAstray = this.#ownFolder !== undefined && dirname(state.sessionFile ?? "") !== this.#ownFolder;
    this.state = { version: 1, file: isAstray ? undefined : state.sessionFile };
    if (rpc.dialect.id === "omp") await rpc.request("set_subagent_subscription", { level: "events" }, { signal });
    // Only the running agent knows for sure where its settings put sessions.
    if (seed) await this.#load(await seedSession(dirname(this.#file()), seed.cwd, seed.history), signal);
  }

  async prompt({ input, model, settings }: PromptOptions): Promise<{ reason?: FinishReason }> {
    checkMode(this.#context.rpc.dialect.program.name, settings, MODES);
    this.#isReadOnly = settings.mode === "plan";
    return this.#running(async (run, held) => {
      // A run that the agent began joins this one, so its end is not ours.
      for (const frame of held) if (!endsRun(this.#context.rpc.dialect.id, frame)) run.receive(frame);
      for (const notice of (await this.#selection?.apply(model, settings)) ?? []) this.#context.host.emit(notice);
      if (this.#hasReloaded || model !== this.#model) await this.#requireReadableInstructions();
      this.#model = model;
      return run.start(input);
    });
  }

  follow(): Promise<{ reason?: FinishReason }> {
    return this.#running((run, held) => {
      const result = run.start();
      for (const frame of held) run.receive(frame);
      if (held.length === 0) run.end();
      return result;
    });
  }

  async steer(input: Part[]): Promise<boolean> {
    return (await this.#run?.steer(input)) ?? false;
  }

  async append(messages: readonly Message[]): Promise<void> {
    await appendToSession(this.#file(), messages);
    await this.#load(this.#file());
    this.#hasReloaded = true;
  }

  async cancel(): Promise<void> {
    await this.#run?.cancel();
  }

  async close(): Promise<void> {
    await this.#context.rpc.process.close();
    await this.#cleaned;
    if (this.state.file && !this.#ownFolder) await makePrivate(this.state.file);
  }

  async #running<Result>(body: (run: Run, held: JsonObject[]) => Promise<Result>): Promise<Result> {
    if (this.closed) throw await this.#context.rpc.process.exited;
    const held = this.#held ?? [];
    this.#held = undefined;
    const run = new Run(this.#context, this.#isReadOnly);
    this.#run = run;
    try {
      return await body(run, held);
    } finally {
      run.end();
      this.#run = undefined;
      if (this.state.file && !this.#ownFolder) await makePrivate(this.state.file);
    }
  }

  #receive(frame: JsonObject): void {
    const { host, rpc } = this.#context;
    if (frame.method === "setStatus" && frame.statusKey === MARKER) this.#isGated = true;
    else if (this.#run) this.#run.receive(frame);
    else if (this.#held) this.#held.push(frame);
    else if (frame.type === "agent_start") {
      this.#held = [frame];
      host.wake();
    } else if (dialog.safeParse(frame).success) {
      rpc.process.send({ type: "extension_ui_response", id: frame.id, cancelled: true });
    }
  }

  async #load(file: string, signal?: AbortSignal): Promise<void> {
    const { rpc } = this.#context;
    // Pi loads its extensions again with each session.
    if (rpc.dialect.id === "pi") this.#isGated = false;
    const reply = await rpc.request("switch_session", { sessionPath: file }, { signal });
    if ((reply as JsonObject | undefined)?.cancelled)
      throw this.#unsupported("An extension kept it from loading the history.", "Disable that extension.");
    const state = await rpc.state({ signal });
    this.#requireGate();
    this.#selection?.reset(state);
    this.id = state.sessionId;
    this.state = { version: 1, file };
  }

  /** Oh My Pi carries on when an extension fails to load, and would then run everything unasked. */
  #requireGate(): void {
    if (this.#isGated) return;
    const { process, dialect } = this.#context.rpc;
    const problem = `${dialect.program.name} did not load the extension that enforces the policy.`;
    const remedy = `Check its \`args\` and extension settings, or try version ${dialect.program.testedVersion}.`;
    void process.close();
    throw new TurnwiseError({ code: "policy-not-enforced", problem, remedy });
  }

  async #requireReadableInstructions(): Promise<void> {
    this.#hasReloaded = false;
    if (await this.#start.mayStillLoadInstructions()) return;
    await this.close();
    const problem = "The project's instruction files have changed, and now lead to a file that may not be read.";
    const remedy = "Send the message again, and the agent starts without them.";
    throw new TurnwiseError({ code: "policy-not-enforced", problem, remedy });
  }

  #file(): string {
    if (this.state.file) return this.state.file;
    throw this.#unsupported(
      "It keeps no session file, so it cannot be given history.",
      "Remove `--no-session` from `args`.",
    );
  }

  #unsupported(problem: string, remedy: string): TurnwiseError {
    return new TurnwiseError({
      code: "unsupported",
      problem: `${this.#context.rpc.dialect.program.name}: ${problem}`,
      remedy,
    });
  }
}
