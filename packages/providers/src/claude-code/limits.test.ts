import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Limits } from "../agent/limits.ts";
import { reportLimits, withReset } from "./limits.ts";

const now = Date.parse("2026-03-07T22:00:00Z");
const hour = 3_600_000;
const inHours = (hours: number) => (now + hours * hour) / 1000;
beforeEach(() => void vi.setSystemTime(now));
afterEach(() => void vi.useRealTimers());

test("Claude Code's limit for one model does not spend the account", () => {
  const limits = new Limits();
  const info = { status: "rejected", rateLimitType: "seven_day_opus", resetsAt: inHours(9) };
  reportLimits(limits, info);
  expect(limits.status().limits).toEqual([{ windowMs: 168 * hour, resetsAt: now + 9 * hour, reportedAt: now }]);
  expect(withReset({ message: "", status: 429 }, info, limits)).toMatchObject({ code: "rate-limited" });
});
