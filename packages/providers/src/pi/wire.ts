/** The parts of Pi's messages that we use. The same shapes appear on its stream and in its session files. */
import type { MediaPart, Part, Usage } from "@turnwise/transcript";
import { z } from "zod";

/** A field that a later version may drop or change without costing us the message. */
export function optional<Schema extends z.ZodType>(schema: Schema): z.ZodCatch<z.ZodOptional<Schema>> {
  return schema.optional().catch(undefined);
}

export const text = optional(z.string());
export const count = optional(z.number());

export const block = z.object({
  type: z.string(),
  text,
  thinking: text,
  data: text,
  mimeType: text,
  id: text,
  name: text,
  arguments: z.unknown().optional(),
});
export type Block = z.infer<typeof block>;

export const content = z
  .union([z.string().transform((words): Block[] => [{ type: "text", text: words }]), z.array(block)])
  .catch([]);

export const usage = z.object({
  input: count,
  output: count,
  cacheRead: count,
  cacheWrite: count,
  reasoning: count,
  reasoningTokens: count,
  cost: optional(z.object({ total: count })),
});

export const message = z.object({
  role: z.string(),
  content,
  model: text,
  provider: text,
  usage: optional(usage),
  stopReason: text,
  /** The vendor's own reason: the first from Pi, and the second from Oh My Pi. */
  rawStopReason: text,
  stopDetails: optional(z.object({ type: text })),
  errorMessage: text,
  errorStatus: count,
  toolCallId: text,
  isError: optional(z.boolean()),
  /** These three belong to a command that the user ran in the terminal. */
  command: text,
  output: text,
  excludeFromContext: optional(z.boolean()),
});
export type WireMessage = z.infer<typeof message>;

export const model = z.object({
  id: z.string(),
  provider: z.string(),
  name: text,
  contextWindow: count,
  reasoning: optional(z.boolean()),
});

export const state = z.object({
  sessionId: z.string(),
  sessionFile: text,
  model: optional(model),
  thinkingLevel: text,
  isStreaming: optional(z.boolean()),
});
export type State = z.infer<typeof state>;

export function textOf(blocks: readonly Block[]): string {
  return blocks.flatMap((each) => (each.type === "text" && each.text ? [each.text] : [])).join("\n");
}

export function imagesOf(blocks: readonly Block[]): MediaPart[] {
  return blocks.flatMap(({ type, data, mimeType }) =>
    type === "image" && data && mimeType ? [{ type, mediaType: mimeType, data }] : [],
  );
}

/** Pi takes no files but images, so a file leaves its name behind. */
export function blocksOf(parts: readonly Part[]): Block[] {
  return parts.flatMap((part): Block[] => {
    if (part.type === "text") return part.text.trim() ? [{ type: "text", text: part.text.toWellFormed() }] : [];
    if (part.type === "image") return [{ type: "image", data: part.data, mimeType: part.mediaType }];
    return [{ type: "text", text: `[A file was left out: ${part.name ?? part.mediaType}]` }];
  });
}

/** Pi counts cached tokens beside `input`, and writes 0 both for what was not reported and for an unknown price. */
export function usageOf(figures: z.infer<typeof usage> | undefined): Usage | undefined {
  const { input = 0, output = 0, cacheRead = 0, cacheWrite = 0, reasoning, reasoningTokens, cost } = figures ?? {};
  if (input + output + cacheRead + cacheWrite === 0) return undefined;
  const parts = {
    cacheReadTokens: cacheRead,
    cacheWriteTokens: cacheWrite,
    reasoningTokens: reasoning ?? reasoningTokens,
    costUsd: cost?.total,
  };
  const known = Object.entries(parts).filter(([, value]) => value);
  return { inputTokens: input + cacheRead + cacheWrite, outputTokens: output, ...Object.fromEntries(known) };
}
