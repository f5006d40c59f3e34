import type { JsonObject } from "@turnwise/transcript";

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
  const name = typeof fields.name === "string" && fields.name.trim() ? fields.name.trim() : folderName;
  if (!/^[\p{L}\p{N}][\p{L}\p{M}\p{N} _.:-]{0,63}$/u.test(name)) {
    throw new Error("its name is not up to 64 letters, digits and hyphens");
  }
  if (typeof fields.description !== "string" || fields.description.trim() === "") {
    throw new Error("it has no description in plain text");
  }
  return {
    name: name.normalize(),
    description: fields.description.trim().replace(/\s+/g, " ").slice(0, MAX_DESCRIPTION_CHARACTERS).toWellFormed(),
    body: lines
      .slice(end + 1)
      .join("\n")
      .trim(),
    isManual: /^(true|yes)$/i.test(String(fields["disable-model-invocation"])),
  };
}

async function parseFrontMatter(lines: string[]): Promise<JsonObject> {
  const { parseDocument } = await import("yaml");
  // With this schema every value is text, so that `name: 2024` and `description: No` stay as they were typed.
  const parse = (source: string[]): ReturnType<typeof parseDocument> =>
    parseDocument(source.join("\n"), { schema: "failsafe", logLevel: "silent" });
  const strict = parse(lines);
  const document = strict.errors.length === 0 ? strict : parse(lines.flatMap(loosen));
  const [error] = document.errors.length > 0 ? strict.errors : [];
  if (error) throw new Error(`its front matter is not valid YAML on line ${(error.linePos?.[0].line ?? 0) + 1}`);
  const value: unknown = document.toJS();
  const entries = typeof value === "object" && value !== null ? Object.entries(value) : [];
  return Object.fromEntries(entries.map(([key, field]) => [key.toLowerCase(), field]));
}

/** People write `description: Use when: …` and indent with tabs. YAML forbids both, and other agents accept them. */
function loosen(line: string): string[] {
  const [, key, value] = /^([\w-]+):\s+([^"'|>\s].*)$/.exec(line) ?? [];
  const isProse = key !== undefined && !(key === "description" && /^[[{]/.test(value ?? ""));
  return isProse ? [`${key}: >-`, ` ${value}`] : [line.replace(/^\t+/, (tabs) => "  ".repeat(tabs.length))];
}
