import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { type JsonObject, messageOf, TurnwiseError } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { Asking } from "@turnwise/transcript/provider";
import type { Launcher, Needs } from "@turnwise/transcript/sandbox";
import { hangs, stalls } from "./hang.ts";
import { launch } from "./launch.ts";
import { maxLineLength, parseObject, splitLines } from "./lines.ts";
import { locate } from "./locate.ts";
import type { Environment, Program, ProgramOptions } from "./options.ts";
import { redact } from "./redact.ts";
import { Replies, type WaitOptions } from "./replies.ts";
import type { Exit, RunningProgram } from "./running.ts";

/** What the adapter adds to the user's options. */
export interface StartOptions {
  args: string[];
  /** The adapter's own variables, which win over the user's. */
  env?: Environment | undefined;
  cwd?: string | undefined;
  /** What it needs in a sandbox. */
  needs?: Needs | undefined;
  /** How long `close` waits for an exit after closing stdin. Default 2000; 0 for a program that ignores stdin. */
  graceMs?: number | undefined;
}

/**
 * Finds and starts a program. Call `listen`, or read `child.stdout`, straight away. Set `isProbe` for one that is only
 * asked about itself: if it hangs, it is ended with `timeout` within seconds.
 */
export async function startProcess(
  program: Program,
  options: ProgramOptions & Asking & { launcher?: Launcher | undefined; isProbe?: boolean | undefined },
  start: StartOptions,
): Promise<Subprocess> {
  // `options` are not checked here: an adapter passes all of its own, and only it knows their names.
  checkOptionNames("A program", program, {
    name: true,
    command: true,
    install: true,
    signIn: true,
    testedVersion: true,
    alsoTested: true,
    majorVersions: true,
    variables: true,
    settingsFiles: true,
  });
  checkOptionNames("startProcess()", start, { args: true, env: true, cwd: true, needs: true, graceMs: true });
  const found = await locate(program, options);
  const env = { ...found.env, ...start.env };
  const args = [...found.args, ...start.args];
  const { cwd, needs } = start;
  const running = await launch({
    command: found.command,
    args,
    cwd,
    env,
    input: true,
    launcher: options.launcher,
    needs,
  });
  const { isProbe, onProbe } = options;
  return new Subprocess(program, running, { env, graceMs: start.graceMs ?? 2000, isProbe, onProbe });
}

/** The error for what still waited on a program when it was closed. */
export function closedError({ name }: Program): TurnwiseError {
  return new TurnwiseError({ code: "closed", problem: `${name} was closed.`, remedy: "Send the message again." });
}

/** A running program that speaks JSON lines. */
export class Subprocess {
  readonly child: ChildProcessWithoutNullStreams;
  readonly replies: Replies;
  /**
   * Resolves, once its last output is read and its descendants are gone, to the error for whatever still waits on it:
   * `closed` after `close()`, otherwise `cli-crashed` with the end of stderr. It never rejects.
   */
  readonly exited: Promise<TurnwiseError>;
  readonly #program: Program;
  readonly #env: Environment;
  readonly #running: RunningProgram;
  readonly #graceMs: number;
  #diagnostics = "";
  #reason: TurnwiseError | undefined;

  constructor(
    program: Program,
    running: RunningProgram,
    { env, graceMs, isProbe, onProbe }: Asking & { env: Environment; graceMs: number; isProbe?: boolean | undefined },
  ) {
    this.child = running.child as ChildProcessWithoutNullStreams;
    this.replies = new Replies(program.name);
    this.#program = program;
    this.#running = running;
    this.#env = env;
    this.#graceMs = graceMs;
    running.stderr.setEncoding("utf8").on("data", (text: string) => this.#note(text));
    this.exited = running.exited.then((exit) => {
      const error = this.#reason ?? this.#crash(exit);
      this.replies.failAll(error);
      return error;
    });
    if (!isProbe) return;
    onProbe?.({ exited: this.exited, stalls: () => stalls(running), endAsHung: () => this.#endAsHung() });
    void hangs(running).then((isHung) => (isHung ? this.#endAsHung() : undefined));
  }

  /** True from the moment that it exits or is told to. */
  get closed(): boolean {
    return !this.#running.isRunning;
  }

  /** The end of stderr and of stray stdout, redacted. */
  get diagnostics(): string {
    return this.redact(this.#diagnostics).slice(-2000).toWellFormed();
  }

  /** Removes colours and this process's secrets from its words. */
  redact(text: string): string {
    return redact(text, this.#env);
  }

  /** Reads stdout as JSON lines. Other lines join the diagnostics. If a listener throws, the process is ended. */
  listen(onMessage: (message: JsonObject) => void, onText?: (line: string) => void): void {
    const fail = (what: string): void => {
      const problem = `${this.#program.name} sent ${what}.`;
      void this.close(new TurnwiseError({ code: "bad-response", problem, remedy: "Check its version, and retry." }));
    };
    const onLine = (line: string): void => {
      try {
        const message = parseObject(line);
        if (message) onMessage(message);
        else this.#note(`${line}\n`);
        if (!message) onText?.(line);
      } catch (error) {
        fail(`a message that could not be read (${this.redact(messageOf(error))})`);
      }
    };
    const read = splitLines(onLine, () => fail(`a line of more than ${maxLineLength} characters`));
    this.child.stdout.on("data", read).on("end", () => read(Buffer.from("\n")));
  }

  /** Where it reaches a server of the host's on loopback, also from a sandbox. */
  async expose(url: string): Promise<string> {
    return (await this.#running.confined?.expose(url)) ?? url;
  }

  /** Where the host reaches a server that it has started on loopback, also in a sandbox. */
  async reach(url: string): Promise<string> {
    return this.#running.confined?.reach(url) ?? url;
  }

  /** Writes one JSON line. After the end it does nothing. */
  send(message: object): void {
    if (this.child.stdin.writable) this.child.stdin.write(`${JSON.stringify(message)}\n`);
  }

  /** Sends a message, and waits until the listener calls `replies.resolve(id, …)` or `replies.reject(id, …)`. */
  request<Reply>(id: string | number, message: object, options?: WaitOptions): Promise<Reply> {
    if (!options?.signal?.aborted) this.send(message);
    return this.replies.wait(id, options);
  }

  /** Closes stdin, waits, then ends the whole tree. What still waits fails with `reason`. It never rejects. */
  async close(reason?: TurnwiseError): Promise<void> {
    if (!this.closed) {
      this.#reason = reason ?? closedError(this.#program);
      void this.#running.stop(this.#graceMs);
    }
    await this.exited;
  }

  async #endAsHung(): Promise<void> {
    if (this.closed) return;
    const problem = `${this.#program.name} hangs: it neither answered nor did any work.`;
    this.#reason = new TurnwiseError({ code: "timeout", problem, remedy: "Check that it starts in a terminal." });
    await this.#running.stop();
  }

  #crash({ code, signal }: Exit): TurnwiseError {
    const how = signal ? `was ended by ${signal}` : `exited with code ${code}`;
    const words = this.diagnostics;
    return new TurnwiseError({
      code: "cli-crashed",
      problem: `${this.#program.name} ${how}.${words && ` Its last output:\n${words}\n`}`,
      remedy: "The next turn starts it again. If this repeats, check that it runs in a terminal.",
    });
  }

  /** Keeps far more than is shown, so that a secret cut in two here is never part of what is shown. */
  #note(text: string): void {
    this.#diagnostics = (this.#diagnostics + text).slice(-16_000);
  }
}
