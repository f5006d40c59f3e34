import type { ParseResult } from "papaparse";
import { invalid } from "../errors.ts";

export interface Line {
  text: string;
  number: number;
}

const SEPARATORS = [",", ";", "\t", "|"];
const SAMPLE_ROWS = 50;

/** Rows as lines, numbered as a spreadsheet shows them. `head` is the header with any titles above it. Values are never interpreted. */
export async function readTable(source: string): Promise<{ head: Line[]; rows: Line[] }> {
  const { default: papa } = await import("papaparse");
  const [hint = "", named] = /^"?sep=(.)"?\n/i.exec(source) ?? [];
  const text = source.slice(hint.length);
  const parse = (delimiter: string, preview = 0): ParseResult<string[]> =>
    papa.parse<string[]>(text, { delimiter, newline: "\n", preview });

  // The library's own guess is thrown by titles, empty rows and decimal commas.
  const [guess] = (named ? [named] : SEPARATORS)
    .map((separator) => ({ separator, ...usualWidth(parse(separator, SAMPLE_ROWS).data) }))
    .sort((first, second) => second.count - first.count || second.width - first.width);
  const { data, errors } = parse(guess?.separator ?? ",");
  const unclosed = errors.find(({ code }) => code === "MissingQuotes");
  if (unclosed) throw invalid(`A quote in row ${(unclosed.row ?? 0) + 1} is never closed.`, "Close it, or remove it.");

  const rows = data
    .map((cells, index) => ({ cells: cells.map((cell) => cell.replace(/\s+/g, " ").trim()), number: index + 1 }))
    .filter(({ cells }) => cells.some(Boolean));
  // Titles, notes such as "Exported, May" and labels over groups of columns fill half of the cells at most.
  const filled = rows.slice(0, SAMPLE_ROWS).map(({ cells }) => cells.filter(Boolean).length);
  const header = filled.findIndex((count) => count > Math.max(...filled) / 2);
  const lines = rows.map(({ cells, number }) => ({
    text: cells
      .slice(0, cells.findLastIndex(Boolean) + 1)
      .map((cell) => cell.replaceAll("|", "\\|"))
      .join(" | "),
    number,
  }));
  return { head: lines.slice(0, header + 1), rows: lines.slice(header + 1) };
}

/** The commonest number of cells above one, and how many rows have it. */
function usualWidth(rows: string[][]): { width: number; count: number } {
  const widths = Map.groupBy(
    rows.filter((cells) => cells.length > 1),
    (cells) => cells.length,
  );
  const [[width, alike] = [1, []]] = [...widths].sort((first, second) => second[1].length - first[1].length);
  return { width, count: alike.length };
}
