import { realpathSync } from "node:fs";
import type { Failure } from "../agent/index.ts";
import { fromSeconds, Limits } from "../agent/limits.ts";
import type { Environment } from "../agent/options.ts";

type Window = { usedPercent?: number; windowDurationMins?: number | null; resetsAt?: number | null } | null;

/** The parameters of `account/rateLimits/updated`. */
export interface LimitsUpdate {
  rateLimits?: { limitId?: string | null; primary?: Window; secondary?: Window };
}

/** The id of the limit that holds for every model. */
const ACCOUNT = "codex";
const MINUTE_MS = 60_000;

/** One Codex account's limits. */
export class CodexLimits extends Limits {
  readonly #env: Environment;

  constructor(env: Environment) {
    super();
    this.#env = env;
  }

  update({ rateLimits }: LimitsUpdate): void {
    for (const name of ["primary", "secondary"] as const) {
      const { usedPercent, windowDurationMins: minutes, resetsAt } = rateLimits?.[name] ?? {};
      const windowMs = minutes ? minutes * MINUTE_MS : undefined;
      this.report(`${rateLimits?.limitId ?? ACCOUNT}/${name}`, {
        windowMs,
        usedPercent,
        resetsAt: fromSeconds(resetsAt),
      });
    }
  }

  /** Adds the reset time to a failure for a spent subscription. A billing stop has the same code, and names no time. */
  explain(failure: Failure): Failure {
    const said = failure.code === "quota-exceeded" ? resetIn(failure.message, this.#env) : undefined;
    const isForOneModel = /usage limit for /.test(failure.message);
    const mayReset = said !== undefined || /hit your usage limit/.test(failure.message);
    const reported = mayReset && !isForOneModel ? this.spentUntil(`${ACCOUNT}/`) : undefined;
    const resetsAt = reported ?? said;
    if (resetsAt === undefined) return failure;
    if (reported === undefined) this.report("reached", { resetsAt });
    return { ...failure, resetsAt, ...(isForOneModel && { code: "rate-limited" }) };
  }
}

/**
 * Reads "try again at 7:35 PM", or on another day "try again at Dec 30th, 2026 7:35 PM", which is all that Codex passes
 * on when the service sent no windows. It drops the seconds, so this gives the end of that minute.
 */
function resetIn(message: string, env: Environment): number | undefined {
  const match = /try again at (?:(\w{3} \d\d?)\w\w(, \d{4}) )?(\d\d?:\d\d [AP]M)/i.exec(message);
  if (!match) return undefined;
  const [, day, year, time] = match;
  try {
    const timeZone = zoneOf(env);
    const today = new Date().toLocaleDateString("en-US", { timeZone });
    const onTheClock = Date.parse(`${day ? day + year : today} ${time} UTC`);
    const offsetAt = (at: number): number =>
      Date.parse(`${new Date(at).toLocaleString("en-US", { timeZone }).replace(/\s/g, " ")} UTC`) - at;
    return onTheClock - offsetAt(onTheClock - offsetAt(onTheClock)) + MINUTE_MS || undefined;
  } catch {
    // In a zone that cannot be named, the time stays unknown.
    return undefined;
  }
}

/** The zone of Codex's clock, or `undefined` if it is this process's. */
function zoneOf({ TZ }: Environment): string | undefined {
  if (TZ === process.env.TZ) return undefined;
  return (TZ ?? realpathSync("/etc/localtime")).replace(/^:|^.*zoneinfo\//, "");
}
