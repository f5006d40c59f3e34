/** A file's bytes to text. Each library loads on first use. */
import { isUtf8 } from "node:buffer";
import { htmlToMarkdown, readDocument, readText } from "@turnwise/tools/convert";
import { TurnwiseError } from "@turnwise/transcript";
import { invalid } from "../errors.ts";
import { clean } from "../words.ts";

export const MAX_FILE_BYTES = 50 * 2 ** 20;
const MAX_CHARACTERS = 10_000_000;

/** A document that is not read from a path. Its kind comes from its name or its media type. */
export interface DocumentFile {
  name: string;
  data: string | Uint8Array;
  mediaType?: string;
}

/** How a text is cut up and cited. `pages` has form feeds between them; `headings` is Markdown made from something else. */
export type Layout = "lines" | "markdown" | "headings" | "pages" | "table";

export interface Extracted {
  layout: Layout;
  text: string;
  /** Says what is missing from the text. */
  unread?: string | undefined;
}

export async function extract(file: DocumentFile, signal?: AbortSignal): Promise<Extracted> {
  const bytes = typeof file.data === "string" ? Buffer.from(`\uFEFF${file.data}`) : file.data;
  if (bytes.length > MAX_FILE_BYTES) throw tooLarge(`${MAX_FILE_BYTES} bytes`);
  const { layout, text, unread } = await convert(bytes, file.name, file.mediaType ?? "", signal);
  if (text.length > MAX_CHARACTERS) throw tooLarge(`${MAX_CHARACTERS} characters`);
  return { layout, text: clean(text.replace(/^\uFEFF/, "")), unread };
}

/** The error that goes with a document that was read only in part. */
export function gapIn({ unread }: Extracted): TurnwiseError | undefined {
  if (!unread) return undefined;
  return invalid(
    `The document was read only in part. ${unread}`,
    "If that part matters, add it as text, or run text recognition on it.",
  );
}

/** The media type of text that was extracted, by which it is read the same way again. */
export function mediaTypeOf(layout: Layout): string {
  return `text/plain; layout=${layout}`;
}

async function convert(bytes: Uint8Array, name: string, mediaType: string, signal?: AbortSignal): Promise<Extracted> {
  const is = (extension: RegExp, type: string): boolean =>
    extension.test(name) || mediaType.toLowerCase().includes(type);
  const known = /; layout=(lines|markdown|headings|pages|table)$/.exec(mediaType)?.[1];
  if (known) return { layout: known as Layout, text: await decode(bytes) };
  const named = is(/\.pdf$/i, "/pdf") ? "PDF" : is(/\.docx$/i, "wordprocessingml") ? "DOCX" : undefined;
  // The bytes come first. The name serves to say what is wrong with a damaged file.
  const document = (await readDocument(bytes, { signal })) ?? (await readDocument(bytes, { type: named, signal }));
  if (document?.pages) return { layout: "pages", text: joinPages(document.pages), unread: document.unread };
  if (document) return { layout: "headings", ...document };
  if (is(/\.x?html?$/i, "html")) return { layout: "headings", text: await fromHtml(bytes, signal) };
  const layout = is(/\.[ct]sv$/i, "/csv") ? "table" : is(/\.(mdx?|markdown)$/i, "/markdown") ? "markdown" : "lines";
  return { layout, text: await decode(bytes) };
}

async function decode(bytes: Uint8Array): Promise<string> {
  const read = await readText(bytes);
  if (!read) {
    const remedy = "Save it as UTF-8 text, Markdown, HTML, CSV, PDF or DOCX.";
    throw new TurnwiseError({ code: "unsupported", problem: "The file is not text.", remedy });
  }
  if (read.unread) throw notUtf8();
  return read.text;
}

async function fromHtml(bytes: Uint8Array, signal?: AbortSignal): Promise<string> {
  const { title, text } = await htmlToMarkdown(bytes, { signal });
  if (text.includes("\uFFFD") && !isUtf8(bytes)) throw notUtf8();
  return title && !text.startsWith("# ") ? `# ${title}\n\n${text}` : text;
}

function joinPages(pages: string[]): string {
  const text = pages.join("\f");
  if (text.trim() === "") throw invalid("The PDF has no text: it may be a scan.", "Run text recognition on it first.");
  return text;
}

function notUtf8(): TurnwiseError {
  return invalid("The text is not in UTF-8, and does not say what it is in.", "Save it as UTF-8.");
}

export function tooLarge(limit: string): TurnwiseError {
  return invalid(`The document is over the limit of ${limit}.`, "Split it.");
}
