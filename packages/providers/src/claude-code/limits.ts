import type { Failure } from "../agent/index.ts";
import { fromSeconds, type Limits } from "../agent/limits.ts";

interface Window {
  /** From 0 to 1. */
  utilization?: number;
  resetsAt?: number;
}

/** What a `rate_limit_event` says. Its own fields are of the window that `rateLimitType` names. */
export interface RateLimitInfo extends Window {
  status?: string;
  rateLimitType?: string;
  unifiedWindows?: Record<string, Window | null>;
}

const HOUR_MS = 3_600_000;
/** These hold for every model. Others, such as `seven_day_opus`, hold for one. */
const ACCOUNT_WINDOWS: Record<string, number> = { five_hour: 5 * HOUR_MS, seven_day: 7 * 24 * HOUR_MS };

export function reportLimits(limits: Limits, info: RateLimitInfo): void {
  const { rateLimitType: named = "", unifiedWindows } = info;
  const windows = { ...unifiedWindows, [named]: { ...info, ...unifiedWindows?.[named] } };
  for (const [name, window] of Object.entries(windows)) {
    const { utilization = Number.NaN, resetsAt } = window ?? {};
    if (resetsAt === undefined && Number.isNaN(utilization)) continue;
    limits.report(`${isForOneModel(name) ? "model" : "account"}/${name}`, {
      windowMs: ACCOUNT_WINDOWS[name.split("_", 2).join("_")],
      usedPercent: Math.round(utilization * 10_000) / 100,
      resetsAt: fromSeconds(resetsAt),
    });
  }
}

/** Adds the reset time to a 429 that came with a `rejected` report. */
export function withReset(failure: Failure, info: RateLimitInfo | undefined, limits: Limits): Failure {
  const resetsAt = fromSeconds(info?.resetsAt);
  if (failure.status !== 429 || info?.status !== "rejected" || resetsAt === undefined) return failure;
  const code = isForOneModel(info.rateLimitType ?? "") ? "rate-limited" : "quota-exceeded";
  return { ...failure, code, resetsAt: Math.max(resetsAt, limits.spentUntil("account/") ?? 0) };
}

function isForOneModel(name: string): boolean {
  return name.startsWith("seven_day_");
}
