import type { Client } from "@turnwise/react";
import type { Standing } from "../../../src/workspace/api.ts";
import type { Message } from "../chat/message-draft.ts";
import { expansionOf, inputOf } from "../chat/sending.ts";

const POLL_MS = 300;
const TITLE_LENGTH = 60;

/** Resolves once every attempt has its folder. They go on without this page, and a second call starts no more. */
export async function startComparison(
  client: Client,
  conversationId: string,
  message: Message,
  { models, check }: { models: string[]; check?: string },
): Promise<void> {
  async function attempts(): Promise<number> {
    const { comparison } = await client.request<Standing>("/api/workspace/standing", { query: { conversationId } });
    return comparison?.attempts.length ?? 0;
  }
  if ((await attempts()) > 0) return;
  const comparison = { id: conversationId, check: check?.trim() || undefined };
  await client.request("/api/workspace/choices", { body: { conversationId, comparison } });
  const title = message.text.trim().replace(/\s+/g, " ").slice(0, TITLE_LENGTH) || "Attachments";
  await client.conversations.rename(conversationId, title);
  const ended = client.files.compare(conversationId, await inputOf(message), { models, ...expansionOf(message.text) });
  const pause = (): Promise<false> => new Promise((resolve) => setTimeout(resolve, POLL_MS, false));
  while (!(await Promise.race([ended, pause()])) && (await attempts()) < models.length);
  await client.conversations.rename(conversationId, `Compare: ${title}`);
}
