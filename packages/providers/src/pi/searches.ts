/** Takes the lines of files that may not be read out of a search's result. */
import { statSync } from "node:fs";
import { join, resolve } from "node:path";

type MayRead = (path: string) => Promise<boolean>;

/** Any word of what was left out would tell whether a guess at a secret had matched. */
const NO_MATCHES = "No matches found";

/** Pi writes `path:12: text` for a match and `path-12- text` around it, with paths from the folder that it searched. */
export async function filterPiSearch(text: string, searched: string, mayRead: MayRead): Promise<string> {
  const [, matches = "", notice = ""] = /^(.*?)(\n\n\[[^\n]*\])?$/s.exec(text) ?? [];
  const kept: string[] = [];
  for (const line of matches.split("\n")) {
    // A file's name may itself hold `:1: `, so each reading of the line is judged.
    const files = [...line.matchAll(/([:-])\d+\1(?= )/g)].map(({ index }) => join(searched, line.slice(0, index)));
    const verdicts = await Promise.all(files.filter(isFile).map(mayRead));
    if (verdicts.length > 0 && verdicts.every(Boolean)) kept.push(line);
  }
  return (kept.join("\n") || NO_MATCHES) + notice;
}

/** Oh My Pi writes a tree of headings, `# folder/` and `## file`, with each file's lines below its heading. */
export async function filterOmpSearch(
  text: string,
  { files, cwd, pattern }: { files: string[]; cwd: string; pattern: unknown },
  mayRead: MayRead,
): Promise<string> {
  const verdicts = await Promise.all(files.map((file) => mayRead(resolve(cwd, file))));
  if (verdicts.every(Boolean)) return text;
  // The later lines of a match have no numbers, and could pass for headings.
  if (/\n|\\n/.test(String(pattern))) return "A search across lines must name files or folders that may all be read.";

  const readable = new Set(files.filter((_file, index) => verdicts[index]));
  const folders: string[] = [];
  const sections: { file: string; lines: string[] }[] = [];
  for (const line of text.split("\n")) {
    const [, marks, name] = /^(#+) (.*)$/.exec(line) ?? [];
    if (marks && name) {
      folders.length = marks.length - 1;
      if (name.endsWith("/")) folders.push(name);
      else sections.push({ file: folders.join("") + name.replace(/(#[\dA-F]{4})?( \(\d+ \w+\))?$/i, ""), lines: [] });
    } else if (/^([*+ -]\d+[|:]|\.\.\.$| {2}meta: )/.test(line)) sections.at(-1)?.lines.push(line);
  }
  const shown = sections
    .filter(({ file }) => readable.has(file))
    .map(({ file, lines }) => [`# ${file}`, ...lines].join("\n"));
  const nextPage = /^Showing files \d+-\d+ of .*$/m.exec(text) ?? [];
  return [shown.join("\n\n") || NO_MATCHES, ...nextPage].join("\n\n");
}

function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
