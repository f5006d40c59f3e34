import { createHash } from "node:crypto";
import { join, resolve } from "node:path";
import { type Checkpoints, checkpoints } from "@turnwise/files";
import { dataFolder, defaultStorePath } from "./environment.ts";

/** Each store has snapshots of its own, since two may use the same conversation id. */
export function filesFolder(store: string): string {
  const path = resolve(store);
  const hash = createHash("sha256").update(path).digest("hex").slice(0, 12);
  return join(dataFolder(), path === resolve(defaultStorePath()) ? "files" : `files-${hash}`);
}

export function checkpointsOf(store = defaultStorePath()): Checkpoints {
  // In the home folder, or with no git, a turn goes on with a notice.
  return { ...checkpoints({ dir: filesFolder(store) }), optional: true };
}
