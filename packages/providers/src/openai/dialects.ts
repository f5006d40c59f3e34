import type { JsonObject, Settings } from "@turnwise/transcript";
import { forcesCall, type ModelProvider, type ModelRequest } from "@turnwise/transcript/provider";
import type { Emit } from "../http/answer.ts";
import { ignored } from "../http/notices.ts";
import { needsResponsesForTools, openaiSettings } from "./traits.ts";

export type DialectName = "generic" | "openai" | "openrouter" | "deepseek" | "groq" | "mistral";

/** Where one service departs from the chat completions that vLLM, llama.cpp, Ollama and LM Studio all take. */
export interface Dialect {
  host?: RegExp;
  capabilities?: Partial<ModelProvider["capabilities"]>;
  /** When reasoning goes back. Left out: to the model that sent it along with calls. */
  echo?: "always" | "never";
  limitField?: "max_completion_tokens";
  /** It reports usage unasked. */
  noStreamOptions?: true;
  /** It refuses a user's message straight after a tool's. */
  answersTools?: true;
  /** It can still call tools under `response_format`. */
  formatWithTools?: true;
  /** Its models take no images, unless the catalog says that they do. */
  textOnly?: true;
  /** The models that cache a prompt only where it is marked. */
  marksCache?: RegExp;
  /** Whether this model takes tools only over the Responses API. */
  needsResponsesForTools?(model: string): boolean;
  /** The settings, without what the service would refuse. */
  settings?(request: ModelRequest, model: string, emit: Emit): Settings;
  effort?(effort: string): JsonObject;
}

export const dialects: Record<DialectName, Dialect> = {
  generic: {},
  openai: {
    host: /^api\.openai\.com$|\.openai\.azure\.com$|\.cognitiveservices\.azure\.com$/,
    capabilities: { files: true },
    echo: "never",
    limitField: "max_completion_tokens",
    formatWithTools: true,
    needsResponsesForTools,
    settings: openaiSettings,
  },
  openrouter: {
    host: /(^|\.)openrouter\.ai$/,
    capabilities: { files: true },
    marksCache: /^~?anthropic\//,
    effort: (effort) => ({ reasoning: { effort } }),
  },
  deepseek: {
    host: /^api\.deepseek\.com$/,
    capabilities: { output: false },
    textOnly: true,
    settings: deepseekSettings,
    echo: "always",
    effort: (effort) =>
      effort === "none"
        ? { thinking: { type: "disabled" } }
        : { thinking: { type: "enabled" }, reasoning_effort: effort },
  },
  groq: { host: /^api\.groq\.com$/, echo: "never", limitField: "max_completion_tokens" },
  mistral: { host: /\.mistral\.ai$/, echo: "never", noStreamOptions: true, answersTools: true },
};

/** DeepSeek thinks by default. While it does, it refuses to be made to call a tool and ignores a temperature. */
function deepseekSettings(request: ModelRequest, model: string, emit: Emit): Settings {
  const { settings, tools } = request;
  const thinks = settings.effort ? settings.effort !== "none" : model !== "deepseek-chat";
  if (thinks && tools.length > 0 && forcesCall(settings)) {
    ignored(request, emit, `${model} cannot think with a forced tool, so this step has no thinking.`);
    return { ...settings, effort: "none" };
  }
  if (!thinks || settings.temperature === undefined) return settings;
  ignored(request, emit, `${model} takes no \`temperature\` while it thinks.`);
  return { ...settings, temperature: undefined };
}

export function dialectAt({ hostname }: URL): Dialect {
  return Object.values(dialects).find(({ host }) => host?.test(hostname)) ?? dialects.generic;
}
