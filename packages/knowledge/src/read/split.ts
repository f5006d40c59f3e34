/** Text to chunks that can each be cited. No text is repeated between them, but for a table's header. */

import type { IndexChunk } from "../contract.ts";
import { contextOf, keywordsOf } from "../words.ts";
import type { Extracted } from "./extract.ts";
import type { Line } from "./table.ts";
import { readTable } from "./table.ts";

/** About what the smallest common embedding models were trained on. */
const CHUNK_CHARACTERS = 1000;
const HEADING_CHARACTERS = 100;

interface Piece {
  text: string;
  location?: string;
  heading?: string;
}

export async function split(document: Extracted, title: string): Promise<IndexChunk[]> {
  return (await piecesOf(document)).map(({ text, location, heading = "" }) => ({
    ...toChunk(text, `${title} ${heading}`.trim()),
    ...(location && { location }),
  }));
}

/** Its context, such as a title, is searched and embedded with it. */
export function toChunk(text: string, context = ""): IndexChunk {
  // Spaces in place of punctuation, or some databases would take a path for one word.
  return { text, keywords: keywordsOf(text, context.replace(/\s+|[/\\._]/g, " ")) };
}

export function embeddingText(chunk: IndexChunk): string {
  return `${contextOf(chunk)}\n${chunk.text}`.trim();
}

async function piecesOf({ layout, text }: Extracted): Promise<Piece[]> {
  switch (layout) {
    case "lines":
      return pack(linesOf(text)).map((lines) => ({ text: join(lines), location: span("line", lines) }));
    case "pages":
      return text
        .split("\f")
        .flatMap((page, index) =>
          pack(linesOf(page)).map((lines) => ({ text: join(lines), location: `page ${index + 1}` })),
        );
    case "table": {
      const { head, rows } = await readTable(text);
      const repeated = rows.length > 0 && join(head).length <= CHUNK_CHARACTERS ? head : [];
      return pack(repeated === head ? rows : [...head, ...rows]).map((lines) => ({
        text: join([...repeated, ...lines]),
        location: span("row", lines),
      }));
    }
    default:
      return sectionsOf(linesOf(text)).flatMap(({ heading, lines }) =>
        pack(lines).map((lines) => ({
          text: join(lines),
          heading,
          location: [heading, layout === "markdown" && span("line", lines)].filter(Boolean).join(", "),
        })),
      );
  }
}

function linesOf(text: string): Line[] {
  return text.split("\n").map((line, index) => ({ text: line.trimEnd(), number: index + 1 }));
}

function sectionsOf(lines: Line[]): { heading: string; lines: Line[] }[] {
  let section = { heading: "", lines: [] as Line[] };
  const sections = [section];
  const path: string[] = [];
  let fence: string | undefined;
  let hasBody = false;
  for (const line of lines) {
    const marker = /^\s*(`{3,}(?!.*`)|~{3,})/.exec(line.text.slice(0, 200))?.[1];
    if (marker && (!fence || marker.startsWith(fence))) fence = fence ? undefined : marker;
    const level = fence ? undefined : /^ {0,3}(#{1,6})\s/.exec(line.text)?.[1]?.length;
    if (level) {
      path.length = level - 1;
      path.push(
        line.text
          .trim()
          .slice(level, level + HEADING_CHARACTERS)
          .toWellFormed()
          .replace(/\s#+$/, "")
          .trim(),
      );
      // A heading with nothing under it stays with the next.
      if (hasBody) {
        section = { heading: "", lines: [] };
        sections.push(section);
      }
      section.heading = path.filter(Boolean).join(" > ");
    }
    hasBody = !level && (hasBody || line.text !== "");
    section.lines.push(line);
  }
  return sections;
}

/** Fills each chunk, ending it at an empty line if there is one in its second half. */
function pack(lines: Line[]): Line[][] {
  const groups: Line[][] = [];
  const group: Line[] = [];
  let size = 0;
  let pause = 0;
  for (const line of lines.flatMap(shortLines)) {
    while (group.length > 0 && size + line.text.length > CHUNK_CHARACTERS) {
      groups.push(group.splice(0, pause || group.length));
      size = group.reduce((sum, { text }) => sum + text.length + 1, 0);
      pause = 0;
    }
    if (line.text === "" && size >= CHUNK_CHARACTERS / 2) pause = group.length;
    group.push(line);
    size += line.text.length + 1;
  }
  return [...groups, group].map(withoutEmptyEnds).filter((kept) => kept.length > 0);
}

function withoutEmptyEnds(lines: Line[]): Line[] {
  const hasText = ({ text }: Line): boolean => text.trim() !== "";
  return lines.slice(lines.findIndex(hasText), lines.findLastIndex(hasText) + 1);
}

/** Cuts a line that is longer than a chunk after a sentence, or else a word, or else a character. */
function shortLines({ text, number }: Line): Line[] {
  const lines: Line[] = [];
  let start = 0;
  while (text.length - start > CHUNK_CHARACTERS) {
    const window = text.slice(start, start + CHUNK_CHARACTERS);
    const ends = [". ", "。", " "].map((mark) => window.lastIndexOf(mark) + mark.length);
    const length = ends.find((end) => end > CHUNK_CHARACTERS / 2) ?? window.replace(/[\uD800-\uDBFF]$/, "").length;
    lines.push({ text: window.slice(0, length), number });
    start += length;
  }
  return [...lines, { text: text.slice(start), number }];
}

function join(lines: Line[]): string {
  return lines
    .map(({ text, number }, index) => (index === 0 || lines[index - 1]?.number === number ? text : `\n${text}`))
    .join("");
}

function span(unit: "line" | "row", lines: Line[]): string {
  const [first, last] = [lines[0]?.number, lines.at(-1)?.number];
  return first === last ? `${unit} ${first}` : `${unit}s ${first}-${last}`;
}
