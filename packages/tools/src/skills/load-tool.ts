import { realpath } from "node:fs/promises";
import { isAbsolute, resolve } from "node:path";
import type { Tool, ToolContext } from "@turnwise/transcript/plugin";
import { z } from "zod";
import { defineTool } from "../define-tool.ts";
import { rangeFields, readPlace } from "../fs/read.ts";
import { refusal } from "../fs/refusal.ts";
import { Tree } from "../fs/walk.ts";
import { nameWithin, Workspace } from "../fs/workspace.ts";
import type { FoundSkill } from "./catalog.ts";

const MAX_FILES_LISTED = 50;

const input = z.object({
  name: z.string(),
  file: z.string().optional().describe("A file in the skill's folder, to read in place of its instructions"),
  ...rangeFields,
});

/** A skill's folder may lie outside the project, where `fs_read` cannot go, so this reads its files as well. */
export function loadTool(skills: readonly FoundSkill[], places: readonly string[]): Tool {
  return defineTool({
    name: "skill_load",
    description: "Load the instructions of one of the listed skills, or read a file that comes with it.",
    input,
    kind: "read",
    idempotent: true,
    describe: ({ name, file }) => ({ actions: [{ effect: "tool" }], title: file ? `${name}/${file}` : name }),
    async execute({ name, file, ...range }, context) {
      const { signal } = context;
      const skill = skills.find((each) => each.name === name);
      if (!skill)
        throw refusal(`There is no skill "${name}".`, `Use one of: ${skills.map((each) => each.name).join(", ")}.`);
      const workspace = await Workspace.open({}, skill.folder);
      if (file) {
        const place = await workspace.locate(file);
        await admitRead(resolve(skill.folder, file), place.source, places, context);
        return readPlace(place, range, signal);
      }
      await admitRead(skill.path, await realpath(skill.path), places, context);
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

/**
 * A skill's file is a read like any other, judged by where it really is. In a folder that the host named outside the
 * project, only a deny rule stops it.
 */
async function admitRead(
  path: string,
  real: string,
  places: readonly string[],
  { cwd, consult, authorize }: ToolContext,
): Promise<void> {
  const project = await realpath(cwd).catch(() => cwd);
  // A project could make its own skills folder a link to anywhere, so only the host's absolute paths are followed.
  const named = await Promise.all(
    places.map((place) =>
      isAbsolute(place) && !holds(cwd, place) ? realpath(place).catch(() => place) : resolve(project, place),
    ),
  );
  const isNamedByHost = !holds(project, real) && named.some((place) => holds(place, real));
  const decisions = await Promise.all([path, real].map((target) => consult?.({ effect: "read", target })));
  // The approver has to see where a link leads.
  if (!decisions.includes("deny") && (isNamedByHost || (await authorize?.({ effect: "read", target: real })) !== false))
    return;
  throw refusal(`Reading ${path} was denied.`, "Go on without it.");
}

function holds(folder: string, path: string): boolean {
  return nameWithin(folder, path) !== undefined;
}
