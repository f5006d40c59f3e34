const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const AMOUNT = /(\d+(?:\.\d+)?) ?(ms|s|m(?!illi)|h|d)[a-z]*/gi;
const WAIT = new RegExp(`(?:try again|retry|resets?) (?:in|after) ~?((?:${AMOUNT.source}[ ,]*){1,4})`, "i");

/** How long a failure's text says to wait, for an agent that passes on its service's words and nothing else. */
export function retryAfterInText(message: string): number | undefined {
  const resetsAt = /"resets_at": ?(\d{10})\b/.exec(message)?.[1];
  if (resetsAt) return Math.max(Number(resetsAt) * 1000 - Date.now(), 0);
  const amounts = [...(WAIT.exec(message)?.[1] ?? "").matchAll(AMOUNT)];
  if (amounts.length === 0) return undefined;
  return amounts.reduce((sum, [, count, unit = ""]) => sum + Number(count) * (UNIT_MS[unit.toLowerCase()] ?? 0), 0);
}
