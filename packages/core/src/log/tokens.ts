import type { Part } from "@turnwise/transcript";
import type { Message } from "@turnwise/transcript/provider";

/** On the low side for prose and about right for code and JSON, so that estimates err towards too many tokens. */
export const BYTES_PER_TOKEN = 3.5;
const TOKENS_PER_MEDIA = 1500;
const TOKENS_PER_MESSAGE = 5;

export function tokensIn(text: string): number {
  return Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);
}

/** An estimate: vendors' tokenizers differ, and none is worth loading for this. */
export function tokensOf(message: Message): number {
  if (message.role === "user") return TOKENS_PER_MESSAGE + tokensInParts(message.parts);
  const more =
    message.role === "tool" ? tokensInParts(message.attachments ?? []) : tokensIn(JSON.stringify(message.calls));
  return TOKENS_PER_MESSAGE + tokensIn(message.text) + more;
}

function tokensInParts(parts: readonly Part[]): number {
  return parts.reduce((sum, part) => sum + (part.type === "text" ? tokensIn(part.text) : TOKENS_PER_MEDIA), 0);
}
