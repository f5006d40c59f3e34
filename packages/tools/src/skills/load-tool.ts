import type { Tool } from "@turnwise/transcript/plugin";
import { z } from "zod";
import { defineTool } from "../define-tool.ts";
import { rangeFields, readPlace } from "../fs/read.ts";
import { refusal } from "../fs/refusal.ts";
import { Tree } from "../fs/walk.ts";
import { Workspace } from "../fs/workspace.ts";
import type { FoundSkill } from "./catalog.ts";

const MAX_FILES_LISTED = 50;

const input = z.object({
  name: z.string(),
  file: z.string().optional().describe("A file in the skill's folder, to read in place of its instructions"),
  ...rangeFields,
});

/** A skill's folder may lie outside the project, where `fs_read` cannot go, so this reads its files as well. */
export function loadTool(skills: readonly FoundSkill[]): Tool {
  return defineTool({
    name: "skill_load",
    description: "Load the instructions of one of the listed skills, or read a file that comes with it.",
    input,
    kind: "read",
    idempotent: true,
    describe: ({ name, file }) => ({ actions: [{ effect: "tool" }], title: file ? `${name}/${file}` : name }),
    async execute({ name, file, ...range }, { signal, consult }) {
      const skill = skills.find((each) => each.name === name);
      if (!skill)
        throw refusal(`There is no skill "${name}".`, `Use one of: ${skills.map((each) => each.name).join(", ")}.`);
      const workspace = await Workspace.open({}, skill.folder);
      if (file) {
        const place = await workspace.locate(file);
        const isDenied = (await consult?.({ effect: "read", target: place.target })) === "deny";
        if (isDenied) throw refusal(`The policy denies reading ${file}.`, "Go on without it.");
        return readPlace(place, range, signal);
      }
      const files: string[] = [];
      for await (const entry of (await Tree.open(workspace, workspace.root, "")).walk(3, signal)) {
        if (entry.kind === "file" && entry.name.toLowerCase() !== "skill.md") files.push(entry.name);
        if (files.length === MAX_FILES_LISTED) break;
      }
      if (files.length === 0) return skill.body || skill.description;
      return `${skill.body}\n\n[The skill's folder is ${skill.folder}. Read its files with \`file\`: ${files.join(", ")}]`;
    },
  });
}
