/** What a search of conversations looks at, and how text is compared. Every store follows these rules. */
import type { TurnwiseEvent } from "@turnwise/transcript";

/**
 * Text without case or accents, since each database folds those in its own way. Models and phones curl apostrophes,
 * and people put a search in quotes, so those do not count either.
 */
export function folded(text: string): string {
  const plain = text
    .toWellFormed()
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "");
  const lower = plain.normalize().toLowerCase().replaceAll("ς", "σ").replaceAll("ß", "ss");
  return lower
    .replace(/[‘’]/g, "'")
    .replace(/["“”„]/g, " ")
    .replaceAll("\0", "\uFFFD");
}

/** The distinct words of a text. A conversation is found if it contains each word of the search, whole or as a part. */
export function wordsIn(text: string): string[] {
  return [...new Set(folded(text).match(/\S+/g))];
}

/** What the user or the assistant said in an event. Reasoning, tools' results and attachments are not searched. */
export function saidIn(event: TurnwiseEvent): string {
  if (event.type === "item.completed") return event.kind === "content" ? event.text : "";
  if ((event.type !== "turn.queued" && event.type !== "input.added") || event.origin) return "";
  return event.input.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
}
