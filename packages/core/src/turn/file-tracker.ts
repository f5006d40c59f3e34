import { relative, resolve, sep } from "node:path";
import { untilAborted } from "@turnwise/tools/gate";
import {
  type Action,
  type EventBody,
  isSettled,
  isTurnwiseError,
  type Notice,
  type TurnwiseEvent,
} from "@turnwise/transcript";
import type { Files, Folder, Snapshot } from "@turnwise/transcript/files";
import type { Coverage } from "@turnwise/transcript/provider";
import type { Services } from "./services.ts";
import { changedByOthers } from "./shared-folder.ts";

const MAX_UNCOVERED_LOGGED = 50;
const CHANGE_NOTHING = ["read", "search", "fetch", "agent"];

/** An action that may have changed files since the last snapshot. */
interface Suspect {
  /** The ids of the sub-agents that it is nested in, followed by its own id. */
  ids: string[];
  /** The paths that it said it would write. */
  writes: string[];
  /** Set for a command that a host tool runs. Other such commands wait for it, so that their changes are not mixed. */
  done?: PromiseWithResolvers<void>;
  ended?: boolean;
}

interface TrackedTurn {
  services: Services;
  signal: AbortSignal;
  write(body: EventBody): void;
  scope: { notice(notice: Notice): void };
  stop(reason: unknown): void;
}

/** Takes a snapshot before and after each action of a turn, and logs which action made each change. */
export class FileTracker {
  readonly #files: Files;
  readonly #folder: Folder;
  readonly #turn: TrackedTurn;
  readonly #suspects = new Map<string, Suspect>();
  /**
   * Activities that passed the gate. Whether one of these can change files is decided by the actions that it declared
   * there, and not by the kind or status that it reports.
   */
  readonly #gated = new Map<string, "open" | "ended">();
  readonly #uncovered: Set<string>;
  #last: string | undefined;
  #lastAt = 0;
  #queue: Promise<void> = Promise.resolve();
  #isOff = false;
  /** Why snapshots are off. It is held back, and becomes a notice only when the turn may have changed a file. */
  #untold: string | undefined;
  #suspectsEverything = false;

  /** Takes the first snapshot, without waiting for it. `earlier` is the turn's log, if it is being resumed. */
  constructor(
    files: Files,
    folder: Folder,
    turn: TrackedTurn,
    known: { earlier: TurnwiseEvent[]; uncovered: readonly string[] },
  ) {
    this.#files = files;
    this.#folder = folder;
    this.#turn = turn;
    this.#uncovered = new Set(known.uncovered);
    for (const event of known.earlier) {
      this.#follow(event, []);
      if (event.type !== "files.seen") continue;
      [this.#last, this.#lastAt] = [event.snapshotId, event.at];
      for (const [id, { ended }] of this.#suspects) if (ended) this.#suspects.delete(id);
    }
    void this.#snapshot();
  }

  /**
   * Resolves once an allowed action may start, which is after a snapshot if it can change files. With `takesTurns`, a
   * command also waits for other such commands to end.
   */
  async beforeAction(ids: string[], actions: readonly Action[], takesTurns: boolean): Promise<void> {
    const id = ids.at(-1) as string;
    this.#gated.set(id, "open");
    this.#suspects.delete(id);
    if (actions.length > 0 && actions.every(({ effect }) => effect === "read" || effect === "network")) return;
    const writes = actions.flatMap(({ effect, target }) =>
      effect === "write" && target ? this.#relative(target) : [],
    );
    const isAlone = takesTurns && actions.some(({ effect }) => effect === "command");
    const suspect: Suspect = { ids, writes, ...(isAlone && { done: Promise.withResolvers() }) };
    for (let isIn = false; !isIn; ) {
      const blocker = (): Suspect | undefined =>
        isAlone ? [...this.#suspects.values()].find(({ done }) => done) : undefined;
      await blocker()?.done?.promise;
      await this.#snapshot(() => {
        const isWithdrawn = this.#turn.signal.aborted || this.#gated.get(id) === "ended";
        isIn = isWithdrawn || !blocker();
        if (isIn && !isWithdrawn) this.#suspects.set(id, suspect);
      });
    }
  }

  /**
   * If an agent can change files without asking the gate, waits for the first snapshot. From then on, changes are
   * counted as this turn's even when no action explains them.
   */
  async beforeAgent({ write, command }: Coverage): Promise<void> {
    if (write.level === "enforced" && command.level === "enforced") return;
    await untilAborted(this.#turn.signal, this.#queue);
    this.#suspectsEverything = true;
  }

  /** Call this with each event that the turn writes. */
  observe(event: EventBody): void {
    if (this.#follow(event, [])) void this.#snapshot();
  }

  /** Resolves once all that the turn has changed so far is logged. Never rejects. */
  settle(): Promise<void> {
    if (this.#suspects.size > 0 || this.#suspectsEverything) return this.#snapshot();
    return this.#turn.signal.aborted ? Promise.resolve() : this.#queue;
  }

  /** Updates the suspects from an event. Returns whether one of them has just ended. */
  #follow(event: EventBody, parents: string[]): boolean {
    if (event.type === "activity.event") {
      // A sub-agent is not a suspect itself, only its actions are. Otherwise it would be credited with the changes of
      // another sub-agent that runs at the same time.
      if (!this.#suspects.get(event.activityId)?.done) this.#suspects.delete(event.activityId);
      return this.#follow(event.event, [...parents, event.activityId]);
    }
    if (event.type !== "activity.upsert") return false;
    const { id, kind, status } = event.activity;
    if (this.#gated.has(id) && isSettled(event.activity)) this.#gated.set(id, "ended");
    if (!this.#gated.has(id)) {
      // An agent may report an action as running before it asks for approval. Such an action has not run yet.
      if (status === "waiting" || status === "denied") this.#suspects.delete(id);
      else if ((status === "running" || status === "completed") && !CHANGE_NOTHING.includes(kind))
        this.#suspects.set(id, { ids: [...parents, id], writes: [] });
    }
    const suspect = this.#suspects.get(id);
    if (suspect) suspect.ended = isSettled(event.activity);
    return suspect?.ended === true;
  }

  #snapshot(then?: () => void): Promise<void> {
    this.#queue = this.#queue.then(async () => {
      const ended = [...this.#suspects].filter(([, suspect]) => suspect.ended);
      try {
        if (!this.#isOff) await this.#log(await this.#files.snapshot(this.#folder), ended.length > 0);
      } catch (error) {
        this.#isOff = true;
        if (!this.#files.optional || !isTurnwiseError(error)) this.#turn.stop(error);
        else this.#untold = `This turn cannot be undone. ${error.message}`;
      }
      const mayHaveChanged = this.#suspects.size > 0 || this.#suspectsEverything;
      for (const [id, { done }] of ended) if (this.#suspects.delete(id)) done?.resolve();
      then?.();
      if (this.#untold === undefined || !(mayHaveChanged || this.#suspects.size > 0)) return;
      this.#turn.scope.notice({ code: "undo-off", level: "warning", message: this.#untold });
      this.#untold = undefined;
    });
    return this.#queue;
  }

  async #log({ id: afterId, head, uncovered }: Snapshot, followsAction: boolean): Promise<void> {
    const [beforeId, since] = [this.#last, this.#lastAt];
    this.#lastAt = Date.now();
    const missed = uncovered.filter(({ path, reason }) => reason !== "ignored" && !this.#uncovered.has(path));
    for (const { path, reason } of missed) {
      this.#uncovered.add(path);
      const message = `Changes to ${path} are not seen and cannot be undone (${reason.replace("-", " ")}).`;
      if (this.#uncovered.size <= MAX_UNCOVERED_LOGGED)
        this.#turn.scope.notice({ code: "files-uncovered", level: "info", message });
    }
    // Log a snapshot after each action, even if nothing changed. Recovery treats an action with no later snapshot as a
    // suspect.
    if (afterId === beforeId && missed.length === 0 && !followsAction) return;
    if (beforeId !== undefined && beforeId !== afterId && (this.#suspects.size > 0 || this.#suspectsEverything)) {
      const changed = await this.#files.paths(this.#folder, { before: beforeId, after: afterId });
      const isTheirs = await changedByOthers(this.#turn.services, this.#folder, since);
      const named = new Set([...this.#suspects.values()].flatMap(({ writes }) => writes));
      const paths = changed.filter((path) => named.has(path) || !isTheirs(path));
      for (const [ids, own = []] of Object.entries(Object.groupBy(paths, (path) => this.#authorsOf(path).join())))
        this.#turn.write({
          type: "files.changed",
          beforeId,
          afterId,
          paths: own,
          activityIds: ids ? ids.split(",") : [],
        });
    }
    this.#last = afterId;
    const notable = uncovered.toSorted((a, b) => Number(a.reason === "ignored") - Number(b.reason === "ignored"));
    this.#turn.write({
      type: "files.seen",
      snapshotId: afterId,
      head,
      uncovered: notable.slice(0, MAX_UNCOVERED_LOGGED),
    });
  }

  /**
   * Which of the overlapping actions changed this file: those that named it, or else those that named no file, or else
   * all of them.
   */
  #authorsOf(path: string): string[] {
    const all = [...this.#suspects.values()];
    const groups = [
      all.filter(({ writes }) => writes.includes(path)),
      all.filter(({ writes }) => writes.length === 0),
      all,
    ];
    return [...new Set(groups.find(({ length }) => length > 0)?.flatMap(({ ids }) => ids))];
  }

  #relative(target: string): string {
    const { path } = this.#folder;
    return relative(path, resolve(path, target)).replaceAll(sep, "/");
  }
}
