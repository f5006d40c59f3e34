import type { Section } from "@turnwise/transcript";
import { tokensIn } from "../estimate.ts";

const CUT = "\n[Cut to fit the prompt.]";
/** Less of a section than this says nothing. */
const LEAST_TOKENS = 40;

export function tokensInAll(sections: readonly Section[]): number {
  return sections.reduce((sum, { text }) => sum + tokensIn(text), 0);
}

/** Cuts the largest sections to an equal share, so that one huge document cannot push out a short instruction. */
export function fit(sections: readonly Section[], budget: number): Section[] {
  const sizes = sections.map(({ text }) => tokensIn(text)).sort((a, b) => a - b);
  let left = budget;
  for (const [index, size] of sizes.entries()) {
    const share = left / (sizes.length - index);
    if (size > share) return sections.flatMap((section) => cut(section, share));
    left -= size;
  }
  return [...sections];
}

function cut(section: Section, tokens: number): Section[] {
  const { text } = section;
  if (tokensIn(text) <= tokens) return [section];
  if (tokens < LEAST_TOKENS) return [];
  // Text that is marked as data keeps its closing tag.
  const ending = CUT + (/\n<\/[\w-]{1,40}>\s*$/.exec(text.slice(-100))?.[0] ?? "");
  let kept = text;
  const room = tokens - tokensIn(ending) - 1;
  while (tokensIn(kept) > room) kept = kept.slice(0, Math.floor((kept.length * room) / tokensIn(kept)));
  // A passage is one line, and half of one would be cited as if it were whole. Prose may have no line to stop at.
  const lineEnd = text.lastIndexOf("\n", kept.length);
  if (lineEnd > (section.sources?.length ? 0 : kept.length / 2)) kept = kept.slice(0, lineEnd);
  const sources = section.sources?.filter(({ id }) => kept.includes(id) || !text.includes(id));
  return [{ ...section, text: kept.toWellFormed() + ending, ...(sources && { sources }) }];
}
