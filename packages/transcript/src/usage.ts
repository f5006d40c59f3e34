import type { Usage } from "./values.ts";

/** Sums each figure that either side knows. */
export function addUsage(total: Usage, more: Usage | undefined): Usage {
  if (!more) return total;
  const sum: Usage = { ...total };
  for (const key of Object.keys(more) as (keyof Usage)[]) {
    const figure = more[key];
    if (figure !== undefined) sum[key] = (sum[key] ?? 0) + figure;
  }
  return sum;
}
