import { TurnwiseError } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";

/** Where snapshots are kept, and how large they may be. */
export interface CheckpointsOptions {
  /** Holds the snapshots and the isolated folders. Inside a project, it is left out of that project's snapshots. */
  dir: string;
  /** A larger file is left out, and reported as `too-large`. Default: 20 MiB. */
  maxFileBytes?: number;
  /** A folder with more files and folders than this, ignored ones aside, is refused. Default: 200,000. */
  maxFiles?: number;
  /** A snapshot that could take all conversations' snapshots past this is refused. Default: 10 GiB. */
  maxTotalBytes?: number;
  /** The name or path of the git program. Default: `git`. */
  command?: string;
}

export type Settings = Required<CheckpointsOptions>;

export function settingsOf(options: CheckpointsOptions): Settings {
  const known = { dir: true, maxFileBytes: true, maxFiles: true, maxTotalBytes: true, command: true } as const;
  checkOptionNames("checkpoints()", options, known);
  const { dir, command = "git", ...given } = options ?? {};
  const { maxFileBytes = 20 * 2 ** 20, maxFiles = 200_000, maxTotalBytes = 10 * 2 ** 30 } = given;
  for (const [name, value] of Object.entries({ dir, command })) {
    if (typeof value !== "string" || value === "") refuse(name, "a path");
  }
  for (const [name, value] of Object.entries({ maxFileBytes, maxFiles, maxTotalBytes })) {
    if (!Number.isSafeInteger(value) || value < 1) refuse(name, "a whole number from 1");
  }
  if (maxFileBytes > 2 ** 30) refuse("maxFileBytes", "at most 1 GiB, since a file is read whole");
  return { dir, command, maxFileBytes, maxFiles, maxTotalBytes };
}

function refuse(name: string, wanted: string): never {
  const problem = `The option \`${name}\` of checkpoints() is not valid.`;
  throw new TurnwiseError({ code: "invalid-config", problem, remedy: `Give ${wanted}.` });
}
