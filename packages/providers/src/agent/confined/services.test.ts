import { expect, test } from "vitest";
import { maskEnvironment, maskText, placeholderFor } from "./placeholders.ts";
import { servicesOf, type Vendor } from "./services.ts";

const [A, B] = ["sk-ant-api03-first0123456789", "sk-second0123456789"];

const cases: [string, Record<string, string>, string[], Vendor | undefined, Record<string, string[]>][] = [
  [
    "each vendor gets its own key",
    { ANTHROPIC_API_KEY: A, OPENAI_API_KEY: B },
    [],
    undefined,
    { "https://api.anthropic.com": [A], "https://api.openai.com": [B] },
  ],
  [
    "an agent of one vendor reaches no other",
    { OPENAI_API_KEY: B },
    [],
    "anthropic",
    { "https://api.anthropic.com": [] },
  ],
  [
    "a gateway's key does not go to the vendor",
    { ANTHROPIC_AUTH_TOKEN: A },
    ['\uFEFF{ "env": { "ANTHROPIC_BASE_URL": "https://gw.example/v1" } }'],
    "anthropic",
    { "https://gw.example/v1": [A] },
  ],
  [
    "a sign-in counts, and an MCP server's token does not",
    {},
    [JSON.stringify({ claudeAiOauth: { accessToken: A }, mcpOAuth: { x: { accessToken: B } } })],
    "anthropic",
    { "https://api.anthropic.com": [A] },
  ],
  [
    "TOML names a variable",
    { CORP: "", CORP_KEY: B },
    ['[model_providers.corp]\r\nbase_url = "https://corp.example"\r\nenv_key = "CORP_KEY"\r\n'],
    undefined,
    { "https://corp.example": [B] },
  ],
  [
    "two providers in one YAML file stay apart",
    {},
    [
      `providers:\n  a:\n    baseUrl: https://a.example\n    apiKey: ${A}\n  b:\n    baseUrl: https://b.example\n    apiKey: ${B}\n`,
    ],
    undefined,
    { "https://a.example": [A], "https://b.example": [B] },
  ],
  [
    "a sign-in finds its provider in another file",
    {},
    [
      '// Mine\n{ "provider": { "a": { "options": { "baseURL": "https://a.example" } } } }',
      `{ "a": { "key": "${A}" } }`,
    ],
    undefined,
    { "https://a.example": [A] },
  ],
  [
    "a .env file counts",
    {},
    [`# Mine\nexport GEMINI_API_KEY=${B}\n`],
    "google",
    { "https://generativelanguage.googleapis.com": [B] },
  ],
];

test.each(cases)("%s", async (_behaviour, env, texts, vendor, expected) => {
  const services = await servicesOf(env, texts, { vendor });
  expect(Object.fromEntries(services.map(({ url, keys = {} }) => [url, Object.values(keys)]))).toEqual(expected);
  expect(JSON.stringify([maskEnvironment(env), texts.map(maskText)])).not.toMatch(/first0|second0/);
});

test("a placeholder keeps the kind of its key, and other settings stay as they are", () => {
  expect(placeholderFor(A)).toMatch(/^sk-ant-api03-placeholder/);
  expect(placeholderFor("eyJhbGc.eyJzdWI.signature")).toMatch(/^eyJhbGc\.eyJzdWI\.placeholder\w+$/);
  const env = {
    MAX_THINKING_TOKENS: "32000",
    CLAUDE_CODE_CLIENT_KEY: "/etc/a.key",
    ANTHROPIC_CUSTOM_HEADERS: `X-Api-Key: ${B}`,
  };
  expect(maskEnvironment(env)).toEqual({ ...env, ANTHROPIC_CUSTOM_HEADERS: `X-Api-Key: ${placeholderFor(B)}` });
});
