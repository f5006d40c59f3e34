import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { stat } from "node:fs/promises";
import { type JsonObject, messageOf, TurnwiseError } from "@turnwise/transcript";
import { maxLineLength, parseObject, splitLines } from "./lines.ts";
import { locate } from "./locate.ts";
import type { AgentOptions, Environment, Program } from "./options.ts";
import { redact } from "./redact.ts";
import { Replies, type WaitOptions } from "./replies.ts";
import { ProcessTree } from "./tree.ts";

export interface StartOptions {
  args: string[];
  /** The adapter's own variables, which win over the user's. */
  env?: Environment;
  cwd?: string;
  /** How long `close` waits for an exit after closing stdin. Default 2000; 0 for a program that ignores stdin. */
  graceMs?: number;
  /** Leave it in the host's process group, so that Ctrl-C ends it. For a server that would outlive its stdin. */
  attached?: boolean;
}

/** Finds and starts a program. Call `listen`, or read `child.stdout`, straight away. */
export async function startProcess(program: Program, options: AgentOptions, start: StartOptions): Promise<Subprocess> {
  const launch = await locate(program, options);
  const { cwd } = start;
  if (cwd !== undefined) await checkDirectory(cwd);
  const marker = `TURNWISE_CHILD_${randomBytes(8).toString("hex")}`;
  const env = { ...launch.env, ...start.env, [marker]: "1" };
  try {
    // In a group of its own, the agent survives a Ctrl-C that the host means as "cancel this turn".
    const detached = process.platform !== "win32" && !start.attached;
    const child = spawn(launch.file, [...launch.args, ...start.args], { cwd, env, detached, windowsHide: true });
    await once(child, "spawn");
    return new Subprocess(program, child, { env, marker, graceMs: start.graceMs ?? 2000 });
  } catch (cause) {
    const problem = `${launch.file} could not be started: ${messageOf(cause)}.`;
    // The cause stays out: it lists the arguments, which may hold secrets.
    throw new TurnwiseError({ code: "cli-not-found", problem, remedy: `Reinstall ${program.name}.` });
  }
}

/** `spawn` reports a missing directory as a missing program. */
export async function checkDirectory(cwd: string): Promise<void> {
  if ((await stat(cwd).catch(() => undefined))?.isDirectory()) return;
  const problem = `The working directory ${cwd} does not exist.`;
  throw new TurnwiseError({ code: "invalid-config", problem, remedy: "Create it, or pass another `cwd`." });
}

export function closedError({ name }: Program): TurnwiseError {
  return new TurnwiseError({ code: "closed", problem: `${name} was closed.`, remedy: "Send the message again." });
}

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
  readonly #tree: ProcessTree;
  readonly #graceMs: number;
  #diagnostics = "";
  #ending: Promise<void> | undefined;
  #reason: TurnwiseError | undefined;

  constructor(
    program: Program,
    child: ChildProcessWithoutNullStreams,
    { env, marker, graceMs }: { env: Environment; marker: string; graceMs: number },
  ) {
    this.child = child;
    this.replies = new Replies(program.name);
    this.#program = program;
    this.#env = env;
    this.#graceMs = graceMs;
    this.#tree = new ProcessTree(child.pid as number, marker);
    // A broken pipe means that it has exited, which `exited` reports with more to say.
    for (const source of [child, child.stdin, child.stdout, child.stderr]) source.on("error", () => {});
    child.stderr.setEncoding("utf8").on("data", (text: string) => this.#note(text));
    this.exited = this.#watch();
  }

  /** True from the moment that it exits or is told to. */
  get closed(): boolean {
    return this.#ending !== undefined || !this.#running;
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
      this.#ending = this.#end();
    }
    await this.exited;
  }

  get #running(): boolean {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  async #end(): Promise<void> {
    await this.#tree.note();
    this.child.stdin.end();
    if (this.#running) await within(once(this.child, "exit"), this.#graceMs);
    await this.#tree.end(this.#running, 2000);
  }

  async #watch(): Promise<TurnwiseError> {
    const drained = new Promise((resolve) => this.child.once("close", resolve));
    await new Promise((resolve) => this.child.once("exit", resolve));
    await (this.#ending ?? this.#tree.end(false, 2000));
    // A descendant that escaped us may hold the pipes open.
    await within(drained, 1000);
    for (const pipe of [this.child.stdin, this.child.stdout, this.child.stderr]) pipe.destroy();
    const error = this.#reason ?? this.#crash();
    this.replies.failAll(error);
    return error;
  }

  #crash(): TurnwiseError {
    const { exitCode, signalCode } = this.child;
    const how = signalCode ? `was ended by ${signalCode}` : `exited with code ${exitCode}`;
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

/** Waits for the promise, however it settles, but for no longer than `ms`. */
export async function within(promise: Promise<unknown>, ms: number): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  await Promise.race([promise.catch(() => {}), new Promise((resolve) => (timer = setTimeout(resolve, ms)))]);
  clearTimeout(timer);
}
