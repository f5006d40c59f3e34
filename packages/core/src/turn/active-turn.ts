import { setMaxListeners } from "node:events";
import { untilAborted } from "@turnwise/tools/gate";
import { type EventBody, isTurnwiseError, type TurnOptions, type Usage, usageIn } from "@turnwise/transcript";
import type { TurnInfo } from "@turnwise/transcript/plugin";
import type { SecretMask } from "@turnwise/transcript/secrets";
import { suspended } from "../errors.ts";
import { holding } from "../holds.ts";
import type { OpenTurn } from "../log/ledger.ts";
import { Scope } from "../log/scope.ts";
import { addedBy } from "../log/steering.ts";
import { FileTracker } from "./file-tracker.ts";
import { folderOf, turnInfo } from "./info.ts";
import type { TurnPort } from "./port.ts";
import { Requests } from "./requests.ts";
import { type Services, secretMask } from "./services.ts";
import { Spending } from "./spending.ts";
import { StopOn } from "./stop-on.ts";

/** A turn while this process runs it. */
export class ActiveTurn {
  readonly services: Services;
  readonly port: TurnPort;
  readonly record: OpenTurn;
  readonly options: TurnOptions;
  /** What plugins and tools are told. */
  readonly info: TurnInfo;
  readonly scope = new Scope((body) => this.write(body));
  readonly requests = new Requests(this);
  readonly spending = new Spending(this);
  /**
   * Whether the turn can be suspended and resumed without loss. It is false while an agent runs the turn, because
   * suspending then interrupts the agent, as a crash would.
   */
  resumable = true;
  /** Called when a steering message arrives. Set only while an agent that accepts steering mid-prompt is running. */
  onSteer: (() => void) | undefined;
  /** Set once the turn has started, if the orchestrator keeps snapshots. */
  files: FileTracker | undefined;
  readonly stopOn: StopOn | undefined;
  readonly #controller = new AbortController();
  #over = false;
  #mask: SecretMask | undefined;

  constructor(services: Services, port: TurnPort) {
    const { record, conversation, given } = port;
    this.services = services;
    this.port = port;
    this.record = record;
    this.options = record.queued.options;
    this.stopOn = this.options.stopOn && new StopOn(this.options.stopOn, record.events);
    // Each of a step's parallel calls listens, and Node would print a warning past ten.
    setMaxListeners(0, this.signal);
    this.info = turnInfo(services, conversation, {
      ...this.options,
      turnId: record.id,
      input: record.queued.input,
      model: record.started?.model,
      context: given.context,
      signal: this.signal,
      notice: (notice) => this.scope.notice(notice),
    });
  }

  /** Aborts when the turn is stopped, and in any case when this process is done with it. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  get mask(): SecretMask {
    this.#mask ??= secretMask(this.services);
    return this.#mask;
  }

  stop(reason: unknown): void {
    this.#controller.abort(reason);
  }

  /**
   * A safe point to stop. Suspends the turn if this process wants to stop before the next step, and throws if the turn
   * has been stopped.
   */
  checkpoint(): void {
    if (this.resumable && this.port.isDraining()) this.stop(suspended());
    this.signal.throwIfAborted();
  }

  /**
   * Runs host code that the turn waits for: a tool, an approver or a plugin. The code is marked as blocking this turn,
   * so that a call from it that would deadlock can be refused.
   */
  hold<Value>(work: () => Promise<Value>): Promise<Value> {
    const { services, info, signal } = this;
    return holding({ store: services.store, conversationId: info.conversationId, blocks: "turn", signal }, work);
  }

  /** Runs plugins' hooks, and gives up on them when `signal` aborts. With no plugins, the result is `otherwise`. */
  async consult<Value>(otherwise: Value, hooks: () => Promise<Value>, signal = this.signal): Promise<Value> {
    return this.services.plugins.length === 0 ? otherwise : untilAborted(signal, this.hold(hooks));
  }

  /**
   * Writes an event and returns its `seq`. Once the turn is over, events are dropped and this returns 0. They can still
   * come from a tool that ignored its abort signal.
   */
  write(body: EventBody): number {
    if (this.#over || (this.#isCutOff() && !isKeptAfterCut(body))) return 0;
    const seq = this.port.write(body);
    this.files?.observe(body);
    this.stopOn?.observe(body);
    this.spending.observe(body);
    return seq;
  }

  /**
   * Starts taking snapshots of the folder. Hidden conversations are skipped, since nobody can ask for their changes.
   */
  trackFiles(): void {
    const { conversation, ledger } = this.port;
    const { files } = this.services.options;
    if (!files || conversation.hidden) return;
    const known = { earlier: this.record.events, uncovered: ledger.folder.uncovered };
    this.files = new FileTracker(files, folderOf(conversation), this, known);
  }

  commit(): Promise<void> {
    return this.port.commit();
  }

  /** Logs the cost of a model call that is not one of the turn's steps, such as a summary. */
  logUsage(model: string, usage: Usage): void {
    this.write({ type: "step.completed", step: this.scope.step, model, aside: true, usage });
  }

  /** Moves steering messages from the inbox to the log. */
  takeSteering(commands = this.port.steering()): void {
    for (const command of commands) {
      this.scope.write(addedBy(command));
      this.port.consume(command);
    }
  }

  /** Ends this process's work on the turn. Without `ending`, the turn stays open in the log, to be resumed later. */
  finish(ending?: EventBody): void {
    if (ending) this.port.end(ending);
    this.#over = true;
    this.stop(OVER);
  }

  #isCutOff(): boolean {
    return !this.resumable && this.signal.aborted && isTurnwiseError(this.signal.reason, "suspended");
  }
}

/**
 * Which events are still logged after an agent is cut off: its usage and its file changes, which are real. The rest is
 * dropped, because a stopped agent wrongly reports its open calls as refused.
 */
function isKeptAfterCut(body: EventBody): boolean {
  return usageIn(body) !== undefined || body.type.startsWith("files.");
}

/** One shared abort reason. Without it, `abort()` would build a new error and stack trace for every turn. */
const OVER = new DOMException("The turn is over.", "AbortError");
