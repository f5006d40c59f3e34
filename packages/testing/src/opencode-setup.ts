import { dummyKey, type Setup } from "./setup.ts";

/** For OpenCode, and for Kilo, which is a fork of it under another name. */
export function openCodeSetup(command: "opencode" | "kilo", url: string, extraConfig?: object): Setup {
  const model = {
    reasoning: true,
    attachment: true,
    modalities: { input: ["text", "image"], output: ["text"] },
    limit: { context: 100_000, output: 8000 },
  };
  const options = { baseURL: `${url}/v1`, apiKey: dummyKey };
  const config = {
    model: "mock/m1",
    enabled_providers: ["mock"],
    share: "disabled",
    autoupdate: false,
    provider: { mock: { npm: "@ai-sdk/openai-compatible", options, models: { m1: model, m2: model } } },
    ...extraConfig,
  };
  const features = ["MODELS_FETCH", "AUTOUPDATE", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "SHARE", "CLAUDE_CODE"];
  const switches = Object.fromEntries(features.map((feature) => [`${command.toUpperCase()}_DISABLE_${feature}`, "1"]));
  return {
    command,
    model: "mock/m1",
    env: { ...switches, npm_config_offline: "true" },
    files: { [`.config/${command}/${command}.json`]: config },
  };
}
