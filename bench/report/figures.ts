export function percentile(values: readonly number[], percent: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil((values.length * percent) / 100) - 1] ?? NaN;
}

export function median(values: readonly number[]): number {
  if (values.some(Number.isNaN)) return NaN;
  const sorted = values.toSorted((a, b) => a - b);
  return ((sorted[(sorted.length - 1) >> 1] ?? NaN) + (sorted[sorted.length >> 1] ?? NaN)) / 2;
}

export function ratioText(ratio: number | undefined): string {
  if (ratio === undefined) return "not run";
  return Number.isNaN(ratio) ? "failed" : ratio.toFixed(2);
}

export function verdict(isMet: boolean): string {
  return isMet ? "met" : "MISSED";
}

/** Prints a figure, against the most that it may be. */
export function report(measure: string, value: number, unit: string, target?: number): void {
  const judged = target === undefined ? "" : ` (target: at most ${target}${unit}, ${verdict(value <= target)})`;
  console.log(`${measure}: ${value.toFixed(value < 100 ? 2 : 0)}${unit}${judged}`);
}
