/**
 * A gateway's front door carries an edit or a regeneration on in another conversation. Its user sees one chat, so
 * erasing any of those conversations must reach them all, also in a process that has no gateway.
 */

import type { Store } from "@turnwise/transcript/store";
import type { ConversationHead } from "../../log/lookup.ts";

/** What the gateway stores in `metadata.turnwiseGateway`. */
interface Links {
  /** In a chat's first conversation: the others. */
  branches?: unknown;
  /** In a chat's first conversation: the latest of the others. Version 0.1 stored no other link. */
  head?: unknown;
  /** In each of the others: the first. */
  root?: unknown;
}

/** The ids of all conversations of the chat that this one belongs to. The first one holds the list, so it comes last. */
export async function chatOf(store: Pick<Store, "get">, conversation: ConversationHead): Promise<string[]> {
  const { root: rootId } = linksOf(conversation);
  const root = typeof rootId === "string" ? await store.get(rootId) : conversation;
  if (!root) return [conversation.id];
  const { branches, head } = linksOf(root);
  const listed = [...new Set([branches, head].flat())].filter((id) => typeof id === "string");
  const ids: string[] = [];
  for (const id of listed) {
    const branch = await store.get(id);
    if (branch && isBranchOf(root, branch)) ids.push(id);
  }
  ids.push(root.id);
  return ids.includes(conversation.id) ? ids : [conversation.id];
}

/** A host's own fork or import copies metadata, links included, and must not take the original's chat with it. */
function isBranchOf(root: ConversationHead, branch: ConversationHead): boolean {
  if (branch.id === root.id || branch.owner !== root.owner) return false;
  const named = linksOf(branch).root;
  return named === undefined ? branch.createdAt >= root.createdAt : named === root.id;
}

function linksOf({ metadata }: ConversationHead): Links {
  return (metadata?.turnwiseGateway ?? {}) as Links;
}
