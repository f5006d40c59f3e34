/** Front matter is YAML in name, but people type prose into it, which YAML refuses or, at a `#`, silently cuts. */

type Fields = Record<string, string | undefined>;

/** A field of any name, or one of ours with no space after its colon. */
const FIELD = /^["']?([\w.-]+)["']? *:(?=\s|$)|^(name|description):/i;

/** `head` is absent unless the text starts with lines between two `---` lines. */
export function splitFrontMatter(text: string): { head?: string[]; body: string } {
  const lines = text.trimStart().split(/\r\n?|\n/);
  const end = lines.findIndex((line, index) => index > 0 && /^(---|\.\.\.)\s*$/.test(line));
  if (lines[0]?.trim() !== "---" || end < 0) return { body: text };
  return { head: lines.slice(1, end).map((line) => line.trimEnd()), body: lines.slice(end + 1).join("\n") };
}

/** The fields that hold text, by their names in lower case. Each is read alone, so a bad one spoils no other. */
export async function parseFrontMatter(lines: string[]): Promise<Fields> {
  const { parseDocument } = await import("yaml");
  /** With this schema every value is text, so that `name: 2024` and `description: No` stay as they were typed. */
  function parse(source: string): Record<string, unknown> | undefined {
    const document = parseDocument(source, { schema: "failsafe", logLevel: "silent" });
    try {
      return document.errors.length === 0 ? document.toJS() : undefined;
    } catch {
      // `*word` is taken for an alias.
      return undefined;
    }
  }

  const isOneObject = lines.join("").trimStart().startsWith("{");
  const entries: [string, unknown][] = isOneObject
    ? Object.entries(parse(lines.join("\n")) ?? {})
    : splitFields(lines).map(({ key, text }) => {
        const isProse = key === "description" && !/^\s*(["']|[|>][+\d-]*\s*(#.*)?\n)/.test(text);
        const value = isProse ? undefined : parse(`value: ${text.replace(/\n\s*/g, "\n ")}`)?.value;
        return [key, typeof value === "string" ? value : withoutQuotes(text.trim())];
      });
  return Object.fromEntries(entries.filter((entry): entry is [string, string] => typeof entry[1] === "string"));
}

/** A field runs to the next one, whether or not its further lines are indented. */
function splitFields(lines: string[]): { key: string; text: string }[] {
  const indent = /^\s*/.exec(lines.find((line) => FIELD.test(line.trimStart())) ?? "")?.[0] ?? "";
  const fields: { key: string; text: string }[] = [];
  for (const line of lines.map((whole) => (whole.startsWith(indent) ? whole.slice(indent.length) : whole))) {
    const [head, anyKey, ownKey] = FIELD.exec(line) ?? [];
    const last = fields.at(-1);
    if (head) fields.push({ key: (anyKey ?? ownKey ?? "").toLowerCase(), text: line.slice(head.length) });
    else if (last && !line.startsWith("#")) last.text += `\n${line}`;
  }
  return fields;
}

/** For quoted text that YAML refuses, such as `'It's late'` or `"C:\Users"`. */
function withoutQuotes(text: string): string {
  // In `"Ship it" or "Go"` the first quote closes early, so the quotes belong to the words.
  if (/^"[^"]*\S" /.test(text)) return text;
  return /^(["'])(.*)\1$/s.exec(text)?.[2] ?? text;
}
