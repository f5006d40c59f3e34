/** Documents to text. Each library loads on first use. */
import { messageOf, TurnwiseError } from "@turnwise/transcript";

export interface HtmlOptions {
  /** The page's address, to make its links absolute. */
  url?: string;
  /** From the Content-Type header. For bytes, a byte-order mark comes before it and a `<meta>` tag after. */
  charset?: string | undefined;
  /** Keep only the main text, where the page has one, without its menus and footers. */
  article?: boolean;
}

/** Past these, the libraries take more than linear time or overflow the stack, so the page is read as plain text. */
const MAX_DEPTH = 100;
const MAX_ELEMENTS = 30_000;
const UNSEEN = "script, style, noscript, template, svg, iframe, head, title";

export async function htmlToMarkdown(
  html: Uint8Array | string,
  options: HtmlOptions = {},
): Promise<{ title?: string; text: string }> {
  const { parseHTML } = await import("linkedom");
  const source = typeof html === "string" ? html : await decodePage(html, options.charset);
  // The parser does not supply the tags that a page may leave out.
  const whole = /<body[\s>]/i.test(source) && /<html[\s>]/i.test(source);
  const { document } = parseHTML(
    whole ? source : `<html><body>${source.replace(/<\/?(html|body|!doctype)\b[^<>]*>/gi, "")}</body></html>`,
  );
  const title = document.querySelector("title")?.textContent?.trim().replace(/\s+/g, " ");
  const base = URL.parse(document.querySelector("base")?.getAttribute("href") ?? "", options.url)?.href;
  for (const element of document.body.querySelectorAll(UNSEEN)) element.remove();
  const text = isTractable(document.body)
    ? await toMarkdown(document, base, options.article)
    : plainText(document.body);
  return { ...(title && { title }), text: text.trim() };
}

/** One string for each page. A scanned page has no text, and gives an empty one. */
export async function pdfToPages(bytes: Uint8Array): Promise<string[]> {
  const { extractText, getDocumentProxy } = await import("unpdf");
  try {
    // The library takes over the buffer that it is given, and by default prints warnings.
    const document = await getDocumentProxy(new Uint8Array(bytes), { verbosity: 0 });
    return (await extractText(document).finally(() => document.loadingTask.destroy())).text;
  } catch (cause) {
    const problem = `The PDF cannot be read (${messageOf(cause)}).`;
    throw new TurnwiseError({ code: "invalid-input", problem, remedy: "Use a whole copy with no password.", cause });
  }
}

export async function decodePage(bytes: Uint8Array, charset: string | undefined, isHtml = true): Promise<string> {
  const { default: sniff } = await import("html-encoding-sniffer");
  const options = { transportLayerEncodingLabel: charset, defaultEncoding: "UTF-8", ...(!isHtml && { xml: true }) };
  return new TextDecoder(sniff(bytes, options)).decode(bytes);
}

async function toMarkdown(document: Document, base: string | undefined, article = false): Promise<string> {
  const [{ default: Turndown }, { gfm }] = await Promise.all([
    import("turndown"),
    import("@joplin/turndown-plugin-gfm"),
  ]);
  for (const element of document.body.querySelectorAll("a[href], img[src]")) {
    const attribute = element.tagName === "A" ? "href" : "src";
    const address = element.getAttribute(attribute) ?? "";
    if (/^\s*(data|javascript):/i.test(address)) element.removeAttribute(attribute);
    else element.setAttribute(attribute, URL.parse(address, base)?.href ?? address);
  }
  // Readability takes the document apart, so the whole is kept for a page with no main text.
  const whole = document.body.innerHTML;
  const { Readability, isProbablyReaderable } = await import("@mozilla/readability");
  const main =
    article && isProbablyReaderable(document) && new Readability(document, { keepClasses: true }).parse()?.content;
  return new Turndown({ headingStyle: "atx", codeBlockStyle: "fenced", bulletListMarker: "-" })
    .use(gfm)
    .turndown(main || whole);
}

function isTractable(body: Element): boolean {
  let level = [body];
  let count = 0;
  for (let depth = 0; level.length > 0; depth++) {
    count += level.length;
    if (depth > MAX_DEPTH || count > MAX_ELEMENTS) return false;
    level = level.flatMap((element) => [...element.children]);
  }
  return true;
}

function plainText(body: Element): string {
  for (const cell of body.querySelectorAll("td, th")) cell.before(" ");
  for (const block of body.querySelectorAll("p, div, li, tr, br, pre, h1, h2, h3, h4, h5, h6")) block.before("\n");
  return (body.textContent ?? "").replace(/\s+/g, (space) => (space.includes("\n") ? "\n" : " "));
}
