import type { EventBody, Section } from "@turnwise/transcript";

/** The event that records what plugins add to a turn's prompt, leaving out the instructions that the log already has. */
export function sectionsAdded(sections: Section[], logged: readonly Section[]): EventBody<"context.added"> | undefined {
  const standing = sections.filter(({ placement }) => placement === "instructions");
  if (JSON.stringify(standing) !== JSON.stringify(logged))
    return { type: "context.added", sections, replacesInstructions: true };
  const passing = sections.filter(({ placement }) => placement === "turn");
  return passing.length > 0 ? { type: "context.added", sections: passing } : undefined;
}

/** What changes least comes first, so that prompt caches hit. */
export function joinInstructions(
  forAll: string | undefined,
  sections: readonly Section[],
  forTurn: string | undefined,
): string | undefined {
  const standing = sections.filter(({ placement }) => placement === "instructions").map(({ text }) => text);
  return [forAll, ...standing, forTurn].filter(Boolean).join("\n\n") || undefined;
}
