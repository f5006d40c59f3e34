import { sqliteIndex } from "@turnwise/knowledge";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { docx, paragraph, pdf, table } from "./samples.ts";
import { library } from "./support.ts";

/** Each chunk as `[location, text]`, or why the file was refused. */
async function read(name: string, data: string | Uint8Array) {
  const index = sqliteIndex(":memory:");
  const [file] = await library({ index }).documents.ingest({ name, data });
  const [entry] = await index.list({});
  const chunks = entry ? await index.chunks(entry.space, entry.id) : [];
  if (file.status === "failed") return file.error?.message;
  return chunks.map(({ location, text }) => [location, text]);
}

const markdown = "# Café\n\n## Hours\n\nOpen at nine.\n\n```sh\n# no heading\n```\n\n## Prices\n\nTwo euros.\n";
const csv = 'name,price\nCafé,"2,50"\nTea,3\n';
const html = "<title>Café</title><script>let a</script><h2>Hours</h2><p>Open at nine.</p>";

const samples: [string, string | Uint8Array, unknown][] = [
  ["a.txt", "\nCafé\nopens at nine.\n", [["lines 2-3", "Café\nopens at nine."]]],
  ["a.py", "# Café\ndef f():\n    return 1\n", [["lines 1-3", "# Café\ndef f():\n    return 1"]]],
  [
    "a.md",
    markdown,
    [
      ["Café > Hours, lines 1-9", "# Café\n\n## Hours\n\nOpen at nine.\n\n```sh\n# no heading\n```"],
      ["Café > Prices, lines 11-13", "## Prices\n\nTwo euros."],
    ],
  ],
  ["a.html", html, [["Café > Hours", "# Café\n\n## Hours\n\nOpen at nine."]]],
  ["a.csv", csv, [["rows 2-3", "name | price\nCafé | 2,50\nTea | 3"]]],
  [
    "a.pdf",
    pdf("First", "", "Third"),
    [
      ["page 1", "First"],
      ["page 3", "Third"],
    ],
  ],
  ["a.docx", docx(paragraph("Hours", "Heading1"), paragraph("Open at nine.")), [["Hours", "# Hours\n\nOpen at nine."]]],
];

test.each(samples)("reads %s, however it is saved", async (name, data, expected) => {
  const forms =
    typeof data === "string"
      ? [data, `\uFEFF${data}`, data.replaceAll("\n", "\r\n"), data.replaceAll("\n", "\r"), data.normalize("NFD")].map(
          (text) => Buffer.from(text),
        )
      : [data];
  if (typeof data === "string") forms.push(Buffer.from(`\uFEFF${data}`, "utf16le"));
  for (const form of [data, ...forms]) expect(await read(name.toUpperCase(), form)).toEqual(expected);
});

test.each([
  ["semicolons", "name;price\nCafé;2,50\nTea;3\n", "rows 2-3", ""],
  ["tabs", "name\tprice\nCafé\t2,50\nTea\t3", "rows 2-3", ""],
  ["Excel's hint", "sep=;\nname;price\nCafé;2,50\nTea;3\n", "rows 2-3", ""],
  ["empty rows and columns", 'name , price,\n\nCafé,"2,50",\n,,\nTea,3,\n,,\n', "rows 3-5", ""],
  ["a title", "Menu;\n\nname;price\nCafé;2,50\nTea;3\n", "rows 4-5", "Menu\n"],
])("reads a table with %s", async (_name, data, location, title) => {
  expect(await read("a.csv", data)).toEqual([[location, `${title}name | price\nCafé | 2,50\nTea | 3`]]);
});

test("repeats a table's header in each chunk", async () => {
  const chunks = (await read("a.csv", `name,price\n${"Tea,3\n".repeat(200)}`)) as string[][];
  expect(chunks.map(([location, text]) => [location, text.split("\n")[0]])).toEqual([
    ["rows 2-126", "name | price"],
    ["rows 127-201", "name | price"],
  ]);
});

test("finds the header below notes and group labels", async () => {
  const data = `Exported,May\nWhat,,Cost,\nname,size,net,gross\n${"Tea,S,3,4\n".repeat(100)}`;
  const chunks = (await read("a.csv", data)) as string[][];
  expect(chunks.map(([, text]) => text.split("\n")[2])).toEqual(Array(2).fill("name | size | net | gross"));
});

test("an empty table is skipped", async () => {
  expect(await read("a.csv", ",,\n")).toEqual([]);
});

test("keeps the rows of a table in a DOCX", async () => {
  const [[, text]] = await read("a.docx", docx(table(["Tea", "3"], ["Milk", "1"])));
  expect(text).toBe("| Tea | 3 |\n| --- | --- |\n| Milk | 1 |");
});

test.each([
  ["a.txt", Buffer.from("Café", "latin1"), "Save it as UTF-8"],
  ["a.png", Buffer.from([0x89, 0x50, 0, 0]), "not text"],
  ["a.pdf", Buffer.from("%PDF-1.4 cut"), "PDF cannot be read"],
  ["scan.pdf", pdf(""), "may be a scan"],
  ["a.docx", docx(paragraph("Hours")).subarray(0, 200), "DOCX cannot be read"],
  ["a.csv", 'a,b\n1,2\n"3,4\n', "row 3 is never closed"],
  ["long.txt", "a".repeat(10_000_001), "over the limit"],
])("says why it refuses %s", async (name, data, problem) => {
  expect(await read(name, data)).toContain(problem);
});

test("splitting loses nothing, repeats nothing and keeps chunks small", async () => {
  const pieces = fc.constantFrom("\n", "\n\n", "# ", "```\n", "Word. ", "😀".repeat(333), "long ".repeat(90), "x");
  await fc.assert(
    fc.asyncProperty(
      fc.array(pieces, { maxLength: 40, size: "max" }),
      fc.constantFrom("a.md", "a.txt"),
      async (parts, name) => {
        const texts = ((await read(name, parts.join(""))) as string[][]).map(([, text]) => text);
        expect(texts.join("").replace(/\s/g, "")).toBe(parts.join("").replace(/\s/g, ""));
        expect(texts.filter((text) => text.length > 1000 || text.trim() === "")).toEqual([]);
      },
    ),
    { seed: 1, numRuns: 60 },
  );
});
