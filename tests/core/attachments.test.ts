import { governance } from "@turnwise/core/governance";
import { fakeAgent, fakeModel } from "@turnwise/testing";
import { describe, expect, test } from "vitest";
import { docxOf, pdfPage } from "../toolbox/support/documents.ts";
import { open } from "./support.ts";

const WORDS = "Write to ann@example.com";
const file = (mediaType: string, bytes: string | Uint8Array, type: "file" | "image" = "file") =>
  ({ type, mediaType, name: "a", data: Buffer.from(bytes).toString("base64") }) as const;
const utf16 = Buffer.from(`\uFEFF${WORDS}`, "utf16le");
const pdf = pdfPage(`BT /F1 9 Tf 10 100 Td (${WORDS}) Tj ET`);
const png = Buffer.from("89504e470d0a1a0a0000000d49484452000000010000000108000000003a7e9b550000000049444154", "hex");

const texts = {
  "no media type": file("", WORDS),
  "TypeScript, which browsers take for video": file("video/mp2t", WORDS),
  "text that starts like a bitmap": file("application/octet-stream", `BMW: ${WORDS}`),
  "an SVG": file("image/svg+xml", `<svg><text>${WORDS}</text></svg>`, "image"),
  "UTF-16": file("text/plain", utf16),
  "big-endian UTF-16": file("", Buffer.from(utf16).swap16()),
  "a log with a stray NUL": file("", `${"ok\n".repeat(50)}\0${WORDS}`),
};
const documents = {
  "a PDF": file("application/pdf", pdf),
  "a PDF that is called a picture": file("image/png", pdf, "image"),
  "a DOCX": file("", docxOf(`<w:p><w:r><w:t>${WORDS}</w:t></w:r></w:p>`)),
};

async function sent(provider, part, plugins = []) {
  const chat = open({ providers: [provider], plugins }).conversation();
  await chat.send([part]).text();
  const notices = (await chat.events()).filter(({ type }) => type === "notice");
  return { chat, notices, request: provider.requests[0] };
}
const noFiles = (make = fakeModel) => make(() => "ok", { capabilities: { files: false } });

describe.each(Object.entries({ ...texts, ...documents }))("%s", (_name, part) => {
  test.each([fakeModel, fakeAgent])("arrives as text, through %o", async (make) => {
    const { request, notices } = await sent(noFiles(make), part);
    expect(request.prompt).toContain(WORDS);
    expect(notices).toEqual([]);
  });

  test("is screened", async () => {
    const { request } = await sent(noFiles(), part, [governance({ pii: "redact" })]);
    expect(request.prompt).toContain("Write to [redacted");
  });
});

test.each(Object.entries(texts))("%s is searched by redact", async (_name, part) => {
  const model = noFiles();
  const { chat } = await sent(model, part);
  await chat.redact({ text: "ann@example.com" });
  await chat.send("And?").text();
  expect(JSON.stringify(model.requests[1]?.messages)).toContain("Write to [redacted]");
});

test.each([
  [file("image/jpeg", png, "image"), "image", "image/png"],
  [file("application/octet-stream", png), "image", "image/png"],
  [file("", pdf), "file", "application/pdf"],
])("media goes under the type of its bytes (%#)", async (part, type, mediaType) => {
  const model = fakeModel(() => "ok", { capabilities: { files: true, images: true } });
  expect((await sent(model, part)).request.messages[0].parts).toEqual([{ ...part, type, mediaType }]);
});

test.each([
  ["a damaged PDF", file("application/pdf", "%PDF-1.4\n"), /got none of a\. The PDF cannot be read/],
  ["an older encoding", file("text/csv", Buffer.from("Zo\xeb;12", "latin1")), /got only part of a\. .* not in UTF-8/],
  ["a binary file called text", file("text/plain", Buffer.alloc(64)), /cannot take files, so a was left out/],
])("the turn says what it could not read of %s", async (_name, part, message) => {
  expect((await sent(noFiles(), part)).notices).toMatchObject([{ message: expect.stringMatching(message) }]);
});
