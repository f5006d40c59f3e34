/** What OpenAI's models take, told from their names so that it also holds for those that the catalog lacks. */
import type { Settings } from "@turnwise/transcript";
import type { ModelRequest } from "@turnwise/transcript/provider";
import { fitEffort } from "../effort.ts";
import type { Emit } from "../http/answer.ts";
import { ignored } from "../http/notices.ts";

const alwaysReasons = /^(ft:)?(o\d|gpt-([5-9]|\d\d)|codex)/;

/** An Azure deployment may have any name, and so may reason. */
export function mayReason(model: string): boolean {
  return !/^(ft:)?(gpt-[34]|chatgpt)|-chat\b/.test(model);
}

/** From GPT-5.4, chat completions refuse tools while the model reasons. */
export function needsResponsesForTools(model: string): boolean {
  const [, major = 0, minor = 0] = /^(?:ft:)?gpt-(\d)(?:\.(\d+))?(?!\w)/.exec(model) ?? [];
  return mayReason(model) && (Number(major) > 5 || (Number(major) === 5 && Number(minor) >= 4));
}

/** Without an effort for a model that does not reason, or a temperature for one that does. */
export function openaiSettings(request: ModelRequest, model: string, emit: Emit): Settings {
  const { settings } = request;
  const warn = (message: string): void => ignored(request, emit, `${model} ${message}`);
  if (!mayReason(model)) return { ...settings, effort: fitEffort(settings.effort, [], warn) };
  if (settings.temperature === undefined || settings.effort === "none" || !alwaysReasons.test(model)) return settings;
  warn("takes no `temperature` while it reasons.");
  return { ...settings, temperature: undefined };
}
