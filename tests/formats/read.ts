import { readFileSync } from "node:fs";
import { join } from "node:path";

/** The values in a fixture that has one on each line. */
export function linesIn(path: string) {
  const lines = readFileSync(join(import.meta.dirname, path), "utf8")
    .trim()
    .split("\n");
  return lines.map((line) => JSON.parse(line));
}
