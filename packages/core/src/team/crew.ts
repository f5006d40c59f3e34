import { setTimeout as sleep } from "node:timers/promises";
import { untilAborted } from "@turnwise/tools/gate";
import {
  type CompletionReason,
  type MediaPart,
  type TurnResult,
  TurnwiseError,
  type Usage,
} from "@turnwise/transcript";
import type { AgentHost, SpawnOptions } from "@turnwise/transcript/provider";
import { unfinished } from "../errors.ts";
import { hasReached, spendOf } from "../meter/spend.ts";
import { listOf } from "../targets.ts";
import type { Role, TeamOptions } from "./options.ts";
import type { Report } from "./progress.ts";

const MAX_CONCURRENCY = 16;
/** With no worker left to finish and free some memory, how long to wait for it to come back by itself. */
const MEMORY_WAIT_MS = 1000;

export interface Assignment {
  role: string;
  task: string;
  /** The `delegate` call that it belongs to, if a planner made one. */
  callId?: string;
  defaultSteps?: number;
  signal: AbortSignal;
  onStart?(): void;
}

export interface Outcome {
  ok: boolean;
  text: string;
}

/** Runs one turn's workers, for either strategy, within the team's bounds. */
export class Crew {
  /** The workers that have finished well, those from before a crash included. */
  readonly reports: Report[];
  /** The workers that were stopped before their end, and whose work nobody has finished since. */
  readonly stopped = new Set<{ role: string; reason: CompletionReason; text: string }>();
  readonly #team: TeamOptions;
  readonly #host: AgentHost;
  readonly #images: MediaPart[];
  readonly #earlier: readonly Report[];
  readonly #running = new Set<Promise<unknown>>();
  #started = 0;

  constructor(team: TeamOptions, host: AgentHost, images: MediaPart[], earlier: readonly Report[]) {
    this.#team = team;
    this.#host = host;
    this.#images = images;
    this.#earlier = earlier;
    this.reports = [...earlier];
  }

  /** A worker's failure is an outcome, for the planner to read. It rejects only when cancelled. */
  async assign({ role: name, task, callId, defaultSteps, signal, onStart }: Assignment): Promise<Outcome> {
    const done = this.#earlier.find((report) => report.role === name && report.task === task);
    if (done) return { ok: true, text: done.text };

    const concurrency = Math.min(Math.max(Math.floor(this.#team.concurrency ?? 4) || 1, 1), MAX_CONCURRENCY);
    for (let waited = false; this.#running.size >= concurrency || this.#memoryIsLow(); ) {
      if (this.#running.size > 0) await untilAborted(signal, Promise.race(this.#running));
      else if (waited)
        return this.#refuse("memory-low", `${name} was not started, because this machine is low on memory.`);
      else waited = await sleep(MEMORY_WAIT_MS, true, { signal });
    }
    const { workers = 32 } = this.#team.limits ?? {};
    if (++this.#started > workers)
      return this.#refuse("team-limit", `${name} was not started: the limit is ${workers} workers a turn.`);

    const role = this.#team.roles[name] as Role;
    // A planner that has read of an unfinished task hands the rest of it to the same role.
    const takenOver = callId ? [...this.stopped].filter(({ role }) => role === name) : [];
    onStart?.();
    const work: Promise<TurnResult> = this.#host
      .spawn({
        ...spawnOptions(role),
        defaultMaxSteps: defaultSteps,
        limitsCost: Number.isFinite(this.#team.limits?.costUsd),
        worker: { name, callId, input: [{ type: "text", text: task }, ...(role.images ? this.#images : [])] },
        beforeStep: (usage) => this.#checkSpend(usage),
        signal,
      })
      .finally(() => this.#running.delete(work));
    this.#running.add(work);

    const { status, reason, text, error } = await work;
    signal.throwIfAborted();
    if (status !== "completed") return { ok: false, text: `${name} failed: ${error?.message ?? status}` };
    if (reason !== "done") {
      const worker = { role: name, reason, text: unfinished(name, reason, text) };
      this.stopped.add(worker);
      return { ok: false, text: worker.text };
    }
    for (const worker of takenOver) this.stopped.delete(worker);
    this.reports.push({ role: name, task, text });
    return { ok: true, text };
  }

  #memoryIsLow(): boolean {
    return process.availableMemory() < (this.#team.minFreeMemoryBytes ?? 256 * 2 ** 20);
  }

  #checkSpend(usage: Usage): void {
    const spent = spendOf(usage);
    const { tokens = 5_000_000, costUsd: maxCost = Infinity } = this.#team.limits ?? {};
    const isCostSpent = hasReached(spent.costUsd, maxCost);
    if (!isCostSpent && !hasReached(spent.tokens, tokens)) return;
    throw new TurnwiseError({
      code: "team-limit",
      problem: `The team has spent its ${isCostSpent ? `$${maxCost}` : `${tokens} tokens`} for this turn.`,
      remedy: "Answer with what is finished, or raise its `limits`.",
    });
  }

  #refuse(code: string, message: string): Outcome {
    this.#host.emit({ type: "notice", code, level: "warning", message });
    return { ok: false, text: `${message} Answer with what is finished.` };
  }
}

export function spawnOptions({
  model,
  instructions,
  tools,
  maxSteps,
  readOnly,
}: Omit<Role, "description">): SpawnOptions {
  return { model: listOf(model), instructions, tools: tools && [...tools], maxSteps, readOnly };
}
