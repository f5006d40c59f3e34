import { knowledge } from "@turnwise/knowledge";
import { strToU8, zipSync } from "fflate";
import { expect, test } from "vitest";
import { fit as fitSections } from "../../packages/core/src/prompt/budget.ts";
import { extract } from "../../packages/knowledge/src/read/extract.ts";
import { dataSection } from "../../packages/knowledge/src/sections.ts";
import { pdf } from "./samples.ts";

const body = (text: string) =>
  strToU8(
    `<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><w:body><w:p><w:r><w:t>${text}</w:t></w:r></w:p></w:body></w:document>`,
  );

test("a DOCX that understates its size is stopped at the limit", async () => {
  const data = Buffer.from(zipSync({ "word/document.xml": new Uint8Array(21 * 2 ** 20) }, { level: 1 }));
  data.writeUInt32LE(100, 22);
  data.writeUInt32LE(100, data.lastIndexOf("PK\x01\x02") + 24);
  await expect(extract({ name: "bomb.docx", data })).rejects.toThrow("over the limit");
});

test("a DOCX cannot have its text read from among its media, which are not counted", async () => {
  const relationships = `<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"><Relationship Id="a" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument" Target="word/media/a.xml"/></Relationships>`;
  const data = zipSync({
    "_rels/.rels": strToU8(relationships),
    "word/media/a.xml": body("Uncounted"),
    "word/document.xml": body("Counted"),
  });
  expect((await extract({ name: "a.docx", data })).text.trim()).toBe("Counted");
});

test.each([150, 300, 500])("a section cut to %i tokens has whole passages, and only their sources", (budget) => {
  const quotes = Array.from({ length: 9 }, (_, n) => ({ id: `id-${n}`, title: "Terms", text: "word ".repeat(50) }));
  const [section] = fitSections(dataSection("documents", quotes), budget);
  const kept = (section?.text.match(/^\{.*/gm) ?? []).map((line) => JSON.parse(line).id);
  expect(kept.length).toBeGreaterThan(0);
  expect(kept.length).toBeLessThan(quotes.length);
  expect(section?.sources?.map(({ id }) => id)).toEqual(kept);
});

test("a damaged page of a PDF is reported, and the other pages are stored", async () => {
  const library = knowledge();
  const whole = pdf("Alpha", "Bravo", "Charlie").toString();
  const data = Buffer.from(whole.replace("/Contents 7 0 R", "/Contents 0 0 R"));
  const [file] = await library.documents.ingest({ name: "a.pdf", data }, { owner: "ada" });
  expect(file).toMatchObject({ status: "added", error: { message: expect.stringContaining("no text: 2.") } });
  const { passages } = await library.documents.search("Charlie", { owner: "ada" });
  expect(passages).toMatchObject([{ location: "page 3" }]);
  await library.close();
}, 30_000);
