import type { ModelInfo, ModelRequest } from "@turnwise/transcript/provider";
import { fitEffort } from "../effort.ts";
import type { Emit } from "./answer.ts";
import { knownModel } from "./catalog.ts";
import { defined } from "./json.ts";
import { ignored } from "./notices.ts";

interface Target {
  /** Its name in the catalog. */
  vendor: string | undefined;
  model: string;
}

/** For the other vendors, the catalog may give a cautious default in place of the limit. */
const hasExactOutputLimits = /^(anthropic|openai|google)$/;

/** What Gemini models have had in common, for one that the catalog lacks. */
const geminiEfforts = ["none", "minimal", "low", "medium", "high"];

/** The request with the effort and output limit that its model takes, by the catalog. Each change gets a notice. */
export async function fitToModel(request: ModelRequest, { vendor, model }: Target, emit: Emit): Promise<ModelRequest> {
  let { effort, maxOutputTokens } = request.settings;
  if (effort === undefined && maxOutputTokens === undefined) return request;
  const known = await knownModel(vendor, model);
  const warn = (message: string): void => ignored(request, emit, `${model} ${message}`);
  const efforts = known?.efforts ?? (vendor === "google" ? geminiEfforts : undefined);
  if (efforts) effort = fitEffort(effort, efforts, warn);
  if (known && hasExactOutputLimits.test(vendor ?? "") && (maxOutputTokens ?? 0) > known.maxOutputTokens) {
    maxOutputTokens = known.maxOutputTokens;
    warn(`writes at most ${maxOutputTokens} tokens, so \`maxOutputTokens\` is that.`);
  }
  return { ...request, settings: { ...request.settings, effort, maxOutputTokens } };
}

/** Adds the efforts and windows that a service's own list leaves out. */
export function withCatalogFacts(vendor: string | undefined, models: ModelInfo[]): Promise<ModelInfo[]> {
  return Promise.all(
    models.map(async (model) => {
      const { contextTokens, efforts } = (await knownModel(vendor, model.id)) ?? {};
      return { ...defined({ contextTokens, efforts: efforts?.length ? efforts : undefined }), ...model };
    }),
  );
}
