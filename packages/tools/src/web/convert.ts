/** Documents to text. Each library loads on first use. */
import { TurnwiseError } from "@turnwise/transcript";
import { timeLimited } from "../process/time-limit.ts";
import { decodePage } from "./charset.ts";
import { tables } from "./tables.ts";

export { pdfToPages } from "./pdf.ts";
export { decodePage };

interface HtmlOptions {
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
/** For each of parsing and converting, whatever the page. */
const TIME_LIMIT_MS = 10_000;
const MIN_ARTICLE_SHARE = 0.25;
const UNSEEN = "script, style, noscript, template, svg, iframe, head, title";

/** Scripts and styles are dropped. A page too large or too deep to convert comes back as plain text. */
export async function htmlToMarkdown(
  html: Uint8Array | string,
  options: HtmlOptions = {},
): Promise<{ title?: string; text: string }> {
  const { parseHTML } = await import("linkedom");
  const source = typeof html === "string" ? html : await decodePage(html, options.charset);
  const attempt = timeLimited(TIME_LIMIT_MS);
  const document = attempt(() => parseHTML(withBody(source)).document);
  if (!document) {
    throw new TurnwiseError({
      code: "invalid-input",
      problem: "The HTML takes too long to parse.",
      remedy: "Use a simpler page.",
    });
  }
  const title = document.querySelector("title")?.textContent?.trim().replace(/\s+/g, " ");
  const base = URL.parse(document.querySelector("base")?.getAttribute("href") ?? "", options.url)?.href;
  for (const element of document.body.querySelectorAll(UNSEEN)) element.remove();
  if (!isTractable(document.body)) return { ...(title && { title }), text: plainText(document.body).trim() };
  const [{ default: Turndown }, { Readability, isProbablyReaderable }] = await Promise.all([
    import("turndown"),
    import("@mozilla/readability"),
  ]);
  resolveLinks(document.body, base);
  // Readability takes the document apart, so what it may fail to replace is made first.
  const whole = document.body.innerHTML;
  const fallback = plainText(document.body);
  const markdown = attempt(() => {
    const isArticle = options.article && isProbablyReaderable(document);
    const found = isArticle ? new Readability(document, { keepClasses: true }).parse() : null;
    // On a page of many equal parts, such as a thread, it picks one and drops the rest.
    const main = (found?.length ?? 0) >= fallback.length * MIN_ARTICLE_SHARE && found?.content;
    const service = new Turndown({ headingStyle: "atx", codeBlockStyle: "fenced", bulletListMarker: "-" });
    return service.use(tables).turndown(main || whole);
  });
  return { ...(title && { title }), text: (markdown ?? fallback).trim() };
}

/** The parser does not supply the tags that a page may leave out. */
function withBody(source: string): string {
  if (/<body[\s>]/i.test(source) && /<html[\s>]/i.test(source)) return source;
  return `<html><body>${source.replace(/<\/?(html|body|!doctype)\b[^<>]*>/gi, "")}</body></html>`;
}

function resolveLinks(body: Element, base: string | undefined): void {
  for (const element of body.querySelectorAll("a[href], img[src]")) {
    const attribute = element.tagName === "A" ? "href" : "src";
    const address = element.getAttribute(attribute) ?? "";
    if (/^\s*(data|javascript):/i.test(address)) element.removeAttribute(attribute);
    else element.setAttribute(attribute, URL.parse(address, base)?.href ?? address);
  }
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
  const walker = body.ownerDocument.createTreeWalker(body);
  let text = "";
  for (let node = walker.nextNode(); node; node = walker.nextNode()) {
    if (node.nodeName === "#text") text += node.textContent;
    else if (/^(P|DIV|LI|TR|BR|PRE|H\d)$/.test(node.nodeName)) text += "\n";
    else if (/^T[DH]$/.test(node.nodeName)) text += " ";
  }
  return text.replace(/\s+/g, (space) => (space.includes("\n") ? "\n" : " "));
}
