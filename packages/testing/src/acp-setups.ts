/** The set-ups of the agents that have a factory in `@turnwise/providers/acp`. None of them says when to ask. */
import { openCodeSetup } from "./opencode-setup.ts";
import { dummyKey, type Setup } from "./setup.ts";

export function copilot(url: string): Setup {
  const env = {
    COPILOT_OFFLINE: "true",
    COPILOT_PROVIDER_BASE_URL: `${url}/v1`,
    COPILOT_PROVIDER_API_KEY: dummyKey,
    COPILOT_MODEL: "m1",
    COPILOT_AUTO_UPDATE: "false",
  };
  return { command: "copilot", model: "m1", env };
}

export function qwen(url: string): Setup {
  const settings = {
    security: { auth: { selectedType: "openai" } },
    general: { enableAutoUpdate: false },
    model: {
      generationConfig: { modalities: { image: true }, maxRetries: 0, retryInitialDelayMs: 20, retryMaxDelayMs: 50 },
    },
    // These make requests of their own, which would take replies from the script.
    memory: { enableManagedAutoMemory: false, enableManagedAutoDream: false, enableAutoSkill: false },
    ui: { enableFollowupSuggestions: false },
    privacy: { usageStatisticsEnabled: false },
    telemetry: { enabled: false },
  };
  const env = { OPENAI_BASE_URL: `${url}/v1`, OPENAI_API_KEY: dummyKey, OPENAI_MODEL: "m1" };
  return { command: "qwen", model: "m1", env, files: { ".qwen/settings.json": settings } };
}

export function cline(url: string): Setup {
  const provider = "openai-compatible";
  const settings = { provider, apiKey: dummyKey, model: "m1", baseUrl: `${url}/v1` };
  const providers = { [provider]: { settings, updatedAt: "2026-01-01T00:00:00.000Z", tokenSource: "manual" } };
  return {
    command: "cline",
    model: "m1",
    env: { CLINE_PROVIDER: provider, CLINE_MODEL: "m1", CLINE_API_KEY: dummyKey, CLINE_NO_AUTO_UPDATE: "1" },
    files: {
      ".cline/data/settings/global-settings.json": { telemetryOptOut: true, autoUpdateEnabled: false },
      ".cline/data/settings/providers.json": { version: 1, lastUsedProvider: provider, providers },
    },
  };
}

export function kilo(url: string): Setup {
  const setup = openCodeSetup("kilo", url);
  return { ...setup, env: { ...setup.env, KILO_TELEMETRY_LEVEL: "off" } };
}

export function droid(url: string): Setup {
  const model = "custom:m1-0";
  const custom = { model: "m1", id: model, index: 0, displayName: "m1", provider: "generic-chat-completion-api" };
  const settings = {
    cloudSessionSync: false,
    sessionDefaultSettings: { model },
    customModels: [{ ...custom, baseUrl: `${url}/v1`, apiKey: dummyKey, noImageSupport: false }],
  };
  return {
    command: "droid",
    model,
    env: { FACTORY_API_KEY: "dummy", FACTORY_DROID_AUTO_UPDATE_ENABLED: "false", OTEL_SDK_DISABLED: "true" },
    files: { ".factory/settings.json": settings },
  };
}
