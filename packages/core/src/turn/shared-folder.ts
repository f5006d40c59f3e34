/** Several conversations may share a folder, or a part of one, and may reach it by different paths. */

import { isAbsolute, posix, relative, sep } from "node:path";
import type { Folder } from "@turnwise/transcript/files";
import { hasTurn, type Store } from "@turnwise/transcript/store";
import { conflict } from "../errors.ts";
import { fs } from "../fs.ts";
import { allPages } from "../pages.ts";
import { folderOf } from "./info.ts";
import type { Services } from "./services.ts";

/**
 * Returns a test for files that this turn did not change: Turnwise's own data, and files that other conversations have
 * logged as changed since the time `since`.
 */
export async function changedByOthers(
  { store, policy }: Services,
  folder: Folder,
  since: number,
): Promise<(path: string) => boolean> {
  const data = await Promise.all(policy.dataPaths.map((path) => wayBetween(folder.path, path)));
  const paths = new Set<string>();
  for (const event of await allPages((cursor) => store.scan({ types: ["files.changed"], since, cursor }))) {
    if (event.type !== "files.changed" || event.copied || event.conversationId === folder.conversationId) continue;
    const other = await store.get(event.conversationId);
    if (!other) continue;
    const way = await wayBetween(folder.path, folderOf(other).path);
    for (const path of event.paths) paths.add(posix.join(way, path));
  }
  return (path) => paths.has(path) || data.some((way) => `${path}/`.startsWith(`${way}/`));
}

/**
 * Throws if a conversation has an unfinished turn in this folder or below it. A turn that waits for an answer counts
 * too, since its other actions may still be running.
 */
export async function assertNobodyWorksIn(store: Store, path: string): Promise<void> {
  const isDown = (way: string): boolean => way.split("/")[0] !== ".." && !isAbsolute(way);
  for (const status of ["running", "waiting"] as const) {
    for (const other of await allPages((cursor) => store.list({ status, hidden: true, cursor }))) {
      if (!hasTurn(other) || !isDown(await wayBetween(path, folderOf(other).path))) continue;
      throw conflict(
        "A turn of another conversation is unfinished in that folder.",
        "Wait for it or cancel it, then try again.",
      );
    }
  }
}

async function wayBetween(from: string, to: string): Promise<string> {
  const { realpath } = fs.promises;
  return relative(await realpath(from).catch(() => from), await realpath(to).catch(() => to)).replaceAll(sep, "/");
}
