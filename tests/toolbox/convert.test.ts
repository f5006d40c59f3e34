import { deflateSync } from "node:zlib";
import { htmlToMarkdown, pdfToPages, readDocument } from "@turnwise/tools/convert";
import { expect, test } from "vitest";
import { docxOf, pdfPage, pdfWithMap } from "./support/documents.ts";
import { pdfOf } from "./support/samples.ts";

const rows = (...lines: string[]) => lines.map((line) => `| ${line.replaceAll(",", " | ")} |`).join("\n");

test.each([
  [
    "a caption, a title row and a pipe",
    "<table><caption>Tides</caption><tr><th colspan=2>Port<tr><td>a|b<td><tr><td><p>c<p>d<td>e</table>",
    `Tides\n${rows("Port,", "---,---", "a\\|b,", "c d,e")}`,
  ],
  [
    "cells merged down, in the first, middle and last column",
    "<table><tr><th>A<th>B<th>C<tr><td rowspan=2>1<td>2<td rowspan=3>3<tr><td rowspan=2>4<tr><td>5</table>",
    rows("A,B,C", "---,---,---", "1,2,3", "1,4,3", "5,4,3"),
  ],
  [
    "a header on two levels",
    "<table><tr><th rowspan=2>Port<th colspan=2>Tide<tr><th>High<th>Low<tr><td>Leith<td colspan=2>none</table>",
    rows("Port,Tide,Tide", "---,---,---", "Port,High,Low", "Leith,none,none"),
  ],
  [
    "spans that end with their group, and a foot that is written first",
    "<table><tfoot><tr><td>x<td>y</tfoot><tbody><tr><td rowspan=0>a<td rowspan=9>b<td>c<tr><td>d</tbody></table>",
    rows("a,b,c", "---,---,---", "a,b,d", "x,y,"),
  ],
  [
    "headings and code in its cells",
    "<table><tr><th><h3>Name</h3><th>Use<tr><td>f<td><pre>a\n b</pre></table>",
    rows("### Name,Use", "---,---", "f,```<br>a<br> b<br>```"),
  ],
  [
    "hidden cells",
    '<table><tr><th>A<th>B<tr><td hidden>0<td>1<td style="display: none">0<td>2</table>',
    rows("A,B", "---,---", "1,2"),
  ],
  [
    "roles in place of table elements",
    "<div role=table>Prices<p role=row><span role=columnheader>Seats</span><span role=columnheader>Price</span></p><p role=row><span role=cell>5</span><span role=cell>40</span></p></div>",
    `Prices\n\n${rows("Seats,Price", "---,---", "5,40")}`,
  ],
  ["only a page's layout", "<table><tr><td><h1>Title</h1><td>Text</table>", "# Title\n\nText"],
])("a table with %s", async (_case, html, text) => {
  expect(await htmlToMarkdown(html)).toEqual({ text });
});

const code = ["# *note*", "", "if a < b:", "  go()"];
const each = (line: (text: string, number: number) => string, between = "") =>
  code.map((text, index) => line(text.replace("<", "&lt;"), index + 1)).join(between);

test.each([
  ["breaks", `<pre><code>${each((text) => `<span class="token-line">${text}<br></span>`)}</code></pre>`],
  ["blocks", `<pre><code>${each((text) => `<div>${text}</div>`)}</code></pre>`],
  ["blocks and newlines", `<pre>${each((text) => `<div>${text}</div>`, "\n")}</pre>`],
  ["carriage returns", `<pre>${each((text) => `<div>${text}</div>`, "\r")}</pre>`],
  ["styled spans", `<pre><code>${each((text) => `<span class="line">${text}</span>`)}</code></pre>`],
  ["marked spans", `<pre><code>${each((text) => `<span data-line="">${text}</span>`)}</code></pre>`],
  ["spans shown as blocks", `<pre>${each((text) => `<span style="display: block">${text}</span>`)}</pre>`],
  ["an editor", `<div class="cm-content">${each((text) => `<div class="cm-line">${text || "<br>"}</div>`)}</div>`],
  ["spans that hold their newline", `<pre>${each((text) => `<span class="line">${text}\n</span>`)}</pre>`],
  ["no code element", `<pre><span></span>${each((text) => text, "\n")}<button>Copy</button></pre>`],
  ["no pre element", `<div><code>${each((text) => text.replace("  ", "&nbsp;&nbsp;"), "<br>")}</code></div>`],
  ["numbers", `<pre>${each((text, number) => `<span class="linenos">${number}</span>${text}`, "\n")}</pre>`],
  [
    "numbers in a cell",
    `<table><tr><td class="linenos"><pre>1\n2</pre><td><pre>${each((text) => text, "\n")}</pre></table>`,
  ],
])("code written with %s keeps its lines", async (_case, html) => {
  expect((await htmlToMarkdown(html)).text).toBe(["```", ...code, "```"].join("\n"));
});

test("marks that change the meaning are kept", async () => {
  const html =
    '<p>10<sup>6</sup> of CO<sub>2</sub> at <del>40</del> 30 <input type="checkbox" checked> paid, <math alttext="x^2"><mi>x</mi><mn>2</mn></math>';
  expect((await htmlToMarkdown(html)).text).toBe("10<sup>6</sup> of CO<sub>2</sub> at ~~40~~ 30 [x] paid, $x^2$");
});

test("a filled form keeps its answers, but not its hidden fields or passwords", async () => {
  const html =
    '<p>Name <input value="Ann"><input type=hidden value=a><input type=password value=b> <input type=radio checked> Yes <select><option>S</option><option selected>M</option></select></p>';
  expect((await htmlToMarkdown(html)).text).toBe("Name [Ann] [x] Yes [ ] S [x] M");
});

test("a page too large to convert keeps its cells apart and its code's indents", async () => {
  const html = `<table><tr><td>a b<td><td><p>c</table><pre>if:<br>  go</pre>${"<i></i>".repeat(30_001)}`;
  expect((await htmlToMarkdown(html)).text).toBe("| a b | | c\nif:\n  go");
});

test.each([
  ["潮は一日に二回", "UniJIS-UCS2-H", "Japan1"],
  ["每天两次涨潮", "UniGB-UCS2-H", "GB1"],
  ["每天兩次漲潮", "UniCNS-UTF16-H", "CNS1"],
  ["하루에두번", "UniKS-UCS2-H", "Korea1"],
])("a PDF gives %s through the map %s", async (text, map, ordering) => {
  const page = `Terms\n${text}`;
  expect(await readDocument(pdfWithMap(text, map, ordering))).toEqual({ pages: [page], text: `## Page 1\n\n${page}` });
});

test.each([
  ["an unknown map", pdfWithMap("潮", "Unknown-H", "Japan1")],
  ["no letters for its shapes", pdfWithMap("\x01\x02\x03", "Identity-H", "Identity")],
])("a PDF whose font has %s is read in part, and says so", async (_case, pdf) => {
  expect(await readDocument(pdf)).toMatchObject({
    text: expect.stringContaining("Terms"),
    unread: expect.stringMatching(/Some text is missing.*: 1\./),
  });
});

test("a PDF's form gives each value beside its label", async () => {
  const field = (line: number, entries: string) =>
    `/Subtype /Widget /Rect [150 ${698 - 30 * line} 300 ${714 - 30 * line}] ${entries}`;
  const states = "/AP << /N << /Yes 4 0 R /Off 4 0 R >> >>";
  const labels = ["Name", "Port", "Paid", "Late", "Empty"].map((label) => `(${label}) Tj 0 -30 Td`).join(" ");
  const pdf = pdfPage(`BT /F1 12 Tf 50 700 Td ${labels} ET`, {
    annotations: [
      field(0, "/FT /Tx /T (f1) /V <FEFF005A006F00EB>"),
      field(1, "/FT /Ch /Ff 131072 /T (f2) /TU (Home port) /Opt [[(L) (Leith)]] /V (L)"),
      field(2, `/FT /Btn /T (f3) /V /Yes /AS /Yes ${states}`),
      field(3, `/FT /Btn /T (f4) /V /Off /AS /Off ${states}`),
      field(4, "/FT /Tx /T (f5)"),
      "/Subtype /FreeText /Rect [50 50 200 70] /DA (/F1 9 Tf) /Contents (Signed in May)",
    ],
  });
  expect((await pdfToPages(pdf))[0].split("\n")).toEqual([
    "Name [f1: Zoë]",
    "Port [Home port: Leith]",
    "Paid [f3: checked]",
    "Late [f4: not checked]",
    "Empty",
    "[Signed in May]",
  ]);
});

const run = (text: string) => `<w:r><w:t xml:space="preserve">${text}</w:t></w:r>`;
const cell = (text: string, properties = "") => `<w:tc><w:tcPr>${properties}</w:tcPr><w:p>${run(text)}</w:p></w:tc>`;

test("a DOCX's merged and skipped cells stay under their headings", async () => {
  const table = [
    cell("A") + cell("B") + cell("C"),
    cell("1", '<w:vMerge w:val="restart"/>') + cell("2", '<w:gridSpan w:val="2"/>'),
    cell("", "<w:vMerge/>") + cell("3") + cell("4"),
    `<w:trPr><w:gridBefore w:val="2"/></w:trPr>${cell("5")}`,
  ];
  expect(await readDocument(docxOf(`<w:tbl><w:tr>${table.join("</w:tr><w:tr>")}</w:tr></w:tbl>`))).toEqual({
    text: rows("A,B,C", "---,---,---", "1,2,2", "1,3,4", ",,5"),
  });
});

test("a DOCX keeps its fields, ruby and header, and says what it leaves out", async () => {
  const ruby = `<w:r><w:ruby><w:rt>${run("しお")}</w:rt><w:rubyBase>${run("潮")}</w:rubyBase></w:ruby></w:r>`;
  const body = `<w:p>${run("Due ")}<w:fldSimple w:instr="DATE">${run("1 May ")}</w:fldSimple>${ruby}<m:oMath/></w:p>`;
  expect(await readDocument(docxOf(body, `<w:p>${run("Draft &amp; secret")}</w:p><w:p>${run("1")}</w:p>`))).toEqual({
    text: "Due 1 May 潮\n\nPage header: Draft & secret",
    unread: "Its equations are not read.",
  });
});

test("what is neither a PDF nor a DOCX is left to the caller", async () => {
  expect(await readDocument(Buffer.from("A PDF starts with %PDF-"))).toBeUndefined();
});

test("a small PDF that inflates hugely is stopped at the memory limit, and the next one is read", async () => {
  // In this encoding, each pair of bytes stands for 128 spaces.
  const content = deflateSync(Buffer.alloc(32_000_000, Buffer.from([129, 32]))).toString("latin1");
  const reading = readDocument(pdfPage(content, { filter: "[/FlateDecode /RunLengthDecode]" }));
  await expect(reading).rejects.toMatchObject({ code: "invalid-input", message: expect.stringContaining("500 MB") });
  expect(await pdfToPages(pdfOf("Fine"))).toEqual(["Fine"]);
});

test("reading ends at its time limit, or on cancel, whether it runs or waits for a thread", async () => {
  const long = docxOf("<w:p/>".repeat(1_000_000));
  const tooSlow = { code: "invalid-input", message: expect.stringContaining("takes over 1 ms") };
  await expect(readDocument(long, { timeoutMs: 1 })).rejects.toMatchObject(tooSlow);
  const controller = new AbortController();
  const readings = [1, 2, 3].map(() => readDocument(long, { signal: controller.signal }).catch(String));
  const behind = ["a", "b", "c"].map((text) => pdfToPages(pdfOf(text)));
  setImmediate(() => controller.abort(new Error("Cancelled")));
  expect(await Promise.all(readings)).toEqual(Array(3).fill("Error: Cancelled"));
  expect(await Promise.all(behind)).toEqual([["a"], ["b"], ["c"]]);
});
