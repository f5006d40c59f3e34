import { stat } from "node:fs/promises";
import { join } from "node:path";
import type { Tool } from "@turnwise/transcript/plugin";
import { z } from "zod";
import { defineTool } from "../define-tool.ts";
import { ifMissing, refusal } from "./refusal.ts";
import { globTest, Tree } from "./walk.ts";
import { type FileToolsOptions, Workspace } from "./workspace.ts";

const MAX_ENTRIES = 1000;

export function listTool(options: FileToolsOptions): Tool {
  return defineTool({
    name: "fs_list",
    description:
      `List a folder, or find files by name with \`glob\`. Shows up to ${MAX_ENTRIES} entries; ` +
      "folders end in a slash. What .gitignore names is left out.",
    input: z.object({
      path: z.string().optional().describe("By default, the project's root"),
      depth: z.int().min(1).optional().describe("How many levels to show. By default 1, or all with `glob`"),
      glob: z.string().max(1000).optional().describe("Such as *.test.ts or src/**/*.css"),
    }),
    kind: "read",
    needsApproval: false,
    idempotent: true,
    async describe({ path = "." }, { cwd }) {
      const { target } = await (await Workspace.open(options, cwd)).locate(path);
      return { actions: [{ effect: "read", target }], title: path };
    },
    async execute({ path = ".", glob, depth = glob ? Number.POSITIVE_INFINITY : 1 }, { cwd, signal, consult }) {
      const workspace = await Workspace.open(options, cwd);
      const place = await workspace.locate(path);
      if (!(await stat(place.source).catch(ifMissing))?.isDirectory()) {
        throw refusal(`${path} is not a folder.`, "List the folder above it, or read a file with fs_read.");
      }
      const matches = await globTest(workspace, glob, place.name);
      const names = new Set<string>();
      for (const layer of workspace.layers) {
        for await (const { name, kind } of (await Tree.open(workspace, layer, place.name)).walk(depth, signal)) {
          if (!matches(name)) continue;
          // A name can tell as much as the file does.
          if ((await consult?.({ effect: "read", target: join(workspace.root, name) })) === "deny") continue;
          names.add(kind === "folder" ? `${name}/` : name);
          if (names.size > MAX_ENTRIES) break;
        }
      }
      const lines = [...names].sort().slice(0, MAX_ENTRIES);
      if (names.size > MAX_ENTRIES) lines.push(`[Only ${MAX_ENTRIES} entries are shown. Narrow \`path\` or \`glob\`.]`);
      return lines.join("\n") || "[No entries.]";
    },
  });
}
