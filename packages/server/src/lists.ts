/** Lists across conversations, with only what the caller may view. */
import type { AuditEntry, AuditQuery, Task } from "@turnwise/transcript/reports";
import type { ConversationInfo, ListQuery, Page } from "@turnwise/transcript/store";
import type { Access } from "./access.ts";

interface Range {
  limit?: number;
  cursor?: string;
}

interface Source<Item> {
  read(range: Range): Promise<Page<Item>>;
  isVisible(item: Item): Promise<boolean>;
}

const batchSize = 200;

export function listConversations(access: Access, query: ListQuery): Promise<Page<ConversationInfo>> {
  const { owner = access.permissions.listedOwner() } = query;
  return visiblePage(access, query, {
    read: (range) => access.app.conversations.list({ ...query, ...range, owner }),
    isVisible: (info) => access.permissions.may("view", info),
  });
}

export async function listTasks(access: Access, query: Range & { conversationId?: string }): Promise<Page<Task>> {
  const owner = await ownerToSearch(access, query.conversationId);
  const mayView = viewer(access);
  return visiblePage(access, query, {
    read: (range) => access.app.tasks.list({ ...query, ...range, owner }),
    isVisible: ({ conversationId }) => mayView(conversationId),
  });
}

export async function listAudit(access: Access, query: AuditQuery): Promise<Page<AuditEntry>> {
  const owner = await ownerToSearch(access, query.conversationId);
  const mayView = viewer(access);
  return visiblePage(access, query, {
    read: (range) => access.app.audit.list({ ...query, ...range, owner }),
    // A deletion is in no turn. Nothing is left to ask `may` about, and the id may be someone else's by now.
    isVisible: async (entry) =>
      entry.turnId === undefined ? (access.owner ?? entry.owner) === entry.owner : mayView(entry.conversationId),
  });
}

/** Someone else's log is not even read unless the caller may view it, so the time taken does not tell its length. */
async function ownerToSearch(access: Access, conversationId: string | undefined): Promise<string | undefined> {
  const isHidden = conversationId !== undefined && !(await access.visible(conversationId));
  return isHidden ? access.owner : access.permissions.listedOwner(conversationId);
}

/** Asks once for each conversation. */
function viewer(access: Access): (conversationId: string) => Promise<boolean> {
  const answers = new Map<string, Promise<boolean>>();
  return (id) => {
    const answer = answers.get(id) ?? access.visible(id).then(Boolean);
    answers.set(id, answer);
    return answer;
  };
}

async function visiblePage<Item>(access: Access, range: Range, source: Source<Item>): Promise<Page<Item>> {
  if (!access.permissions.hasRules) return source.read(range);
  const { items, cursor } = await fill(range, source);
  // A cursor that led to nothing would show that there is more, which the caller may not view.
  const hasMore = cursor !== undefined && (await fill({ limit: 1, cursor }, source)).items.length > 0;
  return hasMore ? { items, cursor } : { items };
}

/** A cursor holds the time of the last item read, so the reading must end at one that is shown. */
async function fill<Item>(
  { limit = 50, cursor: first }: Range,
  { read, isVisible }: Source<Item>,
): Promise<Page<Item>> {
  const items: Item[] = [];
  let [cursor, size] = [first, Math.max(limit, batchSize)];
  while (true) {
    const batch = await read({ limit: size, cursor });
    const shown = await Promise.all(batch.items.map(isVisible));
    const lastToFit = shown.flatMap((isShown, index) => (isShown ? index : []))[limit - items.length - 1];
    if (lastToFit !== undefined && lastToFit < shown.length - 1) {
      size = lastToFit + 1;
      continue;
    }
    items.push(...batch.items.filter((_, index) => shown[index]));
    [cursor, size] = [batch.cursor, batchSize];
    if (cursor === undefined || items.length === limit) return { items, cursor };
  }
}
