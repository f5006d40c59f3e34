import { relative, resolve, sep } from "node:path";
import { untilAborted } from "@turnwise/tools/gate";
import { type Action, type EventBody, isSettled, isTurnwiseError, type Notice } from "@turnwise/transcript";
import type { Files, Folder, Snapshot } from "@turnwise/transcript/files";
import type { Coverage } from "@turnwise/transcript/provider";

const MAX_UNCOVERED_LOGGED = 50;
const CHANGE_NOTHING = ["read", "search", "fetch", "agent"];

/** An action that may have changed files since the last snapshot. */
interface Suspect {
  /** Its own id, after those of the sub-agents that it is nested in. */
  ids: string[];
  /** The paths that it said it would write. */
  writes: string[];
  /** Set for one of our own tools that other commands and writes wait for. */
  done?: PromiseWithResolvers<void>;
  ended?: boolean;
}

interface TrackedTurn {
  signal: AbortSignal;
  write(body: EventBody): void;
  scope: { notice(notice: Notice): void };
  stop(reason: unknown): void;
}

/** Takes a snapshot before and after each action of a turn, and logs whose the changes between two snapshots are. */
export class FileTracker {
  readonly #files: Files;
  readonly #folder: Folder;
  readonly #turn: TrackedTurn;
  readonly #suspects = new Map<string, Suspect>();
  /** The activities that passed the gate, which has the last word on whether they change files. */
  readonly #gated = new Set<string>();
  readonly #uncovered: Set<string>;
  #last: string | undefined;
  #queue: Promise<void> = Promise.resolve();
  #isOff = false;
  #suspectsEverything = false;

  /** Takes the first snapshot, without waiting for it. `earlier` is the turn's log, if it is being resumed. */
  constructor(
    files: Files,
    folder: Folder,
    turn: TrackedTurn,
    known: { earlier: EventBody[]; uncovered: readonly string[] },
  ) {
    this.#files = files;
    this.#folder = folder;
    this.#turn = turn;
    this.#uncovered = new Set(known.uncovered);
    for (const event of known.earlier) {
      if (event.type === "files.seen") this.#last = event.snapshotId;
      this.#follow(event, []);
    }
    for (const [id, { ended }] of this.#suspects) if (ended) this.#suspects.delete(id);
    void this.#snapshot();
  }

  /** Resolves once an action that was allowed may start. With `takesTurns`, it runs alone among its like. */
  async beforeAction(ids: string[], actions: readonly Action[], takesTurns: boolean): Promise<void> {
    const id = ids.at(-1) as string;
    this.#gated.add(id);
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
        isIn = this.#turn.signal.aborted || !blocker();
        if (isIn && !this.#turn.signal.aborted) this.#suspects.set(id, suspect);
      });
    }
  }

  /** An agent that can change files past the gate waits for the first snapshot, and all changes are then the turn's. */
  async beforeAgent({ write, command }: Coverage): Promise<void> {
    if (write.level === "enforced" && command.level === "enforced") return;
    await untilAborted(this.#turn.signal, this.#queue);
    this.#suspectsEverything = true;
  }

  /** Told of each event that the turn writes. */
  observe(event: EventBody): void {
    if (this.#follow(event, [])) void this.#snapshot();
  }

  /** Resolves once all that the turn has changed so far is logged. Never rejects. */
  settle(): Promise<void> {
    if (this.#suspects.size > 0 || this.#suspectsEverything) return this.#snapshot();
    return this.#turn.signal.aborted ? Promise.resolve() : this.#queue;
  }

  /** Keeps the list of suspects. Returns whether one of them has just ended. */
  #follow(event: EventBody, parents: string[]): boolean {
    if (event.type === "activity.event") return this.#follow(event.event, [...parents, event.activityId]);
    if (event.type !== "activity.upsert") return false;
    const { id, kind, status } = event.activity;
    if (!this.#gated.has(id)) {
      // An agent may call an action running, and only then ask for it.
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
        if (!this.#isOff) await this.#log(await this.#files.snapshot(this.#folder));
      } catch (error) {
        this.#isOff = true;
        if (!this.#files.optional || !isTurnwiseError(error)) this.#turn.stop(error);
        else
          this.#turn.scope.notice({
            code: "undo-off",
            level: "warning",
            message: `This turn cannot be undone. ${error.message}`,
          });
      }
      for (const [id, { done }] of ended) if (this.#suspects.delete(id)) done?.resolve();
      then?.();
    });
    return this.#queue;
  }

  async #log({ id: afterId, head, uncovered }: Snapshot): Promise<void> {
    const beforeId = this.#last;
    const missed = uncovered.filter(({ path, reason }) => reason !== "ignored" && !this.#uncovered.has(path));
    for (const { path, reason } of missed) {
      this.#uncovered.add(path);
      const message = `Changes to ${path} are not seen and cannot be undone (${reason.replace("-", " ")}).`;
      if (this.#uncovered.size <= MAX_UNCOVERED_LOGGED)
        this.#turn.scope.notice({ code: "files-uncovered", level: "info", message });
    }
    if (afterId === beforeId && missed.length === 0) return;
    if (beforeId !== undefined && (this.#suspects.size > 0 || this.#suspectsEverything)) {
      const paths = await this.#files.paths(this.#folder, { before: beforeId, after: afterId });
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

  /** Of actions that overlap, a file is the one's that named it, or else belongs to all that named none. */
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
