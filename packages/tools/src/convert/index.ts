/** Documents to text. The work is done on a thread of its own, so that no document can stall the host. */

import { checkOptionNames } from "@turnwise/transcript/options";
import { decodePage } from "./charset.ts";
import { type DocumentType, documentTypeOf } from "./document-type.ts";
import type { HtmlOptions } from "./html.ts";
import { type ReadLimits, readOnThread } from "./thread.ts";

export { decodePage };

interface PageOptions extends HtmlOptions, ReadLimits {
  /** From the Content-Type header. For bytes, a byte-order mark comes before it and a `<meta>` tag after. */
  charset?: string | undefined;
}

/** What was read from a PDF or a DOCX. */
export interface DocumentText {
  /** Markdown. Each page of a PDF is under a heading such as "## Page 1". Empty for a scan. */
  text: string;
  /** A PDF's text, page by page. */
  pages?: string[];
  /** Says what is missing from the text, and why. Pass it on to whoever reads the text. */
  unread?: string;
}

/**
 * Reads a PDF or a DOCX, known by its bytes unless `type` is given, and gives `undefined` for anything else. It rejects
 * with `invalid-input` for a file that is damaged or locked, or that passes the limit of time or memory.
 */
export async function readDocument(
  bytes: Uint8Array,
  options: ReadLimits & { type?: DocumentType | undefined } = {},
): Promise<DocumentText | undefined> {
  checkOptionNames("readDocument()", options, { type: true, signal: true, timeoutMs: true }, "invalid-input");
  const { type = documentTypeOf(bytes), ...limits } = options;
  if (type !== "PDF") return type && readOnThread(type, { bytes }, limits);
  const read = await readOnThread(type, { bytes }, limits);
  const sections = read.pages.flatMap((text, index) => (text.trim() ? `## Page ${index + 1}\n\n${text}` : []));
  return { ...read, text: sections.join("\n\n") };
}

/** One string for each page, and an empty one for a scanned page. `readDocument` also says what could not be read. */
export async function pdfToPages(bytes: Uint8Array, limits: ReadLimits = {}): Promise<string[]> {
  checkOptionNames("pdfToPages()", limits, { signal: true, timeoutMs: true }, "invalid-input");
  return (await readOnThread("PDF", { bytes }, limits)).pages;
}

/** Scripts and styles are dropped. A page too large or too deep to convert comes back as plain text. */
export async function htmlToMarkdown(
  html: Uint8Array | string,
  options: PageOptions = {},
): Promise<{ title?: string; text: string }> {
  checkOptionNames(
    "htmlToMarkdown()",
    options,
    { charset: true, url: true, article: true, signal: true, timeoutMs: true },
    "invalid-input",
  );
  const { charset, url, article, ...limits } = options;
  const source = typeof html === "string" ? html : await decodePage(html, charset);
  return readOnThread("HTML", { source, url, article }, limits);
}
