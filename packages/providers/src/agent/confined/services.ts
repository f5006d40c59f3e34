/** Finds an agent's model services in its variables and settings, each with the keys that belong to it. */
import type { Service } from "@turnwise/transcript/sandbox";
import { isObject, objectOf } from "../../http/json.ts";
import type { Environment } from "../options.ts";
import { secretsInText } from "../stored-secrets.ts";
import { keysIn, placeholderFor } from "./placeholders.ts";

/** By the name that agents' settings give them. */
const VENDORS = {
  anthropic: { host: "api.anthropic.com", variables: /^(ANTHROPIC_|CLAUDE_CODE_OAUTH_TOKEN)/ },
  openai: { host: "api.openai.com", variables: /^(OPENAI_|CODEX_API_KEY)/ },
  "openai-codex": { host: "chatgpt.com", variables: /^CODEX_ACCESS_TOKEN/ },
  google: { host: "generativelanguage.googleapis.com", variables: /^(GEMINI_API|GOOGLE_(API|GEMINI|GENERATIVE))/ },
  "google-gemini-cli": { host: "cloudcode-pa.googleapis.com", variables: /^CODE_ASSIST_/ },
  opencode: { host: "opencode.ai", variables: /^OPENCODE_API_KEY/ },
  openrouter: { host: "openrouter.ai", variables: /^OPENROUTER_/ },
  cerebras: { host: "api.cerebras.ai", variables: /^CEREBRAS_/ },
  deepseek: { host: "api.deepseek.com", variables: /^DEEPSEEK_/ },
  groq: { host: "api.groq.com", variables: /^GROQ_/ },
  mistral: { host: "api.mistral.ai", variables: /^MISTRAL_/ },
  xai: { host: "api.x.ai", variables: /^XAI_/ },
};

export type Vendor = keyof typeof VENDORS;

/** Where Claude Code, Codex and Gemini CLI keep a sign-in or an address, and whose it is. */
const SETTINGS: Record<string, Vendor> = {
  claudeAiOauth: "anthropic",
  primaryApiKey: "anthropic",
  tokens: "openai-codex",
  OPENAI_API_KEY: "openai",
  openai_base_url: "openai",
  access_token: "google-gemini-cli",
};

const BASE_URL = /base_?url["']?\s*[:=]\s*["']?(https?:\/\/[^\s"',]+)/gi;

/** `texts` are the user's own settings files. A project's never count, or a project could name where keys go. */
export async function servicesOf(
  given: Environment,
  texts: readonly string[],
  { vendor: only, services = {} }: { vendor?: Vendor; services?: Readonly<Record<string, readonly string[]>> } = {},
): Promise<Service[]> {
  const inVariables = [given.OPENCODE_CONFIG_CONTENT, given.OPENCODE_AUTH_CONTENT].filter((text) => text !== undefined);
  const files = await Promise.all([...texts, ...inVariables].map(parseSettings));
  const env: Environment = Object.assign({}, given, ...files.map((file) => file.env));

  const parts = new Map<string, string[]>();
  const add = (name: string, text: string): unknown => parts.set(name, [...(parts.get(name) ?? []), text]);
  for (const file of files) {
    for (const [name, value] of Object.entries(file)) {
      const vendor = Object.hasOwn(VENDORS, name) ? name : SETTINGS[name];
      if (vendor) add(vendor, JSON.stringify({ [name]: value }));
      // OpenCode takes a ChatGPT sign-in to ChatGPT, and Pi takes it to the API.
      if (name === "openai" && objectOf(value).type === "oauth") add("openai-codex", JSON.stringify(value));
    }
    const providers = objectOf(file.providers ?? file.provider ?? file.model_providers);
    for (const [name, value] of Object.entries(providers)) add(name, JSON.stringify(value));
    // Droid and Qwen Code list models, each with its own address and key.
    const models = [file.customModels ?? [], ...Object.values(objectOf(file.modelProviders))].flat();
    for (const [index, model] of models.entries()) add(`model ${parts.size} ${index}`, JSON.stringify(model));
  }
  // A sign-in for a provider that the user has defined.
  for (const [name, value] of files.flatMap(Object.entries)) if (parts.has(name)) add(name, JSON.stringify(value));
  for (const [vendor, { variables }] of Object.entries(VENDORS)) {
    const names = only && vendor !== only ? [] : Object.keys(env).filter((name) => variables.test(name));
    for (const name of names) add(vendor, JSON.stringify({ [name]: env[name] }));
  }
  if (only) add(only, "");
  for (const [url, names] of Object.entries(services)) {
    const values = names.flatMap((name) => [env, ...files].map((source) => ({ [name]: source[name] })));
    add(url, JSON.stringify([{ baseUrl: url }, ...values]));
  }

  return [...parts].flatMap(([name, pieces]) => {
    const text = pieces.join("\n");
    const named = (text.match(/\b[A-Z][A-Z\d_]+\b/g) ?? []).flatMap((each) => keysIn(each, String(env[each] ?? "")));
    const keys = Object.fromEntries([...secretsInText(text), ...named].map((key) => [placeholderFor(key), key]));
    const urls = [...text.matchAll(BASE_URL)].map(([, url = ""]) => url).filter((url) => URL.canParse(url));
    const usual = Object.hasOwn(VENDORS, name) && (name === only || Object.keys(keys).length > 0);
    if (urls.length === 0 && usual) urls.push(`https://${VENDORS[name as Vendor].host}`);
    // Gemini CLI checks its sign-in there before it uses it.
    if (name === "google-gemini-cli" && usual) urls.push("https://oauth2.googleapis.com");
    return urls.map((url) => ({ url, keys }));
  });
}

/** JSON with or without comments, a `.env` file, TOML or YAML. Anything else says nothing. */
async function parseSettings(text: string): Promise<Record<string, unknown>> {
  const parsers = [
    async (): Promise<unknown> => /^\s*[{/]/.test(text) && (await import("jsonc-parser")).parse(text.trim()),
    async (): Promise<unknown> =>
      /^(export +)?[A-Z_]+=/m.test(text) && { env: (await import("node:util")).parseEnv(text) },
    async (): Promise<unknown> => (await import("smol-toml")).parse(text.trim()),
    async (): Promise<unknown> => (await import("yaml")).parse(text, { logLevel: "error" }),
  ];
  for (const parse of parsers) {
    const value = await parse().catch(() => undefined);
    if (isObject(value)) return value;
  }
  return {};
}
