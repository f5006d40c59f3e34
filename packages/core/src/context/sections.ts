import type { EventBody, Section } from "@turnwise/transcript";
import type { TurnInfo } from "@turnwise/transcript/plugin";
import type { Runtime } from "../api/runtime.ts";
import type { Ledger } from "../log/ledger.ts";

export async function sectionsFor(runtime: Runtime, turn: TurnInfo): Promise<Section[]> {
  let sections: Section[] = [];
  for (const plugin of runtime.plugins) sections = (await plugin.sections?.(sections, turn)) ?? sections;
  return sections.filter(({ text }) => text.trim() !== "");
}

/** The event that records what plugins add to this turn's prompt, leaving out instructions that the log already has. */
export async function assembleSections(
  runtime: Runtime,
  ledger: Ledger,
  turn: TurnInfo,
): Promise<EventBody<"context.added"> | undefined> {
  const sections = await sectionsFor(runtime, turn);
  const standing = sections.filter(({ placement }) => placement === "instructions");
  if (JSON.stringify(standing) !== JSON.stringify(ledger.instructions))
    return { type: "context.added", sections, replacesInstructions: true };
  const passing = sections.filter(({ placement }) => placement === "turn");
  return passing.length > 0 ? { type: "context.added", sections: passing } : undefined;
}

/** What changes least comes first, so that prompt caches hit. */
export function joinInstructions(
  runtime: Runtime,
  sections: readonly Section[],
  forTurn: string | undefined,
): string | undefined {
  const standing = sections.filter(({ placement }) => placement === "instructions").map(({ text }) => text);
  return [runtime.options.instructions, ...standing, forTurn].filter(Boolean).join("\n\n") || undefined;
}
