/** Documents to text. The work is done on a thread of its own, so that no document can stall the host. */

import { checkOptionNames } from "@turnwise/transcript/options";
import { decodePage } from "./charset.ts";
import type { HtmlOptions } from "./html.ts";
import { type ReadLimits, readOnThread } from "./thread.ts";

export { identifyAttachment, readText } from "./attachment.ts";
export { type DocumentText, readDocument } from "./document.ts";
export { decodePage };

interface PageOptions extends HtmlOptions, ReadLimits {
  /** From the Content-Type header. For bytes, a byte-order mark comes before it and a `<meta>` tag after. */
  charset?: string | undefined;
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
