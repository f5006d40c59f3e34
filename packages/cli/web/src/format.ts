import type { Part, Usage } from "@turnwise/transcript";
import { providerOf } from "../../src/references.ts";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const moment = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const day = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

export { providerOf };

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

/** The shortest end of `path` that tells it from the others, such as `client-a/app`. */
export function distinctName(path: string, others: string[]): string {
  const endOf = (whole: string, count: number): string => whole.split(/[\\/]/).filter(Boolean).slice(-count).join("/");
  let count = 1;
  const isShared = (other: string): boolean => other !== path && endOf(other, count) === endOf(path, count);
  while (count < path.length && others.some(isShared)) count++;
  return endOf(path, count) || path;
}

/** Whether `text` has every word of `search`, in any order, whatever their case and accents. */
export function matches(text: string, search: string): boolean {
  const plain = (words: string): string => words.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  return plain(search)
    .split(/\s+/)
    .every((word) => plain(text).includes(word));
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

/** The time of day for today, and the date for any other. */
export function formatDay(time: number): string {
  return (new Date(time).toDateString() === new Date().toDateString() ? clock : day).format(time);
}

export function formatTokens(count: number): string {
  return compact.format(count);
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

export function textOf(parts: Part[]): string {
  return parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n\n");
}

export function asText(value: unknown): string | undefined {
  return typeof value === "string" ? value : JSON.stringify(value, null, 2);
}

/** What a call with no title is about. Those of an imported session have none. */
export function subjectOf(input: unknown): string | undefined {
  const fields = (input ?? {}) as Record<string, unknown>;
  const named = ["command", "cmd", "file_path", "path", "pattern", "query", "url"]
    .map((name) => fields[name])
    .find(Boolean);
  return Array.isArray(named) ? named.join(" ") : typeof named === "string" ? named : undefined;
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
