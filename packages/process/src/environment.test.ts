import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { environmentFor, secretsOf } from "./environment.ts";

afterEach(() => vi.unstubAllEnvs());

const program = { name: "Acme Code", command: "acme" };

/** Makes these the host's only variables. */
function hostHas(variables: Record<string, string>) {
  for (const name of Object.keys(process.env)) vi.stubEnv(name, undefined);
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
}

const each = (names: string) => Object.fromEntries(names.split(/\s+/).map((name) => [name, "made-up-value-1"]));

const needed = {
  ...each(`PATH HOME LANG JAVA_HOME NODE_EXTRA_CA_CERTS SystemRoot ProgramFiles(x86) DO_NOT_TRACK DISABLE_TELEMETRY
    ACME_TOKEN OPENAI_API_KEY ANTHROPIC_BASE_URL ANTHROPIC_AUTH_TOKEN AWS_PROFILE AWS_BEARER_TOKEN_BEDROCK`),
  https_proxy: "http://ada:made-up-password@proxy.test",
};
const withheld = {
  ...each(`DATABASE_URL STRIPE_SECRET_KEY STRIPE_API_KEY GITHUB_TOKEN AWS_SECRET_ACCESS_KEY AZURE_CLIENT_SECRET
    GOOGLE_APPLICATION_CREDENTIALS GOOGLE_CLIENT_SECRET OPENAI_WEBHOOK_SECRET ANTHROPIC_ADMIN_API_KEY SSH_AUTH_SOCK
    NODE_OPTIONS SIGNING_KEY_PATH CORP_LLM`),
  npm_config_registry: "https://ada:made-up-password@registry.test",
};

test.each([
  [undefined, needed],
  [true, { ...needed, ...withheld }],
  [false, {}],
])("inheritEnv: %s", async (inheritEnv, expected) => {
  hostHas({ ...needed, ...withheld });
  const env = { GIVEN: "1", LANG: undefined };
  expect(await environmentFor(program, { inheritEnv, env })).toEqual({ ...expected, ...env });
});

test.each([
  ['env_key = "CORP_LLM"', ["CORP_LLM"]],
  ['\uFEFF{ "apiKey": "{env:CORP_LLM}" }', ["CORP_LLM"]],
  [`{ "headers": { "Authorization": "Bearer $\{GITHUB_TOKEN}" } }`, ["GITHUB_TOKEN"]],
  ["providers:\r\n  apiKey: CORP_LLM\r\n", ["CORP_LLM"]],
  ['# env_key = "CORP_LLM"\n  // "model": "amazon-bedrock/a"', []],
  ['{ "env": { "DATABASE_URL": "sqlite:" }, "note": "Never print DATABASE_URL." }', []],
  ['{ "env": { "ACME_USE_BEDROCK": "1" } }', ["AWS_SECRET_ACCESS_KEY"]],
  ['{ "env": { "ACME_USE_BEDROCK": "0" } }', []],
  ['model_provider = "amazon-bedrock"', ["AWS_SECRET_ACCESS_KEY"]],
  ['{ "selectedType": "vertex-ai" }', ["GOOGLE_APPLICATION_CREDENTIALS"]],
])("the settings %j add %j", async (settings, expected) => {
  const folder = await mkdtemp(join(tmpdir(), "turnwise-"));
  onTestFinished(() => rm(folder, { recursive: true }));
  await writeFile(join(folder, "settings"), settings);
  hostHas(withheld);
  const settingsFiles = () => [join(folder, "missing"), join(folder, "settings")];
  expect(Object.keys(await environmentFor({ ...program, settingsFiles }, {}))).toEqual(expected);
});

test("its own variables and its arguments are settings too", async () => {
  hostHas({ ...withheld, ACME_USE_FOUNDRY: "true" });
  const env = await environmentFor(program, { args: ["-c", "env_key=CORP_LLM"] });
  expect(Object.keys(env).sort()).toEqual(["ACME_USE_FOUNDRY", "AZURE_CLIENT_SECRET", "CORP_LLM"]);
});

test("its secrets are the keys and passwords that it could have", () => {
  hostHas({ HOME: "/home/ada", OPENAI_API_KEY: "made-up-key-1", https_proxy: needed.https_proxy });
  const env = { ACME_TOKEN: "made-up-key-2", DUMMY_KEY: "dummy" };
  expect(secretsOf({ env }).sort()).toEqual(["made-up-key-1", "made-up-key-2", "made-up-password"]);
  expect(secretsOf({ env, inheritEnv: false })).toEqual(["made-up-key-2"]);
});
