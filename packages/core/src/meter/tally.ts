import { type Budget, isTurnEnd, type TurnwiseEvent, usageIn } from "@turnwise/transcript";
import { addSpend, NOTHING, type Spend, spendOf } from "./spend.ts";

/** A turn that has started and not ended. */
interface Clock {
  turnId: string;
  /** Time is counted up to here. */
  countedTo: number;
  openRequests: Set<string>;
}

/** What one conversation has spent, folded from its log. */
export class Tally {
  /** Over all its turns. */
  budget: Budget | undefined;
  private total: Spend = NOTHING;
  /** The account of each turn that has a budget of its own. */
  private readonly accounts = new Map<string | undefined, string>();
  private readonly byAccount = new Map<string | undefined, Spend>();
  private clock: Clock | undefined;

  apply(event: TurnwiseEvent): void {
    const { turnId, at } = event;
    if (event.type === "budget.set") this.budget = event.budget;
    else if (event.type === "budget.charged") this.#add(undefined, { ...NOTHING, ...event.spent });
    if (turnId === undefined) return;
    if (event.type === "turn.queued" && (event.options.budget || event.options.account))
      this.accounts.set(turnId, event.options.account?.id ?? turnId);
    const usage = usageIn(event);
    if (usage) this.#add(turnId, spendOf(usage));

    if (event.type === "turn.started" || event.type === "turn.resumed" || event.type === "budget.resumed") {
      const openRequests = this.clock?.turnId === turnId ? this.clock.openRequests : new Set<string>();
      this.clock = { turnId, countedTo: at, openRequests };
    }
    const clock = this.clock;
    if (clock?.turnId !== turnId) return;
    const ms = this.#uncountedMs(at);
    if (ms > 0) this.#add(turnId, { ...NOTHING, ms });
    clock.countedTo = at;
    if (event.type === "request.opened" && !("deferred" in event.request)) clock.openRequests.add(event.request.id);
    else if (event.type === "request.resolved") clock.openRequests.delete(event.requestId);
    else if (isTurnEnd(event) || event.type === "turn.waiting") this.clock = undefined;
  }

  /** All that was spent up to `now`, or the part of it that went on one account. */
  spent(now: number, account?: string): Spend {
    const logged = account === undefined ? this.total : (this.byAccount.get(account) ?? NOTHING);
    const isRunning = account === undefined || account === this.accounts.get(this.clock?.turnId);
    return isRunning ? { ...logged, ms: logged.ms + this.#uncountedMs(now) } : logged;
  }

  #uncountedMs(now: number): number {
    const clock = this.clock;
    return clock?.openRequests.size === 0 ? Math.max(0, now - clock.countedTo) : 0;
  }

  #add(turnId: string | undefined, spend: Spend): void {
    this.total = addSpend(this.total, spend);
    const account = this.accounts.get(turnId);
    if (account !== undefined) this.byAccount.set(account, addSpend(this.byAccount.get(account) ?? NOTHING, spend));
  }
}
