import { type Activity, errorInfo, isSettled, resultOf } from "@turnwise/transcript";
import type { AgentEvent, AgentHost } from "@turnwise/transcript/provider";
import type { Confinement } from "@turnwise/transcript/sandbox";

export const NO_TURN = "No turn is running, so nothing can be approved.";

/** An activity that was still in the background when its turn ended. */
export interface Outlasting {
  agentId: string;
  turnId: string;
  /** The conversation's revision when the turn ended. If it has changed since, there was a redaction. */
  revision: string;
  activity: Activity;
  step: number;
}

/** What a session may do to its conversation while no turn of its own is running. */
export interface BetweenTurns {
  /** Queues the turn that the agent began by itself. */
  wake(reference: string): void;
  endActivity(earlier: Outlasting, changes: Partial<Activity> & Pick<Activity, "status">): void;
}

/** The host that serves an agent during one prompt. */
export interface LinkedHost extends Omit<AgentHost, "wake">, Pick<Confinement, "mayConnect"> {
  /** Whether this prompt has logged the activity that the agent knows by this id. */
  has(agentId: string): boolean;
  /** Logs a placeholder in this turn for a background activity from an earlier turn. */
  standIn(earlier: Outlasting): void;
  /**
   * Withdraws the calls that still wait at the gate. If `may` is true, background activities keep running and are
   * returned. Otherwise they are logged as interrupted.
   */
  end(may: boolean): Outlasting[];
}

/**
 * The host that an agent's session keeps for its whole life. It forwards each call to the run that is prompting the
 * session, and denies actions when there is none.
 */
export class AgentLink implements AgentHost {
  readonly #betweenTurns: BetweenTurns;
  #reference = "";
  #host: LinkedHost | undefined;
  #background: Outlasting[] = [];
  #severed = false;

  constructor(betweenTurns: BetweenTurns) {
    this.#betweenTurns = betweenTurns;
  }

  get hasBackgroundWork(): boolean {
    return this.#background.length > 0;
  }

  attach(host: LinkedHost, reference: string): void {
    this.#host = host;
    this.#reference = reference;
  }

  detach(): void {
    this.#background.push(...(this.#host?.end(!this.#severed) ?? []));
    this.#host = undefined;
  }

  /** Call this when the session closes. Its background activities end as interrupted. */
  sever(): void {
    this.#severed = true;
    for (const { agentId } of this.#background) this.#endInBackground({ id: agentId, status: "interrupted" });
  }

  readonly emit = (event: AgentEvent): void => {
    if (event.type === "activity.upsert" && this.#earlier(event.activity.id)) {
      this.#endInBackground(event.activity);
      if (!this.#host?.has(event.activity.id)) return;
    }
    this.#hostFor(event.type === "activity.event" ? [event.activityId] : undefined)?.emit(event);
  };

  readonly authorize: AgentHost["authorize"] = async (request) =>
    this.#hostFor(request.parents)?.authorize(request) ?? { decision: "deny", reason: NO_TURN };

  readonly callTool: AgentHost["callTool"] = async (call) =>
    this.#hostFor(call.parents)?.callTool(call) ?? { text: NO_TURN, isError: true };

  readonly consult: AgentHost["consult"] = async (action) => this.#host?.consult(action) ?? "deny";

  readonly screen: AgentHost["screen"] = async (result) => this.#host?.screen(result) ?? { text: NO_TURN };

  readonly ask: AgentHost["ask"] = async (questions, options) => this.#host?.ask(questions, options);

  readonly spawn: AgentHost["spawn"] = async (options) =>
    this.#host?.spawn(options) ?? resultOf({ entries: [], usage: {}, status: "failed", error: errorInfo(NO_TURN) });

  readonly mayConnect: Confinement["mayConnect"] = async (action) => this.#host?.mayConnect(action) ?? false;

  readonly notice: Confinement["notice"] = (notice) => this.emit({ type: "notice", ...notice });

  readonly wake = (): void => {
    if (!this.#severed) this.#betweenTurns.wake(this.#reference);
  };

  /**
   * The current host. If the caller is a sub-agent from an earlier turn, it first gets a placeholder in this turn,
   * under which its new work is logged.
   */
  #hostFor(parents: readonly string[] | undefined): LinkedHost | undefined {
    const earlier = this.#earlier(parents?.[0]);
    if (earlier && !this.#host?.has(earlier.agentId)) this.#host?.standIn(earlier);
    return this.#host;
  }

  #earlier(agentId: string | undefined): Outlasting | undefined {
    return this.#background.find((earlier) => earlier.agentId === agentId);
  }

  #endInBackground({ id, ...changes }: Pick<Activity, "id"> & Partial<Activity>): void {
    const { status } = changes;
    if (!status || !isSettled({ status })) return;
    const defined = Object.fromEntries(Object.entries(changes).filter(([, value]) => value !== undefined));
    for (const earlier of this.#background)
      if (earlier.agentId === id) this.#betweenTurns.endActivity(earlier, { ...defined, status });
    this.#background = this.#background.filter(({ agentId }) => agentId !== id);
  }
}
