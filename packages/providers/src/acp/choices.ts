/** A session's models, modes and efforts, which agents offer as config options or in older fields of their own. */
import type { JsonObject } from "@turnwise/transcript";
import type { ModelInfo } from "@turnwise/transcript/provider";
import { defined, listOf, objectOf, textOf } from "../http/json.ts";

export type Category = "model" | "mode" | "thought_level";

export interface Choice {
  current: string;
  /** Names by value. */
  values: Map<string, string>;
  /** The request that changes it. */
  request(value: string): [method: string, params: JsonObject];
}

/** `offer` is the result of `session/new`, or anything else that lists config options. */
export function choicesIn(offer: JsonObject): Partial<Record<Category, Choice>> {
  const choices: Partial<Record<Category, Choice>> = {};
  const namesOf = (list: readonly unknown[], key: string): Map<string, string> =>
    new Map(list.map(objectOf).map((entry) => [textOf(entry[key]), textOf(entry.name)]));
  if (offer.models) {
    const { currentModelId, availableModels } = objectOf(offer.models);
    const values = namesOf(listOf(availableModels), "modelId");
    choices.model = {
      current: textOf(currentModelId),
      values,
      request: (modelId) => ["session/set_model", { modelId }],
    };
  }
  if (offer.modes) {
    const { currentModeId, availableModes } = objectOf(offer.modes);
    const values = namesOf(listOf(availableModes), "id");
    choices.mode = { current: textOf(currentModeId), values, request: (modeId) => ["session/set_mode", { modeId }] };
  }
  for (const { id: configId, category, currentValue, options } of listOf(offer.configOptions)
    .map(objectOf)
    .toReversed()) {
    if (category !== "model" && category !== "mode" && category !== "thought_level") continue;
    // Options may come in groups.
    const values = namesOf(
      listOf(options).flatMap((option) => objectOf(option).options ?? option),
      "value",
    );
    choices[category] = {
      current: textOf(currentValue),
      values,
      request: (value) => ["session/set_config_option", { configId, value }],
    };
  }
  return choices;
}

/** For an agent that takes a model and lists none. */
export function anyModel(): Choice {
  return { current: "", values: new Map(), request: (modelId) => ["session/set_model", { modelId }] };
}

/** The value itself if it is on offer, or else the one with that name: Qwen's values also say how it signs in. */
export function valueIn({ values }: Choice, wanted: string): string | undefined {
  return values.has(wanted) ? wanted : [...values].find(([, name]) => name === wanted)?.[0];
}

export function modelsIn(offer: JsonObject): ModelInfo[] {
  const { model, thought_level: effort } = choicesIn(offer);
  return [...(model?.values ?? [])].map(([id, name]) => {
    const isDefault = id === model?.current || undefined;
    // Only the current model's efforts are known.
    return defined({
      id,
      name: name || undefined,
      isDefault,
      efforts: isDefault && effort && [...effort.values.keys()],
    });
  });
}
