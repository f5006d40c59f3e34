/** Which of the host's variables an agent gets. Its commands see them too, and can show them to the model. */
import { readFile } from "node:fs/promises";
import { isSecretName, secretsIn } from "@turnwise/transcript/secrets";
import { type Environment, environmentOf, type Program, type ProgramOptions } from "./options.ts";

/** Who and where the user is, and where toolchains live. A list of secret names could never be complete. */
const SYSTEM = [
  /^(HOME|USER|USERNAME|LOGNAME|SHELL|LANG|LANGUAGE|LC_\w+|TZ|TMP|TEMP|TMPDIR|CI|XDG_\w+)$/i,
  /^(\w*PATH|\w*ROOT|\w+_HOME|\w+_DIR|\w+_PREFIX|VIRTUAL_ENV|GOCACHE|GOMODCACHE|BUN_INSTALL)$/i,
  /^(SSL_CERT_FILE|NODE_EXTRA_CA_CERTS|NODE_USE_(SYSTEM_CA|ENV_PROXY)|\w+_CA_(BUNDLE|CERTIFICATE)|GIT_SSL_CAINFO)$/i,
  /^((LOCAL)?APPDATA|COMSPEC|PATHEXT|WINDIR|(HOME|SYSTEM)DRIVE|USER(PROFILE|DOMAIN)|COMPUTERNAME|OS)$/i,
  /^(PROGRAMDATA|(COMMON)?PROGRAM(FILES.*|W6432)|ALLUSERSPROFILE|PROCESSOR_\w+|NUMBER_OF_PROCESSORS)$/i,
  // Without these, a program would send what the user has switched off.
  /^(DO_NOT_TRACK|DISABLE_\w+|\w+_TELEMETRY_(DISABLED|OPTOUT))$/i,
];

/** An agent gets it even with a password in it: there is no other way to the model. */
const PROXY = /^(HTTPS?|ALL|NO)_PROXY$/i;

/** The way to the keyring that holds a sign-in, to a launcher's registry, and to the right cloud account. */
const SETTINGS = [
  /^(DBUS_SESSION_BUS_ADDRESS|NPM_CONFIG_(REGISTRY|USERCONFIG|CACHE|CAFILE|OFFLINE))$/i,
  /^(AWS_(PROFILE|(DEFAULT_)?REGION)|GOOGLE_CLOUD_(PROJECT(_ID)?|LOCATION)|CLOUD_ML_REGION)$/i,
];

const MODEL_VENDORS = [
  ...["AI_GATEWAY", "ANTHROPIC", "AZURE_OPENAI", "BASETEN", "CEREBRAS", "COHERE", "DASHSCOPE", "DEEPINFRA", "DEEPSEEK"],
  ...["FIREWORKS", "GEMINI", "GOOGLE_GEMINI", "GOOGLE_GENAI", "GOOGLE_GENERATIVE_AI", "GROQ", "KIMI", "LITELLM"],
  ...["LLAMA_CPP", "LM_STUDIO", "LMSTUDIO", "MINIMAX", "MISTRAL", "MOONSHOT", "NEBIUS", "NVIDIA", "OLLAMA", "OPENAI"],
  ...["OPENCODE", "OPENROUTER", "PERPLEXITY", "TOGETHER", "VLLM", "XAI", "ZAI", "ZHIPU"],
];
/** Of a vendor's secrets, those that call a model. Its admin keys and webhook secrets stay with the host. */
const VENDOR_KEY = /(?<!ADMIN)_(API_KEY|O?AUTH_TOKEN|CUSTOM_HEADERS)$/i;
const OTHER_MODEL_KEYS =
  /^(GOOGLE_(CLOUD_)?API_KEY|AZURE_(API_KEY|RESOURCE_NAME)|AWS_BEARER_TOKEN_BEDROCK|HF_TOKEN|COPILOT_GITHUB_TOKEN)$/i;

/** A cloud's credentials open far more than its models, so they go only to an agent that is set to use that cloud. */
const CLOUDS = [
  { chosenBy: /amazon-bedrock|_USE_BEDROCK\W+(1|true)/i, variables: /^AWS_/i },
  {
    chosenBy: /google-vertex|vertex-ai|_USE_VERTEX(AI)?\W+(1|true)/i,
    variables: /^(GOOGLE_(APPLICATION_CREDENTIALS$|CLOUD_|VERTEX_)|GCLOUD_|CLOUDSDK_|VERTEX_)/i,
  },
  { chosenBy: /_USE_FOUNDRY\W+(1|true)/i, variables: /^AZURE_(CLIENT|TENANT|FEDERATED|AUTHORITY)_/i },
];

/** How settings refer to a variable: `$NAME`, `${NAME}`, `{env:NAME}`, or as a whole value, in quotes or not. */
const REFERENCE = /(?:\$\{?|\{env:)(\w+)|["']([A-Z_][A-Z\d_]*)["'](?!\s*[:=])|[:=] *([A-Z_][A-Z\d_]*) *$/gm;
const COMMENT_LINE = /^[ \t]*(#|\/\/).*/gm;

/** The environment that the agent's process gets, before the adapter's own additions. */
export async function environmentFor(program: Program, options: ProgramOptions): Promise<Environment> {
  const available = environmentOf(options);
  if (options.inheritEnv !== undefined) return available;

  const isOwn = (name: string): boolean => (program.variables ?? variablesNamedAfter(program)).test(name);
  const settings = [
    ...(await Promise.all((program.settingsFiles?.(available) ?? []).map(readSettings))),
    ...Object.entries(available).flatMap(([name, value]) => (isOwn(name) ? `${name}=${value}` : [])),
    ...(options.args ?? []),
  ].join("\n");
  const named = new Set([...settings.matchAll(REFERENCE)].map((match) => match[1] ?? match[2] ?? match[3]));
  const clouds = CLOUDS.filter(({ chosenBy }) => chosenBy.test(settings)).map(({ variables }) => variables);

  const isNeeded = ([name, value]: [string, string | undefined]): boolean =>
    isOwn(name) ||
    named.has(name) ||
    isForModels(name) ||
    [PROXY, ...clouds].some((pattern) => pattern.test(name)) ||
    isHarmless(name, value, [...SYSTEM, ...SETTINGS]);
  return { ...Object.fromEntries(Object.entries(process.env).filter(isNeeded)), ...options.env };
}

/** The host's paths, locale, certificates and proxies, for a command or a server that needs no key of the host's. */
export function environmentWithoutSecrets(env: Environment = process.env): Environment {
  return Object.fromEntries(Object.entries(env).filter(([name, value]) => isHarmless(name, value, [...SYSTEM, PROXY])));
}

/** For a provider's `secrets()`: the keys and passwords in `env`, and in this process's variables unless it gets none. */
export function secretsOf(options: ProgramOptions): string[] {
  return secretsIn(environmentOf(options));
}

function isHarmless(name: string, value: string | undefined, patterns: RegExp[]): boolean {
  const hasPassword = (PROXY.test(name) ? /@/ : /\/\/[^\s/@]+@/).test(value ?? "");
  return patterns.some((pattern) => pattern.test(name)) && !isSecretName(name) && !hasPassword;
}

function isForModels(name: string): boolean {
  if (OTHER_MODEL_KEYS.test(name)) return true;
  const isVendors = MODEL_VENDORS.some((vendor) => name.toUpperCase().startsWith(`${vendor}_`));
  return isVendors && (VENDOR_KEY.test(name) || !isSecretName(name));
}

function variablesNamedAfter({ name }: Program): RegExp {
  return new RegExp(`^${/[a-z\d]+/i.exec(name)?.[0] ?? "$"}_`, "i");
}

async function readSettings(file: string): Promise<string> {
  return (await readFile(file, "utf8").catch(() => "")).replace(COMMENT_LINE, "");
}
