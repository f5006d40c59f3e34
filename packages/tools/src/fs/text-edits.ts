import { refusal } from "./refusal.ts";

export interface Patch {
  oldText: string;
  newText: string;
  replaceAll?: boolean | undefined;
}

/** Gives `text` the line endings that most of `original` has. */
export function withEndingsOf(original: string, text: string): string {
  if (!original.includes("\n")) return text;
  const isCrlf = positionsOf(original, "\r\n").length * 2 > positionsOf(original, "\n").length;
  return text.replace(/\r?\n/g, isCrlf ? "\r\n" : "\n");
}

/** Matches whatever the line endings are, and leaves every character outside the match as it was. */
export function applyPatch(text: string, { oldText, newText, replaceAll }: Patch): string {
  const plain = text.replaceAll("\r\n", "\n");
  const wanted = oldText.replaceAll("\r\n", "\n");
  // Overlapping matches are as ambiguous as separate ones.
  const positions = positionsOf(plain, wanted, replaceAll ? wanted.length : 1, replaceAll ? undefined : 6);
  if (positions.length === 0) throw missing(plain, wanted);
  if (positions.length > 1 && !replaceAll) {
    const lines = positions.slice(0, 5).map((position) => lineAt(plain, position));
    throw refusal(
      `oldText matches more than once (lines ${lines.join(", ")}${positions.length > 5 ? ", …" : ""}), so nothing was changed.`,
      "Add the lines around the one you mean, or set `replaceAll`.",
    );
  }
  const inserted = withEndingsOf(text, newText);
  let index = 0;
  let plainIndex = 0;
  const advanceTo = (position: number): number => {
    for (; plainIndex < position; plainIndex++) index += text.startsWith("\r\n", index) ? 2 : 1;
    return index;
  };
  let result = "";
  for (const position of positions) {
    result += text.slice(index, advanceTo(position)) + inserted;
    advanceTo(position + wanted.length);
  }
  return result + text.slice(index);
}

function missing(text: string, wanted: string): Error {
  const squeeze = (lines: string): string =>
    lines
      .split("\n")
      .map((line) => line.trim().replace(/\s+/g, " "))
      .join("\n");
  const squeezed = squeeze(text);
  const near = wanted.trim() === "" ? -1 : squeezed.indexOf(squeeze(wanted));
  const hint = near < 0 ? "" : ` Line ${lineAt(squeezed, near)} differs from it only in white space.`;
  return refusal(`oldText was not found, so nothing was changed.${hint}`, "Read the file and copy the text exactly.");
}

function positionsOf(text: string, part: string, step = part.length, limit = Number.POSITIVE_INFINITY): number[] {
  const positions: number[] = [];
  for (let at = text.indexOf(part); at >= 0 && positions.length < limit; at = text.indexOf(part, at + step)) {
    positions.push(at);
  }
  return positions;
}

function lineAt(text: string, position: number): number {
  return positionsOf(text.slice(0, position), "\n").length + 1;
}
