export function timesIn(value: unknown, text: string): number {
  return JSON.stringify(value).split(text).length - 1;
}
