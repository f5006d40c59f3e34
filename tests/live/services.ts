// The services that the environment has keys for. CONTRIBUTING.md lists the variables.
import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { AnthropicBedrock } from "@anthropic-ai/bedrock-sdk";
import { AnthropicVertex } from "@anthropic-ai/vertex-sdk";
import { GoogleGenAI } from "@google/genai";
import { fromAISDK } from "@turnwise/providers/ai-sdk";
import { anthropic } from "@turnwise/providers/anthropic";
import { google } from "@turnwise/providers/google";
import { openai, openaiCompatible } from "@turnwise/providers/openai";
import type { JsonObject } from "@turnwise/transcript";
import type { ModelProvider } from "@turnwise/transcript/provider";
import { AzureOpenAI } from "openai";

interface Row {
  key: string | undefined;
  /** Without one, the service runs only with `<ID>_MODEL` set. */
  model?: string | undefined;
  make(given: { id: string; apiKey: string; model: string }): ModelProvider;
  /** Its model may take no effort and no image. */
  isPlain?: boolean;
  /** The vendor's own web search, and its own way to limit an answer to a few tokens. */
  search?: JsonObject;
  limit?: JsonObject;
}

const { env } = process;
const under = (root: string | undefined, version: string) => root && `${root.replace(/\/(v1\w*\/?)?$/, "")}/${version}`;
const withToken = (token: string) =>
  ({ getRequestHeaders: async () => new Headers({ authorization: `Bearer ${token}` }) }) as never;

const claude = { key: env.ANTHROPIC_API_KEY, model: env.ANTHROPIC_MODEL ?? "claude-sonnet-5-5" };
const gpt = { key: env.OPENAI_API_KEY, model: env.OPENAI_MODEL ?? "gpt-6.1-sol" };
const gemini = { key: env.GOOGLE_API_KEY ?? env.GEMINI_API_KEY, model: env.GOOGLE_MODEL ?? "gemini-3.8-flash" };
const ofClaude = { limit: { max_tokens: 16 } };
const ofGpt = { limit: { max_output_tokens: 16 } };
const ofGemini = { limit: { generationConfig: { maxOutputTokens: 16 } }, search: { googleSearch: {} } };
const { VERTEX_PROJECT: project, VERTEX_LOCATION: location = "global", VERTEX_BASE_URL: vertexURL } = env;

const compatible = (name: string, baseURL: string): Row => ({
  key: env[`${name}_API_KEY`],
  isPlain: true,
  make: (given) =>
    openaiCompatible({ ...given, baseURL: env[`${name}_BASE_URL`] ?? baseURL, dialect: given.id as "groq" }),
});

const rows: Record<string, Row> = {
  anthropic: {
    ...claude,
    ...ofClaude,
    make: anthropic,
    search: { type: "web_search_20250305", name: "web_search", max_uses: 1 },
  },
  openai: { ...gpt, ...ofGpt, make: openai, search: { type: "web_search" } },
  google: { ...gemini, ...ofGemini, make: google },
  openrouter: compatible("OPENROUTER", "https://openrouter.ai/api/v1"),
  deepseek: compatible("DEEPSEEK", "https://api.deepseek.com"),
  groq: compatible("GROQ", "https://api.groq.com/openai/v1"),
  mistral: compatible("MISTRAL", "https://api.mistral.ai/v1"),
  bedrock: {
    ...ofClaude,
    key: env.AWS_SECRET_ACCESS_KEY && env.AWS_ACCESS_KEY_ID,
    make({ apiKey: awsAccessKey, ...given }) {
      const keys = {
        awsAccessKey,
        awsSecretKey: env.AWS_SECRET_ACCESS_KEY ?? "",
        awsSessionToken: env.AWS_SESSION_TOKEN,
      };
      return anthropic({ ...given, client: new AnthropicBedrock({ ...keys, apiKey: "" }) });
    },
  },
  vertex_claude: {
    ...ofClaude,
    key: env.VERTEX_ACCESS_TOKEN,
    make({ apiKey, ...given }) {
      const place = { baseURL: under(vertexURL, "v1"), projectId: project, region: location };
      return anthropic({ ...given, client: new AnthropicVertex({ ...place, authClient: withToken(apiKey) }) });
    },
  },
  vertex_gemini: {
    ...ofGemini,
    key: env.VERTEX_ACCESS_TOKEN,
    make({ apiKey, ...given }) {
      const place = { vertexai: true, project, location, httpOptions: { baseUrl: vertexURL } };
      return google({
        ...given,
        client: new GoogleGenAI({ ...place, googleAuthOptions: { authClient: withToken(apiKey) } }),
      });
    },
  },
  azure: {
    ...ofGpt,
    key: env.AZURE_OPENAI_ENDPOINT && env.AZURE_OPENAI_API_KEY,
    make: ({ apiKey, ...given }) =>
      openai({ ...given, client: new AzureOpenAI({ apiKey, baseURL: under(env.AZURE_OPENAI_ENDPOINT, "openai") }) }),
  },
  ai_sdk_anthropic: {
    ...claude,
    search: { id: "anthropic.web_search_20250305", name: "web_search", args: { maxUses: 1 } },
    make: ({ id, apiKey, model }) =>
      fromAISDK(createAnthropic({ apiKey, baseURL: under(env.ANTHROPIC_BASE_URL, "v1") })(model), { id }),
  },
  ai_sdk_openai: { ...gpt, make: ({ id, apiKey, model }) => fromAISDK(createOpenAI({ apiKey })(model), { id }) },
  ai_sdk_google: {
    ...gemini,
    make: ({ id, apiKey, model }) =>
      fromAISDK(createGoogleGenerativeAI({ apiKey, baseURL: under(env.GOOGLE_GEMINI_BASE_URL, "v1beta") })(model), {
        id,
      }),
  },
};

export const services = Object.entries(rows).flatMap(([id, { key, make, ...row }]) => {
  const model = env[`${id.toUpperCase()}_MODEL`] ?? row.model;
  return key && model ? [{ ...row, id, create: (apiKey = key) => make({ id, apiKey, model }) }] : [];
});
