import type { ProviderSummary, SessionConfig } from "@turnwise/react";
import type { KeyStatus } from "../../../src/workspace/api.ts";
import { providerOf } from "../format.ts";

/** What the composer's pickers say. */
export interface Choice {
  model?: string;
  mode?: string;
  effort?: string;
  tools: boolean;
  /** Goes with each message. The conversation's saved config has no place for it. */
  readOnly?: boolean;
}

export function choiceIn({ model, settings, tools }: SessionConfig): Choice {
  return { model: [model].flat()[0], mode: settings?.mode, effort: settings?.effort, tools: tools?.length !== 0 };
}

export function configOf({ model, mode, effort, tools }: Choice): SessionConfig {
  return { model, settings: { mode, effort }, tools: tools ? undefined : [] };
}

/** An agent knows its default model. A model API may have none, so one is named for it. */
export function defaultReference({ id, kind, models }: ProviderSummary): string {
  const model = models.find(({ isDefault }) => isDefault) ?? models[0];
  return kind === "agent" || !model ? id : `${id}/${model.id}`;
}

/** The first of `wanted` that can be used, or else the first provider that can without a project's key. */
export function firstUsable(
  providers: ProviderSummary[],
  wanted: (string | undefined)[],
  keys: KeyStatus[],
): string | undefined {
  const usable = providers.filter(({ available }) => available);
  const found = wanted.find((reference) => reference && usable.some(({ id }) => id === providerOf(reference)));
  const own = usable.find(({ id }) => keys.find((key) => key.id === id)?.source !== "project");
  return found ?? (own && defaultReference(own));
}
