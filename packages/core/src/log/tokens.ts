import type { Part } from "@turnwise/transcript";
import type { Message } from "@turnwise/transcript/provider";
import { tokensIn } from "../estimate.ts";

export const TOKENS_PER_MEDIA = 1500;
const TOKENS_PER_MESSAGE = 5;

/** The tokens of the files that have been read. The log does not hold a blob's size. */
export const fileTokens = new WeakMap<Part, number>();

export function tokensOf(message: Message): number {
  if (message.role === "user") return TOKENS_PER_MESSAGE + tokensInParts(message.parts);
  const more =
    message.role === "tool" ? tokensInParts(message.attachments ?? []) : tokensIn(JSON.stringify(message.calls));
  return TOKENS_PER_MESSAGE + tokensIn(message.text) + more;
}

export function tokensOfAll(messages: readonly Message[]): number {
  return messages.reduce((sum, message) => sum + tokensOf(message), 0);
}

export function tokensInParts(parts: readonly Part[]): number {
  return parts.reduce(
    (sum, part) => sum + (part.type === "text" ? tokensIn(part.text) : (fileTokens.get(part) ?? TOKENS_PER_MEDIA)),
    0,
  );
}
