/** A file's bytes to text. Each library loads on first use. */
import { isUtf8 } from "node:buffer";
import { decodePage, htmlToMarkdown, pdfToPages } from "@turnwise/tools/convert";
import { isTurnwiseError, messageOf, TurnwiseError } from "@turnwise/transcript";
import { invalid } from "../errors.ts";
import { clean } from "../words.ts";

export const MAX_FILE_BYTES = 50 * 2 ** 20;
const MAX_CHARACTERS = 10_000_000;
const MAX_UNPACKED_BYTES = 20 * 2 ** 20;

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
  const [{ default: mammoth }, { unzipSync }] = await Promise.all([import("mammoth"), import("fflate")]);
  try {
    let unpacked = 0;
    // This only reads the archive's directory.
    unzipSync(bytes, {
      filter({ name, originalSize }) {
        if (!name.includes("/media/") && !name.includes("/embeddings/")) unpacked += originalSize;
        return false;
      },
    });
    if (unpacked > MAX_UNPACKED_BYTES) throw tooLarge(`${MAX_UNPACKED_BYTES} bytes of XML`);
    const convertImage = mammoth.images.imgElement(async () => ({ src: "" }));
    const { value } = await mammoth.convertToHtml({ buffer: Buffer.from(bytes) }, { convertImage });
    return (await htmlToMarkdown(value)).text;
  } catch (cause) {
    if (isTurnwiseError(cause)) throw cause;
    throw invalid(`The DOCX cannot be read (${messageOf(cause)}).`, "Use a whole copy with no password.", cause);
  }
}

function notUtf8(): TurnwiseError {
  return invalid("The text is not in UTF-8, and does not say what it is in.", "Save it as UTF-8.");
}

export function tooLarge(limit: string): TurnwiseError {
  return invalid(`The document is over the limit of ${limit}.`, "Split it.");
}
