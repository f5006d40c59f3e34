import type { ProviderSummary, SessionConfig } from "@turnwise/react";
import type { KeyStatus } from "../../../src/workspace/api.ts";
import { providerOf } from "../format.ts";

export type Trust = NonNullable<SessionConfig["trust"]>;

/** With tools off, a skill that is ticked can still be loaded. A prefix is no error where no tool has it. */
const ONLY_SKILLS = "skill_load*";

/** What the composer's pickers say. */
export interface Choice {
  model?: string;
  mode?: string;
  effort?: string;
  tools: boolean;
  trust?: Trust;
}

export function choiceIn({ model, settings, tools }: SessionConfig): Choice {
  return {
    model: [model].flat()[0],
    mode: settings?.mode,
    effort: settings?.effort,
    tools: tools?.some((name) => name !== ONLY_SKILLS) ?? true,
  };
}

export function configOf({ model, mode, effort, tools }: Choice): SessionConfig {
  return { model, settings: { mode, effort }, tools: tools ? undefined : [ONLY_SKILLS] };
}

/** Trust is saved with the conversation, and no message can raise it. */
export function savedConfigOf(choice: Choice): SessionConfig {
  return { ...configOf(choice), trust: choice.trust ?? "ask" };
}

/** An agent knows its default model. A model API may have none, so one is named for it. */
export function defaultReference({ id, kind, models }: ProviderSummary): string {
  const model = models.find(({ isDefault }) => isDefault) ?? models[0];
  return kind === "agent" || !model ? id : `${id}/${model.id}`;
}

/** The first of `wanted` that can be used or has yet to answer, or else the first provider that can without a project's key. */
export function firstUsable(
  providers: ProviderSummary[],
  wanted: (string | undefined)[],
  keys: KeyStatus[],
): string | undefined {
  const usable = providers.filter(({ available }) => available);
  const found = wanted.find((reference) =>
    providers.some(({ id, available, pending }) => id === providerOf(reference ?? "") && (available || pending)),
  );
  const own = usable.find(({ id }) => keys.find((key) => key.id === id)?.source !== "project");
  return found ?? (own && defaultReference(own));
}
