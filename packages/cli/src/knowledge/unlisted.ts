import type { Knowledge, KnowledgeIndex } from "@turnwise/knowledge";

/** Holds each turnwise.toml's list of folders, since several files can share one index. */
const LISTS = "listed-folders";

/** Erases the documents of each folder that this turnwise.toml has stopped listing, unless another one lists it. */
export async function eraseUnlisted(
  index: KnowledgeIndex,
  documents: Knowledge["documents"],
  configPath: string,
  folders: string[],
): Promise<void> {
  const lists = new Map((await index.list({ spaces: [LISTS] })).map(({ id, data }) => [id, data.folders as string[]]));
  const before = lists.get(configPath) ?? [];
  if (JSON.stringify(before) === JSON.stringify(folders)) return;
  const listed = new Set([...lists.set(configPath, folders).values()].flat());
  for (const collection of before) if (!listed.has(collection)) await documents.remove("all", { collection });
  await index.put([{ entry: { space: LISTS, id: configPath, tags: [], data: { folders } }, chunks: [] }]);
}
