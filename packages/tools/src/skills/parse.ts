import { parseFrontMatter, splitFrontMatter } from "./front-matter.ts";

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
  const { head, body } = splitFrontMatter(text.replaceAll("\0", ""));
  if (!head && !/^\s*---[ \t]*([\r\n]|$)/.test(body))
    throw new Error("it does not start with front matter between two --- lines");
  if (!head) throw new Error("its front matter has no closing --- line");

  const fields = await parseFrontMatter(head);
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
    body: body.trim(),
    isManual: /^(true|yes|on|1)$/i.test(fields["disable-model-invocation"] ?? ""),
  };
}
