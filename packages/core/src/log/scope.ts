import { type Activity, type EventBody, isSettled, type Notice, type Trail } from "@turnwise/transcript";
import { GrowingText } from "@turnwise/transcript/provider";
import { shortId } from "../ids.ts";

type ItemKind = "content" | "reasoning";
type Write = (body: EventBody) => number;

interface Item {
  id: string;
  kind: ItemKind;
  text: GrowingText;
  step: number;
  startSeq: number;
}

interface Tracked {
  activity: Activity;
  step: number;
  runningSince?: number;
  /** The output that has streamed so far. It becomes the activity's output if the activity is cut off. */
  streamed?: string;
  child?: Scope;
}

/** Enough of a cut-off command's output to show what it was doing. */
const MAX_STREAMED_KEPT = 20_000;

/**
 * Writes the events of a turn, or of one sub-agent in it, and knows what they left open.
 * The caller may choose any key for an item. Activities are identified by Turnwise's own ids.
 */
export class Scope {
  /** The activities that this is nested in, outermost first. */
  readonly path: readonly string[];
  /** The folds that are told of each event: a run's progress, and a worker's own history. */
  readonly observers: ((body: EventBody, seq: number) => void)[] = [];
  step = 0;
  readonly #write: Write;
  readonly #items = new Map<string, Item>();
  readonly #activities = new Map<string, Tracked>();

  constructor(write: Write, path: readonly string[] = []) {
    this.#write = write;
    this.path = path;
  }

  write(body: EventBody): number {
    const seq = this.#write(body);
    for (const observe of this.observers) observe(body, seq);
    return seq;
  }

  notice(notice: Notice): void {
    this.write({ type: "notice", ...notice });
  }

  delta(key: string, kind: ItemKind, text: string): void {
    if (text === "") return;
    let item = this.#items.get(key);
    if (!item) {
      item = { id: shortId(), kind, text: new GrowingText(), step: this.step, startSeq: 0 };
      this.#items.set(key, item);
    }
    item.text.add(text);
    const seq = this.write({
      type: kind === "content" ? "content.delta" : "reasoning.delta",
      itemId: item.id,
      step: item.step,
      text,
    });
    item.startSeq ||= seq;
  }

  /** Ends an item. If `final` has more text than was streamed, the rest is first written as a delta. */
  completeItem(key: string, final?: { kind: ItemKind; text: string }): void {
    const streamed = this.#items.get(key)?.text.toString() ?? "";
    if (final?.text.startsWith(streamed)) this.delta(key, final.kind, final.text.slice(streamed.length));
    const item = this.#items.get(key);
    if (!item) return;
    this.#items.delete(key);
    const { id: itemId, step, kind, startSeq } = item;
    this.write({ type: "item.completed", itemId, step, kind, text: final?.text ?? item.text.toString(), startSeq });
  }

  discardItem(key: string): void {
    const item = this.#items.get(key);
    if (item && this.#items.delete(key)) this.write({ type: "item.discarded", itemId: item.id });
  }

  endItems(how: "complete" | "discard"): void {
    for (const key of this.#items.keys()) {
      if (how === "complete") this.completeItem(key);
      else this.discardItem(key);
    }
  }

  activity(id: string): Activity | undefined {
    return this.#activities.get(id)?.activity;
  }

  stepOf(activityId: string): number {
    return this.#activities.get(activityId)?.step ?? this.step;
  }

  unsettled(): Activity[] {
    return [...this.#activities.values()].map(({ activity }) => activity).filter((activity) => !isSettled(activity));
  }

  /** Merges the changes that are not `undefined`. An activity that has ended stays as it is. */
  upsert(id: string, changes: Partial<Activity>): void {
    const tracked = this.#activities.get(id) ?? {
      step: this.step,
      activity: { id, kind: "tool", name: "unknown", status: "pending" },
    };
    if (isSettled(tracked.activity)) return;
    const activity: Activity = { ...tracked.activity };
    for (const [key, value] of Object.entries(changes))
      if (value !== undefined && key !== "id") Object.assign(activity, { [key]: value });

    if (activity.status === "waiting") tracked.runningSince = undefined;
    if (activity.status === "running") tracked.runningSince ??= Date.now();
    if (isSettled(activity)) {
      tracked.child?.close(activity.status === "cancelled" ? "cancelled" : "interrupted");
      if (tracked.runningSince) activity.durationMs ??= Date.now() - tracked.runningSince;
      if (activity.output === undefined && tracked.streamed) activity.output = tracked.streamed.toWellFormed();
      tracked.streamed = undefined;
    }
    tracked.activity = activity;
    this.#activities.set(id, tracked);
    this.write({ type: "activity.upsert", activity, step: tracked.step });
  }

  activityDelta(activityId: string, field: "input" | "output", text: string): void {
    const tracked = this.#activities.get(activityId);
    if (!tracked || text === "" || isSettled(tracked.activity)) return;
    if (field === "output") tracked.streamed = ((tracked.streamed ?? "") + text).slice(-MAX_STREAMED_KEPT);
    this.write({ type: "activity.delta", activityId, field, text });
  }

  /** The scope of the sub-agent that an activity stands for. */
  child(activityId: string): Scope {
    if (!this.#activities.has(activityId)) this.upsert(activityId, { kind: "agent", name: "agent", status: "running" });
    const tracked = this.#activities.get(activityId) as Tracked;
    tracked.child ??= new Scope(
      (event) => this.#write({ type: "activity.event", activityId, event }),
      [...this.path, activityId],
    );
    return tracked.child;
  }

  /** Ends all that is open, `background` activities aside. `status` is for those that had started. */
  close(status: "cancelled" | "interrupted"): void {
    this.endItems("complete");
    for (const { activity, child } of this.#activities.values()) {
      child?.close(status);
      if (isSettled(activity) || activity.status === "background") continue;
      this.upsert(activity.id, { status: activity.status === "running" ? status : "cancelled" });
    }
  }

  /** Takes over the items and activities that another process left open. */
  restore({ entries }: Trail): void {
    for (const entry of entries) {
      if (entry.type === "activity") {
        this.#activities.set(entry.id, {
          activity: entry.activity,
          step: entry.step,
          streamed: entry.streamed?.output?.slice(-MAX_STREAMED_KEPT),
        });
        if (entry.trail) this.child(entry.id).restore(entry.trail);
      } else if (entry.type !== "marker" && !entry.done) {
        this.#items.set(entry.id, {
          id: entry.id,
          kind: entry.type,
          text: new GrowingText(entry.text),
          step: entry.step,
          startSeq: entry.seq,
        });
      }
    }
  }
}
