import type { Part } from "@turnwise/transcript";

const TITLE_CHARACTERS = 80;

export function titleOf(parts: readonly Part[]): string | undefined {
  const text = parts.find((part) => part.type === "text")?.text;
  return text?.trimStart().slice(0, TITLE_CHARACTERS).toWellFormed().replace(/\s+/g, " ").trim();
}
