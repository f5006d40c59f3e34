import { parseFrontMatter } from "./front-matter.ts";

export interface SkillFile {
  name: string;
  description: string;
  body: string;
  /** The file says that a model may not pick this skill by itself. */
  isManual: boolean;
}

const MAX_DESCRIPTION_CHARACTERS = 1024;

/** What it throws is a clause that says what is wrong. A skill that gives no name takes its folder's. */
export async function parseSkill(text: string, folderName: string): Promise<SkillFile> {
  const lines = text
    .replaceAll("\0", "")
    .trimStart()
    .split(/\r\n?|\n/);
  if (lines[0]?.trim() !== "---") throw new Error("it does not start with front matter between two --- lines");
  const end = lines.findIndex((line, index) => index > 0 && /^(---|\.\.\.)\s*$/.test(line));
  if (end < 0) throw new Error("its front matter has no closing --- line");

  const fields = await parseFrontMatter(lines.slice(1, end).map((line) => line.trimEnd()));
  const name = fields.name?.trim() || folderName;
  if (!/^[\p{L}\p{N}][\p{L}\p{M}\p{N} _.:-]{0,63}$/u.test(name)) {
    throw new Error("its name is not up to 64 letters, digits and hyphens");
  }
  if (!fields.description?.trim()) {
    throw new Error("it has no description");
  }
  return {
    name: name.normalize(),
    description: fields.description.trim().replace(/\s+/g, " ").slice(0, MAX_DESCRIPTION_CHARACTERS).toWellFormed(),
    body: lines
      .slice(end + 1)
      .join("\n")
      .trim(),
    isManual: /^(true|yes|on|1)$/i.test(fields["disable-model-invocation"] ?? ""),
  };
}
