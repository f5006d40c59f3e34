import type { JsonObject } from "@turnwise/transcript";
import type { ModelProvider } from "@turnwise/transcript/provider";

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
  },
  openrouter: {
    host: /(^|\.)openrouter\.ai$/,
    capabilities: { files: true },
    effort: (effort) => ({ reasoning: { effort } }),
  },
  deepseek: {
    host: /^api\.deepseek\.com$/,
    capabilities: { images: false, output: false },
    echo: "always",
    effort: (effort) =>
      effort === "none"
        ? { thinking: { type: "disabled" } }
        : { thinking: { type: "enabled" }, reasoning_effort: effort },
  },
  groq: { host: /^api\.groq\.com$/, echo: "never", limitField: "max_completion_tokens" },
  mistral: { host: /\.mistral\.ai$/, echo: "never", noStreamOptions: true, answersTools: true },
};

export function dialectAt({ hostname }: URL): Dialect {
  return Object.values(dialects).find(({ host }) => host?.test(hostname)) ?? dialects.generic;
}
