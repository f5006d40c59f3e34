/** Highlighters build code from elements, and end its lines with `<br>`, with blocks or with a style. */

const NOT_CODE =
  "button, .linenos, .lineno, .line-number, .linenumber, .line-numbers-rows, .gutter, .hljs-ln-numbers, .ln, .lnt";
const LINES = "div, p, li, tr, .line, .code-line, .token-line, [data-line]";
const BLOCK_STYLE = /display\s*:\s*(block|flex)/i;

/** Leaves each sample as `<pre><code>` with plain text, which is the one form that the later steps keep whole. */
export function flattenCode(body: Element): void {
  const document = body.ownerDocument;
  const samples = [...body.querySelectorAll("pre, code, .cm-content")].filter(
    (element) => !element.parentElement?.closest("pre") && (element.nodeName !== "CODE" || isBlockOfCode(element)),
  );
  for (const sample of samples) {
    const classes = [sample.querySelector("code"), sample, sample.parentElement].map((each) =>
      each?.getAttribute("class"),
    );
    const language = /\b(?:language|lang|highlight-source)-([\w+#-]+)/.exec(classes.join(" "))?.[1];
    const code = document.createElement("code");
    if (language) code.setAttribute("class", `language-${language}`);
    code.textContent = textOf(sample).replace(/^\n/, "").replaceAll("\u00A0", " ");
    const pre = document.createElement("pre");
    pre.append(code);
    sample.replaceWith(pre);
  }
  // Some highlighters put the line numbers in a cell of their own.
  for (const numbers of body.querySelectorAll("td.linenos, td.gutter, td.rouge-gutter")) numbers.remove();
}

function isBlockOfCode(code: Element): boolean {
  return !code.querySelector("pre") && Boolean(code.querySelector("br, div"));
}

function textOf(sample: Element): string {
  let text = "";
  /** A line's element has ended. The newline that the page may have after it is the same break. */
  let isBreakDue = false;
  const write = (piece: string): void => {
    if (piece === "") return;
    text += isBreakDue && !/^\n/.test(piece) ? `\n${piece}` : piece;
    isBreakDue = false;
  };
  const visit = (node: Node): void => {
    if (node.nodeName === "#text") write(node.textContent ?? "");
    if (node.nodeName === "BR") write("\n");
    if (!isElement(node) || node.matches(NOT_CODE)) return;
    const isLine = node.matches(LINES) || BLOCK_STYLE.test(node.getAttribute("style") ?? "");
    if (isLine && text !== "" && !text.endsWith("\n")) write("\n");
    const start = text.length;
    for (const child of node.childNodes) visit(child);
    if (isLine) isBreakDue = text.length === start || !text.endsWith("\n");
    // An empty line has no text to show that its break is still to be written.
    if (isLine && text.length === start && !/^\n/.test(node.nextSibling?.textContent ?? "")) write("\n");
  };
  for (const child of sample.childNodes) visit(child);
  return text;
}

function isElement(node: Node): node is Element {
  return node.nodeType === node.ELEMENT_NODE;
}
