/** What both major versions of OpenCode write alike. No I/O, clock or randomness. */
import type { JsonObject, Part, Question, Usage } from "@turnwise/transcript";
import type { Message } from "@turnwise/transcript/provider";
import { fileOf } from "../agent/opencode/history.ts";
import { defined, listOf, numberOf, objectOf, textOf } from "../http/json.ts";

/** Host tools are named with this, six characters that tell sessions apart, and an underscore. */
export const hostToolName: RegExp = /^turnwise[0-9a-f]{6}_/;

/** OpenCode's form of id, which sorts by time: 48 bits of milliseconds and a counter, then 14 more characters. */
export function idAt(prefix: string, time: number, counter: number, salt: string): string {
  const order = BigInt(time) * 4096n + BigInt(counter);
  return `${prefix}_${BigInt.asUintN(48, prefix === "ses" ? ~order : order)
    .toString(16)
    .padStart(12, "0")}${salt}`;
}

/** OpenCode inlines a text file when it is prompted, and skips it when it is already in the history. */
export function inlined(part: Part): Part {
  if (part.type !== "file" || fileOf(part).mime !== "text/plain") return part;
  return { type: "text", text: `File ${part.name ?? ""}:\n${Buffer.from(part.data ?? "", "base64").toString()}` };
}

export function titleOf(history: readonly Message[]): string {
  const parts = history.find((message) => message.role === "user")?.parts ?? [];
  const words = parts.find((part) => part.type === "text")?.text ?? "";
  return words.slice(0, 60).toWellFormed().replace(/\s+/g, " ").trim() || "Turnwise conversation";
}

/** OpenCode's `input` leaves out the cache and its `output` the reasoning, and it writes 0 for what it does not know. */
export function usageOf({ tokens, cost }: JsonObject): Usage | undefined {
  const { input, output, reasoning, cache } = objectOf(tokens);
  const figure = (...parts: unknown[]): number | undefined =>
    parts.reduce<number>((sum, part) => sum + (numberOf(part) ?? 0), 0) || undefined;
  const { read, write } = objectOf(cache);
  const usage = defined({
    inputTokens: figure(input, read, write),
    outputTokens: figure(output, reasoning),
    cacheReadTokens: figure(read),
    cacheWriteTokens: figure(write),
    reasoningTokens: figure(reasoning),
    costUsd: figure(cost),
  });
  return Object.keys(usage).length > 0 ? usage : undefined;
}

export function questionOf(asked: unknown): Question {
  const { question, options, multiple } = objectOf(asked);
  const choices = listOf(options).map(objectOf);
  return {
    text: textOf(question),
    options: choices.map(({ label, description }) => ({ label: textOf(label), description: textOf(description) })),
    ...(multiple === true && { multiple }),
  };
}

/** A model's own name may have slashes too. */
export function splitModel(model: string): { providerID: string; id: string } {
  const slash = model.indexOf("/");
  return { providerID: model.slice(0, slash), id: model.slice(slash + 1) };
}
