/** On the low side for prose and about right for code and JSON, so that estimates err towards too many tokens. */
export const BYTES_PER_TOKEN = 3.5;

/** An estimate: vendors' tokenizers differ, and none is worth loading for this. */
export function tokensIn(text: string): number {
  return Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);
}
