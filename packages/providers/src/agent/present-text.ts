import { readFileSync, statSync } from "node:fs";

const MAX_BYTES = 1_000_000;

/** What a write would replace, for an approval's diff. Empty for a new file; `undefined` for what is not to be shown. */
export function presentText(path: string): string | undefined {
  try {
    const found = statSync(path, { throwIfNoEntry: false });
    if (!found) return "";
    const text = found.isFile() && found.size <= MAX_BYTES ? readFileSync(path, "utf8") : undefined;
    return text?.includes("\0") ? undefined : text;
  } catch {
    return undefined;
  }
}

/** Like `presentText`, with a line in place of what cannot be shown, so that the file does not pass for a new one. */
export function replacedText(path: string): string {
  return presentText(path) ?? "[The present content is too large, not text, or unreadable.]\n";
}
