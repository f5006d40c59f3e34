/** Copies of a conversation that stay one chat with it: they share its title, and are deleted with it. */
import { createHash } from "node:crypto";
import { isTurnwiseError } from "@turnwise/transcript";
import type { Version } from "@turnwise/transcript/gateway";
import type { ConversationInfo } from "@turnwise/transcript/store";
import type { Access } from "./access.ts";
import { notFound } from "./http/errors.ts";
import { notesOf, withNotes } from "./notes.ts";

export async function listVersions(access: Access, id: string): Promise<Version[]> {
  const root = await access.rootOf((await access.open(id, "view")).info);
  const { versions = [] } = notesOf(root);
  const found = await Promise.all(versions.map(({ conversationId }) => access.visible(conversationId)));
  return versions.filter((_, index) => found[index]);
}

/** The same `key` gives the same copy. The original's unfinished turns are stopped, since the chat leaves them behind. */
export async function addVersion(
  access: Access,
  sourceId: string,
  { key, before, cwd }: { key: string; before?: string; cwd?: string },
): Promise<ConversationInfo> {
  const { chat, info } = await access.open(sourceId, "send");
  const id = createHash("sha256")
    .update(JSON.stringify([sourceId, info.revision, key]))
    .digest("hex")
    .slice(0, 32);
  const folder = cwd && (await access.folder(cwd));
  const { turns } = await chat.state();
  const place = turns.findIndex((turn) => turn.id === before);
  if (before !== undefined && place < 0) throw notFound("turn");
  await chat.cancel();

  const root = (await access.rootOf(info)).id;
  const afterTurnId = before === undefined ? undefined : (turns[place - 1]?.id ?? null);
  // It is listed before it exists, so that no crash leaves a copy that `delete` cannot find.
  await access.note(root, ({ branches = [], versions = [] }) =>
    branches.includes(id)
      ? {}
      : {
          root: undefined,
          branches: [...branches, id],
          versions: [...versions, { conversationId: id, sourceId, afterTurnId }],
        },
  );
  const metadata = withNotes(info, { config: notesOf(info).config, root });
  await chat.fork({ id, before, cwd: folder, title: info.title, metadata }).catch((error) => {
    if (!isTurnwiseError(error, "conflict")) throw error;
  });
  return (await access.open(id, "view")).info;
}
