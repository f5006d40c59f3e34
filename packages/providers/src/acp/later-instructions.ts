/** The instructions that an agent loads because of a call: a skill, or the `AGENTS.md` beside a file. */
import { existsSync } from "node:fs";
import { realpath } from "node:fs/promises";
import type { Action } from "@turnwise/transcript";
import { foldersFrom, type InstructionFiles, type InstructionReads } from "../agent/instruction-files.ts";
import type { Dialect } from "./dialect.ts";

/** An agent finds a skill by the name inside its file, so all of the project's are judged. */
export async function mayLoadLater(
  reads: InstructionReads,
  { names, followsImports, skills, loadsNested }: NonNullable<Dialect["instructions"]>,
  { cwd, home }: { cwd: string; home: string },
  { isSkill, actions }: { isSkill: boolean; actions: readonly Action[] },
): Promise<boolean> {
  const above = foldersFrom(cwd);
  const places: InstructionFiles[] = [];
  if (isSkill && skills) {
    // In the home folder, they are the user's own.
    const own = await realpath(home).catch(() => home);
    places.push(...above.filter((folder) => folder !== own).map((folder) => ({ cwd: folder, names: skills })));
  }
  if (loadsNested) {
    const files = actions.flatMap(({ effect, target }) =>
      target && (effect === "read" || effect === "write") ? target : [],
    );
    const folders = [...new Set(files.flatMap(foldersFrom))].filter(
      (each) => !above.includes(each) && existsSync(each),
    );
    places.push(...folders.map((folder) => ({ cwd: folder, names, ...(followsImports && { importsFrom: home }) })));
  }
  for (const place of places) if (!(await reads.mayLoadAll({ ...place, onlyInCwd: true }))) return false;
  return true;
}
