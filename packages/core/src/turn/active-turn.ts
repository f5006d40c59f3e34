import { setMaxListeners } from "node:events";
import type { EventBody, JsonObject, Notice, TurnOptions } from "@turnwise/transcript";
import type { TurnInfo } from "@turnwise/transcript/plugin";
import { SecretMask, secretsIn } from "@turnwise/transcript/secrets";
import type { Caller, Runtime } from "../api/runtime.ts";
import { suspended } from "../errors.ts";
import type { OpenTurn } from "../log/ledger.ts";
import { Scope } from "../log/scope.ts";
import type { CommandOf, Driver } from "../schedule/driver.ts";
import { Requests } from "./requests.ts";

export const DEFAULT_MAX_STEPS = 50;

/** A turn while this process runs it. */
export class ActiveTurn {
  readonly id: string;
  readonly driver: Driver;
  readonly runtime: Runtime;
  readonly record: OpenTurn;
  readonly options: TurnOptions;
  readonly sender: Caller | undefined;
  /** What plugins and tools are told. */
  readonly info: TurnInfo;
  readonly scope = new Scope((body) => this.write(body));
  readonly requests = new Requests(this);
  /** False while an agent works on it: that cannot be set aside and taken up from the log. */
  resumable = true;
  /** Set by an agent that takes steering as it comes. */
  onSteer: (() => void) | undefined;
  readonly #controller = new AbortController();
  #over = false;
  #mask: SecretMask | undefined;

  constructor(driver: Driver, record: OpenTurn, context: JsonObject | undefined) {
    const { conversation, runtime } = driver;
    this.id = record.id;
    this.driver = driver;
    this.runtime = runtime;
    this.record = record;
    this.options = record.queued.options;
    this.sender = runtime.senderOf(conversation.id, record.id);
    // Each of a step's parallel calls listens, and Node would print a warning past ten.
    setMaxListeners(0, this.signal);
    this.info = {
      conversationId: conversation.id,
      turnId: record.id,
      cwd: conversation.cwd ?? process.cwd(),
      owner: conversation.owner,
      actor: this.options.actor,
      context,
      metadata: conversation.metadata ?? {},
      input: record.queued.input,
      model: record.started?.model ?? [],
      maxSteps: this.options.maxSteps ?? runtime.options.maxSteps ?? DEFAULT_MAX_STEPS,
      signal: this.signal,
      notice: (notice: Notice) => this.write({ type: "notice", ...notice }),
    };
  }

  /** Aborts when the turn is stopped, and in any case when this process is done with it. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Hides the providers' keys and the secrets in this process's environment. */
  get mask(): SecretMask {
    const { providers } = this.runtime.targets;
    this.#mask ??= new SecretMask([...providers.flatMap((one) => one.secrets?.() ?? []), ...secretsIn(process.env)]);
    return this.#mask;
  }

  stop(reason: unknown): void {
    this.#controller.abort(reason);
  }

  /** Sets the turn aside here if the process is shutting down. */
  checkpoint(): void {
    if (this.resumable && this.driver.draining) this.stop(suspended());
    this.signal.throwIfAborted();
  }

  /** What is written after the turn is over, by a tool that ignored its signal for one, is dropped. */
  write(body: EventBody): number {
    return this.#over ? 0 : this.driver.journal.write(this.id, body);
  }

  commit(): Promise<void> {
    return this.driver.journal.commit();
  }

  steering(): CommandOf<"steer">[] {
    return this.driver.steering.filter(({ turnId }) => turnId === this.id);
  }

  /** Moves steering messages from the inbox to the log, and says whether there were any. */
  takeSteering(commands = this.steering()): boolean {
    for (const command of commands) {
      this.write({ type: "input.added", input: command.input });
      this.driver.journal.consume(command.id);
      this.driver.steering = this.driver.steering.filter((other) => other !== command);
    }
    return commands.length > 0;
  }

  /** With no ending, the turn stays open in the log. */
  finish(ending?: EventBody): void {
    if (ending) this.driver.end(this.id, ending);
    this.#over = true;
    this.stop(OVER);
  }
}

/** Aborting without a reason would build an error, stack and all, for every turn. */
const OVER = new DOMException("The turn is over.", "AbortError");
