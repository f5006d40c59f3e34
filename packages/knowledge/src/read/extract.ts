/** A file's bytes to text. Each library loads on first use. */
import { isUtf8 } from "node:buffer";
import { decodePage, htmlToMarkdown, pdfToPages } from "@turnwise/tools/convert";
import { isTurnwiseError, messageOf, TurnwiseError } from "@turnwise/transcript";
import { invalid } from "../errors.ts";
import { clean } from "../words.ts";

export const MAX_FILE_BYTES = 50 * 2 ** 20;
const MAX_CHARACTERS = 10_000_000;
const MAX_UNPACKED_BYTES = 20 * 2 ** 20;
/** Deflate expands about a thousandfold at most, so a slice overshoots the limit by little. */
const SLICE_BYTES = 8192;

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
}

export async function extract(file: DocumentFile): Promise<Extracted> {
  const bytes = typeof file.data === "string" ? Buffer.from(`\uFEFF${file.data}`) : file.data;
  if (bytes.length > MAX_FILE_BYTES) throw tooLarge(`${MAX_FILE_BYTES} bytes`);
  const { layout, text } = await convert(bytes, file.name, file.mediaType ?? "");
  if (text.length > MAX_CHARACTERS) throw tooLarge(`${MAX_CHARACTERS} characters`);
  return { layout, text: clean(text.replace(/^\uFEFF/, "")) };
}

/** A page that is damaged, scanned or blank reads as empty, and the reader does not say which it was. */
export function missingPages({ layout, text }: Extracted): TurnwiseError | undefined {
  const pages = layout === "pages" ? text.split("\f").flatMap((page, index) => (page.trim() ? [] : index + 1)) : [];
  if (pages.length === 0) return undefined;
  const list = pages.slice(0, 20).join(", ") + (pages.length > 20 ? ` and ${pages.length - 20} more` : "");
  return invalid(
    `The PDF was read, but for pages that have no text: ${list}.`,
    "Unless they are blank, use an undamaged copy or run text recognition on it.",
  );
}

/** The media type of text that was extracted, by which it is read the same way again. */
export function mediaTypeOf(layout: Layout): string {
  return `text/plain; layout=${layout}`;
}

async function convert(bytes: Uint8Array, name: string, mediaType: string): Promise<Extracted> {
  const is = (extension: RegExp, type: string): boolean =>
    extension.test(name) || mediaType.toLowerCase().includes(type);
  const known = /; layout=(lines|markdown|headings|pages|table)$/.exec(mediaType)?.[1];
  if (known) return { layout: known as Layout, text: await decode(bytes) };
  if (is(/\.pdf$/i, "/pdf") || String.fromCharCode(...bytes.subarray(0, 5)) === "%PDF-")
    return { layout: "pages", text: await fromPdf(bytes) };
  if (is(/\.docx$/i, "wordprocessingml")) return { layout: "headings", text: await fromDocx(bytes) };
  if (is(/\.x?html?$/i, "html")) return { layout: "headings", text: await fromHtml(bytes) };
  const layout = is(/\.[ct]sv$/i, "/csv") ? "table" : is(/\.(mdx?|markdown)$/i, "/markdown") ? "markdown" : "lines";
  return { layout, text: await decode(bytes) };
}

async function decode(bytes: Uint8Array): Promise<string> {
  const text = await decodePage(bytes, undefined, false);
  if (text.includes("\0")) {
    const remedy = "Save it as UTF-8 text, Markdown, HTML, CSV, PDF or DOCX.";
    throw new TurnwiseError({ code: "unsupported", problem: "The file has NUL bytes, so it is not text.", remedy });
  }
  if (text.includes("\uFFFD") && !isUtf8(bytes)) throw notUtf8();
  return text;
}

async function fromHtml(bytes: Uint8Array): Promise<string> {
  const { title, text } = await htmlToMarkdown(bytes);
  if (text.includes("\uFFFD") && !isUtf8(bytes)) throw notUtf8();
  return title && !text.startsWith("# ") ? `# ${title}\n\n${text}` : text;
}

async function fromPdf(bytes: Uint8Array): Promise<string> {
  const text = (await pdfToPages(bytes)).map((page) => page.replaceAll("\f", "\n")).join("\f");
  if (text.trim() === "") throw invalid("The PDF has no text: it may be a scan.", "Run text recognition on it first.");
  return text;
}

async function fromDocx(bytes: Uint8Array): Promise<string> {
  const { default: mammoth } = await import("mammoth");
  try {
    const convertImage = mammoth.images.imgElement(async () => ({ src: "" }));
    const { value } = await mammoth.convertToHtml({ buffer: Buffer.from(await repack(bytes)) }, { convertImage });
    return (await htmlToMarkdown(value)).text;
  } catch (cause) {
    if (isTurnwiseError(cause)) throw cause;
    throw invalid(`The DOCX cannot be read (${messageOf(cause)}).`, "Use a whole copy with no password.", cause);
  }
}

/** The archive without its media. An archive can lie about its sizes, so what comes out of it is counted. */
async function repack(bytes: Uint8Array): Promise<Uint8Array> {
  const { Unzip, UnzipInflate, unzipSync, zipSync } = await import("fflate");
  // This only reads the directory, which a file that was cut short has lost.
  unzipSync(bytes, { filter: () => false });
  const parts = new Map<string, Uint8Array>();
  let unpacked = 0;
  const archive = new Unzip((part) => {
    if (/\/(media|embeddings|fonts)\/|\/$/.test(part.name)) return;
    const pieces: Uint8Array[] = [];
    part.ondata = (error, piece, isLast) => {
      if (error) throw error;
      unpacked += piece.length;
      if (unpacked > MAX_UNPACKED_BYTES) throw tooLarge(`${MAX_UNPACKED_BYTES} bytes of XML`);
      pieces.push(piece);
      if (isLast && !parts.has(part.name)) parts.set(part.name, Buffer.concat(pieces));
    };
    part.start();
  });
  archive.register(UnzipInflate);
  for (let start = 0; start < bytes.length; start += SLICE_BYTES)
    archive.push(bytes.subarray(start, start + SLICE_BYTES), start + SLICE_BYTES >= bytes.length);
  return zipSync(Object.fromEntries(parts), { level: 0 });
}

function notUtf8(): TurnwiseError {
  return invalid("The text is not in UTF-8, and does not say what it is in.", "Save it as UTF-8.");
}

export function tooLarge(limit: string): TurnwiseError {
  return invalid(`The document is over the limit of ${limit}.`, "Split it.");
}
