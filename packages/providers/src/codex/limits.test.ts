import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { CodexLimits } from "./limits.ts";

const now = Date.parse("2026-03-07T22:00:00Z");
const hour = 3_600_000;
const inHours = (hours: number) => (now + hours * hour) / 1000;
beforeEach(() => void vi.setSystemTime(now));
afterEach(() => void vi.useRealTimers());

const spent = (when: string) => ({
  code: "quota-exceeded",
  message: `You’ve hit your usage limit. Try again ${when}.`,
});

test.each([
  ["UTC", "at 11:35 PM", "2026-03-07T23:36:00Z"],
  ["Asia/Tokyo", "at 12:05 PM", "2026-03-08T03:06:00Z"],
  ["America/New_York", "at Mar 8th, 2026 3:30 AM", "2026-03-08T07:31:00Z"],
  ["Nowhere/Else", "at 11:35 PM", undefined],
  ["UTC", "later", undefined],
])("Codex in %s says to try again %s", (TZ, when, expected) => {
  expect(new CodexLimits({ TZ }).explain(spent(when)).resetsAt).toBe(expected && Date.parse(expected));
});

test("Codex's windows are each kept, the last to reset counts, and a billing stop has no reset", () => {
  const limits = new CodexLimits({ TZ: "UTC" });
  limits.update({ rateLimits: { primary: { usedPercent: 100, windowDurationMins: 300, resetsAt: inHours(1) } } });
  limits.update({ rateLimits: { primary: null, secondary: { usedPercent: 100, resetsAt: inHours(9) } } });
  expect(limits.status().limits).toEqual([
    { windowMs: 5 * hour, usedPercent: 100, resetsAt: now + hour, reportedAt: now },
    { usedPercent: 100, resetsAt: now + 9 * hour, reportedAt: now },
  ]);
  expect(limits.explain(spent("at 11:00 PM")).resetsAt).toBe(now + 9 * hour);
  expect(limits.explain({ code: "quota-exceeded", message: "Quota exceeded." }).resetsAt).toBeUndefined();
  vi.setSystemTime(now + 10 * hour);
  expect(limits.status()).toEqual({});
});
