import { checkOptionNames } from "@turnwise/transcript/options";
import type { Tool } from "@turnwise/transcript/plugin";
import { patchTool, writeTool } from "./edit.ts";
import { listTool } from "./list.ts";
import { readTool } from "./read.ts";
import { searchTool } from "./search.ts";
import type { FileToolsOptions } from "./workspace.ts";

export { walkFolder } from "./walk.ts";
export type { FileToolsOptions };

/**
 * `fs_read`, `fs_list`, `fs_search`, `fs_write` and `fs_patch`. With no rule in the policy, reads run, since they
 * cannot leave `root`, and writes ask, showing a diff.
 */
export function fileTools(options: FileToolsOptions = {}): Tool[] {
  checkOptionNames("fileTools()", options, { root: true, writeRoot: true, hidden: true, ripgrep: true });
  return [readTool, listTool, searchTool, writeTool, patchTool].map((make) => make(options));
}
