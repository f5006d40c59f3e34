/** Text from a model or a tool, with the characters that could drive a terminal or reorder a line made visible. */
export function printable(text: string): string {
  return text
    .replaceAll("\r\n", "\n")
    .replace(
      /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu,
      (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
    );
}

/** A name may hold a line break, which would pass for another line of a list. */
export function printablePath(path: string): string {
  return printable(path.replaceAll("\n", "\\n").replaceAll("\t", "\\t"));
}

export function warn(text: string): void {
  process.stderr.write(`! ${printable(text)}\n`);
}

export function oneLine(text: string, width = 120): string {
  const line = printable(text.slice(0, width * 2))
    .replace(/\s+/g, " ")
    .trim();
  return line.length > width ? `${line.slice(0, width - 1)}…` : line;
}

/** Rows with their columns lined up. */
export function table(rows: string[][]): string {
  const widths = rows[0]?.map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0))) ?? [];
  return rows
    .map(
      (row) =>
        `${printable(
          row
            .map((cell, column) => cell.padEnd(widths[column] ?? 0))
            .join("  ")
            .trimEnd(),
        )}\n`,
    )
    .join("");
}
