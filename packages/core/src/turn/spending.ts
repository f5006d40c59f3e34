import { type Budget, type EventBody, type Usage, usageIn } from "@turnwise/transcript";
import type { TurnInfo } from "@turnwise/transcript/plugin";
import { costUnknown, overBudget } from "../meter/budget.ts";
import { addSpend, FIGURES, hasPassed, hasReached, NOTHING, type Spend, spendOf } from "../meter/spend.ts";
import { Tally } from "../meter/tally.ts";
import type { Target } from "../targets.ts";
import type { TurnPort } from "./port.ts";
import type { Services } from "./services.ts";

/**
 * The shortest delay between checks of the time limit. A turn's time does not count while it waits for a person, so
 * without this minimum a nearly spent budget would be checked in a tight loop.
 */
const MIN_TIMER_MS = 20;
const MAX_TIMER_MS = 2 ** 31 - 1;
/** A pause this long is logged even without a time limit, so that a budget that is set later does not count it. */
const LONG_GAP_MS = 60_000;

/** The parts of a turn that `Spending` uses. */
interface SpendingTurn {
  services: Services;
  port: TurnPort;
  info: TurnInfo;
  signal: AbortSignal;
  commit(): Promise<void>;
  stop(reason: unknown): void;
}

interface Limit {
  whose: "turn" | "conversation";
  budget: Budget;
  spent: Spend;
}

/** Enforces the turn's budget and the conversation's budget on a running turn, including its workers and sub-agents. */
export class Spending {
  readonly #turn: SpendingTurn;
  /** The other conversations of a `compare()`, as far as they have been read. */
  readonly #others = new Map<string, { tally: Tally; seq: number }>();
  #timer: NodeJS.Timeout | undefined;

  constructor(turn: SpendingTurn) {
    this.#turn = turn;
  }

  /** Throws if a budget is used up, or if there is a limit in dollars and this model has no known price. */
  async assertMayCall({ provider, model, reference }: Target, limitsCost = false): Promise<void> {
    await this.#readOthers();
    const error = this.#exceeded(hasReached);
    if (error) throw error;
    if (this.#limitsCost(limitsCost) && (await provider.pricing?.(model)) === "unpriced") throw costUnknown(reference);
  }

  /** Stops the turn if a call used tokens at no known price, under a limit in dollars. */
  async checkPriced(
    { provider, model, reference }: Target,
    usage: Usage | undefined,
    limitsCost = false,
  ): Promise<void> {
    if (usage?.costUsd !== undefined || spendOf(usage).tokens === 0 || !this.#limitsCost(limitsCost)) return;
    if ((await provider.pricing?.(model)) !== "free") this.#turn.stop(costUnknown(reference));
  }

  /** Whether there is a limit on tokens or dollars. Such a limit works only if each model call is reported. */
  get isMetered(): boolean {
    return this.#limitsCost(false) || this.#limits().some(({ budget }) => budget.tokens !== undefined);
  }

  /** Call this with each event that the turn writes. */
  observe(event: EventBody): void {
    const error = usageIn(event) && this.#exceeded(hasPassed);
    if (error) this.#turn.stop(error);
  }

  /** Stops the turn when its time is up, in the middle of a model call or a tool too. */
  startClock(): void {
    const { port, signal } = this.#turn;
    const leftMs = this.#leftMs(0);
    const { started, events } = port.record;
    if (started && leftMs < Infinity) port.write({ type: "budget.resumed", leftMs });
    else if (started && Date.now() - (events.at(-1)?.at ?? 0) > LONG_GAP_MS) port.write({ type: "budget.resumed" });
    if (leftMs === Infinity || signal.aborted) return;
    signal.addEventListener("abort", () => clearTimeout(this.#timer));
    this.#setTimer();
  }

  #leftMs(now: number): number {
    return Math.min(...this.#limits(now).map(({ budget: { ms = Infinity }, spent }) => ms - spent.ms));
  }

  #setTimer(): void {
    const leftMs = this.#leftMs(Date.now());
    this.#timer = setTimeout(
      () => {
        const error = this.#exceeded(hasPassed);
        if (error) this.#turn.stop(error);
        else this.#setTimer();
      },
      Math.min(Math.max(leftMs + 1, MIN_TIMER_MS), MAX_TIMER_MS),
    );
  }

  #limitsCost(byCaller: boolean): boolean {
    const { services, info } = this.#turn;
    return (
      byCaller ||
      this.#limits().some(({ budget }) => budget.costUsd !== undefined) ||
      services.plugins.some((plugin) => plugin.limitsCost?.(info))
    );
  }

  #exceeded(isOver: typeof hasPassed): Error | undefined {
    for (const { whose, budget, spent } of this.#limits()) {
      const figure = FIGURES.find((name) => isOver(spent[name], budget[name]));
      if (figure) return overBudget(whose, figure, spent[figure], budget[figure] ?? 0);
    }
    return undefined;
  }

  /** With a `now` of 0, time is counted only up to the last event. */
  #limits(now = Date.now()): Limit[] {
    const { record, ledger } = this.#turn.port;
    const { budget, account = { id: record.id }, call } = record.queued.options;
    const { tally } = ledger;
    if (call || (!budget && !tally.budget)) return [];
    // The attempts of a `compare()` share tokens and dollars. They run in parallel, so each counts only its own time.
    const byOthers = [...this.#others.values()].reduce(
      (sum, other) => addSpend(sum, { ...other.tally.spent(now, account.id), ms: 0 }),
      NOTHING,
    );
    const limits: Limit[] = [];
    if (budget) limits.push({ whose: "turn", budget, spent: addSpend(tally.spent(now, account.id), byOthers) });
    if (tally.budget)
      limits.push({ whose: "conversation", budget: tally.budget, spent: addSpend(tally.spent(now), byOthers) });
    return limits;
  }

  async #readOthers(): Promise<void> {
    const { port, services } = this.#turn;
    const ids = port.record.queued.options.account?.conversationIds;
    if (!ids || this.#limits().length === 0) return;
    await this.#turn.commit();
    for (const id of ids) {
      if (id === port.conversation.id) continue;
      const other = this.#others.get(id) ?? { tally: new Tally(), seq: 0 };
      this.#others.set(id, other);
      for (const event of await services.store.read(id, { after: other.seq })) {
        // Workers check at the same time, and may have read the same events.
        if (event.seq <= other.seq) continue;
        other.tally.apply(event);
        other.seq = event.seq;
      }
    }
  }
}
