import { TurnwiseError } from "@turnwise/transcript";
import type { ModelProvider } from "@turnwise/transcript/provider";
import { anthropic } from "../anthropic/index.ts";
import { google } from "../google/index.ts";
import { checkModelOptions, type VendorModelOptions, variable } from "../http/options.ts";
import { noModels } from "../http/status.ts";
import { ollama } from "../ollama/index.ts";
import { lmstudio, openai } from "../openai/index.ts";

type ModelProviderId = "anthropic" | "openai" | "google" | "ollama" | "lmstudio";

export interface KnownProvider {
  name: string;
  create(options: VendorModelOptions): ModelProvider;
  /** A hosted service is usable once one of these is set. A local server has none, and is asked. */
  keyVariables?: string[];
  enable: string;
  whenEmpty?: string;
}

/** In the order of preference. */
export const knownModels: Record<ModelProviderId, KnownProvider> = {
  anthropic: {
    name: "Anthropic",
    create: anthropic,
    keyVariables: ["ANTHROPIC_API_KEY"],
    enable: "Set ANTHROPIC_API_KEY.",
  },
  openai: { name: "OpenAI", create: openai, keyVariables: ["OPENAI_API_KEY"], enable: "Set OPENAI_API_KEY." },
  google: {
    name: "Google Gemini",
    create: google,
    keyVariables: ["GOOGLE_API_KEY", "GEMINI_API_KEY"],
    enable: "Set GOOGLE_API_KEY or GEMINI_API_KEY.",
  },
  ollama: {
    name: "Ollama",
    create: ollama,
    whenEmpty: noModels.ollama,
    enable: "Start it with `ollama serve`, or set OLLAMA_HOST to where it runs.",
  },
  lmstudio: {
    name: "LM Studio",
    whenEmpty: noModels.lmstudio,
    create: ({ env, ...options }) =>
      lmstudio({ ...options, baseURL: options.baseURL ?? variable(env, "LMSTUDIO_BASE_URL") }),
    enable: "Start its server with `lms server start`, or set LMSTUDIO_BASE_URL to where it runs.",
  },
};

/** One provider, set up from the environment and `options`. It makes no request, and throws if a key is missing. */
export function getModel(id: ModelProviderId | (string & {}), options: VendorModelOptions = {}): ModelProvider {
  checkModelOptions("getModel()", options, { env: true });
  if (!Object.hasOwn(knownModels, id)) {
    const remedy = `Use one of ${Object.keys(knownModels).join(", ")}, or \`openaiCompatible\` for another server.`;
    throw new TurnwiseError({ code: "unknown-model", problem: `There is no model provider "${id}".`, remedy });
  }
  const { name, create, keyVariables, enable } = knownModels[id as ModelProviderId];
  if (keyVariables && !options.apiKey && !variable(options.env, ...keyVariables)) {
    throw new TurnwiseError({ code: "not-signed-in", problem: `There is no key for ${name}.`, remedy: enable });
  }
  return create(options);
}
