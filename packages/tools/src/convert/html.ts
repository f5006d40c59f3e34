import { timeLimited } from "../process/time-limit.ts";
import { flattenCode } from "./code.ts";
import { marks } from "./marks.ts";
import { OverLimit } from "./over-limit.ts";
import { normalizeTables, tables } from "./tables.ts";

export interface HtmlOptions {
  /** The page's address, to make its links absolute. */
  url?: string | undefined;
  /** Keep only the main text, where the page has one, without its menus and footers. */
  article?: boolean | undefined;
}

/** Past these, the libraries take more than linear time or overflow the stack, so the page is read as plain text. */
const MAX_DEPTH = 100;
const MAX_ELEMENTS = 30_000;
/** For each of parsing and converting, whatever the page. */
const TIME_LIMIT_MS = 10_000;
const MIN_ARTICLE_SHARE = 0.25;
const UNSEEN = "script, style, noscript, template, svg, iframe, head, title";

export async function readHtml({
  source,
  ...options
}: HtmlOptions & { source: string }): Promise<{ title?: string; text: string }> {
  const { parseHTML } = await import("linkedom");
  const attempt = timeLimited(TIME_LIMIT_MS);
  // Browsers read every line ending as a line feed, and this parser does not.
  const document = attempt(() => parseHTML(withBody(source.replace(/\r\n?/g, "\n"))).document);
  if (!document) throw new OverLimit(`${TIME_LIMIT_MS} ms of parsing`);
  const title = document.querySelector("title")?.textContent?.trim().replace(/\s+/g, " ");
  const base = URL.parse(document.querySelector("base")?.getAttribute("href") ?? "", options.url)?.href;
  for (const element of document.body.querySelectorAll(UNSEEN)) element.remove();
  if (sizeOf(document.body).depth <= MAX_DEPTH) {
    flattenCode(document.body);
    normalizeTables(document.body);
  }
  const fallback = plainText(document.body);
  const { depth, elements } = sizeOf(document.body);
  if (depth > MAX_DEPTH || elements > MAX_ELEMENTS) return { ...(title && { title }), text: fallback };
  const [{ default: Turndown }, { Readability, isProbablyReaderable }] = await Promise.all([
    import("turndown"),
    import("@mozilla/readability"),
  ]);
  resolveLinks(document.body, base);
  // Readability takes the document apart, so what it may fail to replace is made first.
  const whole = document.body.innerHTML;
  const markdown = attempt(() => {
    const isArticle = options.article && isProbablyReaderable(document);
    const found = isArticle ? new Readability(document, { keepClasses: true }).parse() : null;
    // On a page of many equal parts, such as a thread, it picks one and drops the rest.
    const main = (found?.length ?? 0) >= fallback.length * MIN_ARTICLE_SHARE && found?.content;
    const service = new Turndown({ headingStyle: "atx", codeBlockStyle: "fenced", bulletListMarker: "-" });
    return service.use([tables, marks]).turndown(main || whole);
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

function sizeOf(body: Element): { depth: number; elements: number } {
  const size = { depth: -1, elements: 0 };
  for (let level = [body]; level.length > 0; level = level.flatMap((element) => [...element.children])) {
    size.depth++;
    size.elements += level.length;
  }
  return size;
}

/** Code keeps its lines and indents, and a table's cells stay apart, empty ones too. */
function plainText(body: Element): string {
  const blocks: string[] = [];
  let prose = "";
  const endProse = (): void => {
    blocks.push(prose.replace(/\s+/g, (space) => (space.includes("\n") ? "\n" : " ")).trim());
    prose = "";
  };
  // A stack, since the page may be too deep for recursion.
  const pending: { node: Node; inCell: boolean }[] = [{ node: body, inCell: false }];
  for (let next = pending.pop(); next; next = pending.pop()) {
    const { node, inCell } = next;
    const isCell = /^T[DH]$/.test(node.nodeName);
    if (node.nodeName === "PRE") {
      endProse();
      blocks.push(node.textContent ?? "");
      continue;
    }
    if (node.nodeName === "#text") prose += node.textContent?.replace(/\s+/g, " ");
    else if (isCell) prose += " | ";
    else if (node.nodeName === "TR") prose += "\n";
    else if (/^(P|DIV|LI|BR|H\d)$/.test(node.nodeName)) prose += inCell ? " " : "\n";
    for (let child = node.lastChild; child; child = child.previousSibling)
      pending.push({ node: child, inCell: inCell || isCell });
  }
  endProse();
  return blocks.filter(Boolean).join("\n");
}
