import { StringDecoder } from "node:string_decoder";

/** The longest line that is read by default, in characters. */
export const maxLineLength = 128 * 1024 * 1024;

/**
 * Gives a listener for chunks that calls `onLine` per line. It splits on LF alone, because `readline` also splits on
 * U+2028, which JSON strings may hold. It calls `onOverflow`, and reads no further, when a line passes the limit.
 */
export function splitLines(
  onLine: (line: string) => void,
  onOverflow: () => void,
  limit = maxLineLength,
): (chunk: Buffer) => void {
  const decoder = new StringDecoder("utf8");
  let rest = "";
  let overflowed = false;
  return (chunk) => {
    if (overflowed) return;
    const text = decoder.write(chunk);
    let start = 0;
    for (let end = text.indexOf("\n"); end !== -1; end = text.indexOf("\n", start)) {
      const line = (rest + text.slice(start, end)).trim();
      rest = "";
      start = end + 1;
      if (line) onLine(line);
    }
    rest += text.slice(start);
    if (rest.length <= limit) return;
    overflowed = true;
    rest = "";
    onOverflow();
  };
}

/** The object on a line, or `undefined` for a banner or any other text. */
export function parseObject(line: string): Record<string, unknown> | undefined {
  if (line[0] !== "{") return undefined;
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}
