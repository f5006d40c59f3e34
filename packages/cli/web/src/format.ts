import type { ProviderSummary } from "@turnwise/react";
import type { Usage } from "@turnwise/transcript";
import { providerOf } from "../../src/references.ts";
import { withConfigNames } from "../../src/wording.ts";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const moment = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});

export { providerOf };

/** Beside a missing program's name, how to install it is all there is to say. */
export function detailOf({ installed, detail }: Pick<ProviderSummary, "installed" | "detail">): string | undefined {
  return detail && forUser(installed === false ? detail.replace(/^.*?\. (?=Install)/s, "") : detail);
}

/** Errors are worded for a program's author. Here the options that they name are set in other places. */
export function forUser(message: string): string {
  return withConfigNames(message)
    .replace(/(?<=was not found: there is no ".*?") in .*?\.(?= [A-Z]|$)/s, " on PATH.")
    .replace("`baseURL`", "`base_url`")
    .replace(/,? or set `command` to its path/, "")
    .replace("Pass a valid `apiKey`", "Check its key in Settings, or its `api_key` in turnwise.toml");
}

export function chatPath(model: string | string[] | undefined, id: string): string {
  return `/chat/${encodeURIComponent(providerOf([model].flat()[0] ?? "-"))}/${encodeURIComponent(id)}`;
}

/** The reverse of `chatPath`. The router's own decoding leaves out characters that ids have, such as `:` and `/`. */
export function chatAt(pathname: string): { agentId: string; sessionId: string } | undefined {
  const [, agentId, sessionId] = /^\/chat\/([^/]+)\/([^/]+)\/?$/.exec(pathname) ?? [];
  if (!agentId || !sessionId) return undefined;
  try {
    return { agentId: decodeURIComponent(agentId), sessionId: decodeURIComponent(sessionId) };
  } catch {
    return undefined;
  }
}

export function baseName(path: string): string {
  return path.split(/[\\/]/).findLast(Boolean) ?? path;
}

/** `path` without the folder in front, if it lies in it. */
export function within(folder: string | undefined, path: string): string {
  return folder && path.startsWith(folder) && /[\\/]/.test(path[folder.length] ?? "")
    ? path.slice(folder.length + 1)
    : path;
}

export function formatDuration(milliseconds: number): string {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  if (seconds < 60) return `${seconds}s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes}m ${seconds % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

export function formatMoment(time: number): string {
  return moment.format(time);
}

export function formatCost(costUsd: number): string {
  return costUsd > 0 && costUsd < 0.001 ? "<$0.001" : `$${costUsd.toFixed(costUsd < 1 ? 3 : 2)}`;
}

/** Leaves out what is unknown. */
export function formatUsage({ inputTokens, outputTokens, costUsd }: Usage): string {
  return joined([
    inputTokens !== undefined && `${compact.format(inputTokens)} in`,
    outputTokens !== undefined && `${compact.format(outputTokens)} out`,
    costUsd !== undefined && formatCost(costUsd),
  ]);
}

export function joined(pieces: (string | false | undefined)[]): string {
  return pieces.filter(Boolean).join(" · ");
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function asText(value: unknown): string | undefined {
  return typeof value === "string" ? value : JSON.stringify(value, null, 2);
}

/** Agents pass their commands' output on as it came. */
export function withoutColours(output: string): string {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: it is what a terminal's sequences start with
  return output.replace(/\u001B\[[0-?]*[ -/]*[@-~]/g, "");
}

/** Spells out the characters that would hide or reorder part of what the user is asked to approve. */
export function revealed(text: string): string {
  return text.replace(
    /(?![\n\t]|\r\n)[\p{Cc}\p{Cf}]/gu,
    (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`,
  );
}
