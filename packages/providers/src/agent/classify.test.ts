import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { agentError, classify } from "./classify.ts";

const now = Date.parse("2026-03-07T22:00:00Z");
const hour = 3_600_000;
const inHours = (hours: number) => (now + hours * hour) / 1000;
beforeEach(() => void vi.setSystemTime(now));
afterEach(() => void vi.useRealTimers());

const quota = "You exceeded your current quota, please check your plan and billing details.";

test.each([
  [`${quota} Quota exceeded for metric: requests, limit: 10. Please retry in 1.5s.`, "rate-limited", 1500],
  ["Quota exceeded for quota metric 'Requests per minute'", "rate-limited", undefined],
  [`${quota} GenerateRequestsPerDayPerProject. Please retry in 20s.`, "quota-exceeded", undefined],
  [`${quota} limit: 0. Please retry in 20s.`, "quota-exceeded", undefined],
  [`insufficient_quota: ${quota}`, "quota-exceeded", undefined],
  ["Your quota will reset after 2h30m5s.", "quota-exceeded", 2.5 * hour + 5000],
  ["You have hit your ChatGPT usage limit (plus plan). Try again in ~180 min.", "quota-exceeded", 3 * hour],
  [`{"type":"usage_limit_reached","resets_at":${inHours(3)}}`, "quota-exceeded", 3 * hour],
  ["Rate limit reached. Please try again in 250ms.", "rate-limited", 250],
])("a 429 that says %s", (message, code, retryAfterMs) => {
  const program = { name: "Acme", command: "acme", signIn: "acme login" };
  expect(agentError(program, { message, status: 429 })).toMatchObject({ code, retryAfterMs });
});

test("a quota that may be a minute's is left to the agent's own retry", () => {
  const codes = [quota, "insufficient_quota"].map((message) => classify({ message, mayPass: true }));
  expect(codes).toEqual(["rate-limited", "quota-exceeded"]);
});
