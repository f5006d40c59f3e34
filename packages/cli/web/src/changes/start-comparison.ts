import type { Client } from "@turnwise/react";
import { isTurnwiseError } from "@turnwise/transcript";
import type { Comparison, Standing } from "../../../src/workspace/api.ts";
import { type Choice, savedConfigOf } from "../chat/choice.ts";
import type { Message } from "../chat/message-draft.ts";
import { expansionOf, inputOf, whenTurnAccepted } from "../chat/sending.ts";
import { textOf } from "../format.ts";
import type { Rivalry } from "./compare-setup.tsx";

const POLL_MS = 300;
const TITLE_LENGTH = 60;

interface Start extends Rivalry {
  choice: Choice;
  /** The conversation whose history and files the attempts start from. */
  fromId?: string;
  /** Without `fromId`, this makes the comparison's conversation. */
  create?(choice: Choice): Promise<void>;
  /** Runs before the rejection, if a rule or a limit refused the message. */
  onRefused(): void;
}

/**
 * Resolves once an attempt has the message. They go on without this page. The comparison's id is the message's key,
 * so a second call starts no more.
 */
export async function startComparison(client: Client, message: Message, start: Start): Promise<void> {
  const { choice, rivals = [], check, fromId, create, onRefused } = start;
  const conversationId = message.key;
  const models = [...new Set([choice.model ?? [], rivals].flat())];
  if (models.length < 2) throw new Error("Choose another agent or model to compare with.");
  async function look(): Promise<Pick<Comparison, "attempts" | "earlierTurns">> {
    const { comparison } = await client.request<Standing>("/api/workspace/standing", { query: { conversationId } });
    return comparison ?? { attempts: [] };
  }

  if ((await look()).attempts.length === 0) {
    // A mode or an effort is one agent's own.
    const shared = { tools: choice.tools, trust: choice.trust };
    await create?.(shared);
    const body = { id: conversationId, fromId, check: check?.trim() || undefined };
    await client.request("/api/workspace/comparison", { body });
    await client.configure(conversationId, savedConfigOf(shared));
    const input = await inputOf(message);
    const ended = client.files.compare(conversationId, input, { models, ...expansionOf(message.text) });
    const pause = (): Promise<false> => new Promise((resolve) => setTimeout(resolve, POLL_MS, false));
    while (!(await Promise.race([ended, pause()])) && (await look()).attempts.length < models.length);
  }

  const { attempts, earlierTurns = 0 } = await look();
  const accepted = await Promise.any(
    attempts.map((id) => whenTurnAccepted(client, id, (turns) => turns[earlierTurns])),
  ).catch(async ({ errors }: AggregateError) => {
    if (errors.every((error) => isTurnwiseError(error))) {
      onRefused();
      for (const id of [...attempts, conversationId]) await client.conversations.delete(id);
    }
    throw errors[0];
  });
  // The log has the message as the rules left it.
  const title = textOf(accepted.input).trim().replace(/\s+/g, " ").slice(0, TITLE_LENGTH) || "Attachments";
  await client.conversations.rename(conversationId, `Compare: ${title}`);
}
