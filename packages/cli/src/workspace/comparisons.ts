/** A comparison is a conversation that holds no turn of its own. Its attempts are isolated forks of it. */
import type { Orchestrator } from "@turnwise/core";
import type { JsonObject } from "@turnwise/transcript";
import type { ConversationInfo } from "@turnwise/transcript/store";
import type { Comparison } from "./api.ts";
import { choicesIn, choose } from "./choices.ts";

/** With `fromId`, it is first made as a fork of that conversation. A second call changes nothing. */
export async function markComparison(
  app: Orchestrator,
  { id, fromId, check }: Pick<Comparison, "id" | "fromId" | "check">,
): Promise<void> {
  if (fromId !== undefined && !(await app.conversations.get(id))) {
    // The gateway's notes stay behind, since they would make it a version of that chat.
    const { skills = {}, workspace = {} } = (await app.conversations.get(fromId))?.metadata ?? {};
    await app.conversation({ id: fromId }).fork({ id, metadata: { skills, workspace } as JsonObject });
  }
  const { turns } = await app.conversation({ id }).state();
  await choose(app, id, { comparison: { id, fromId, check, earlierTurns: turns.length } });
}

/** The comparison that this conversation starts, or is an attempt of. */
export async function comparisonOf(app: Orchestrator, info: ConversationInfo): Promise<Comparison | undefined> {
  const { comparison } = choicesIn(info.metadata);
  if (comparison?.id !== info.id) return comparison && { ...comparison, attempts: [] };
  const attempts: ConversationInfo[] = [];
  let cursor: string | undefined;
  do {
    const page = await app.conversations.list({ cwd: info.cwd, cursor, limit: 200 });
    attempts.push(
      ...page.items.filter(
        ({ metadata, workdir }) => workdir !== info.workdir && choicesIn(metadata).comparison?.id === info.id,
      ),
    );
    // The list has the latest activity first, and no attempt is older than its source.
    cursor = (page.items.at(-1)?.updatedAt ?? 0) >= info.createdAt ? page.cursor : undefined;
  } while (cursor);
  // An edited message makes a version of an attempt, which shares its folder.
  const firsts = [...Map.groupBy(attempts, ({ workdir }) => workdir).values()].map((versions) =>
    versions.reduce((a, b) => (b.createdAt < a.createdAt ? b : a)),
  );
  return { ...comparison, attempts: firsts.map(({ id }) => id).sort() };
}
