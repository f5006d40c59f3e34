import { strToU8, zipSync } from "fflate";

export const pdfStream = (content: string, entries = "") =>
  `<< ${entries} /Length ${content.length} >>\nstream\n${content}\nendstream`;

/** One page with Helvetica as /F1. The objects in `more` are numbered from 6. */
export function pdfPage(
  content: string,
  { filter = "", fonts = "", annotations = [] as string[], more = [] as string[] } = {},
) {
  const references = annotations.map((_, index) => `${6 + more.length + index} 0 R`).join(" ");
  const objects = [
    `<< /Type /Catalog /Pages 2 0 R /AcroForm << /Fields [${references}] >> >>`,
    "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
    `<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] /Contents 4 0 R /Annots [${references}] /Resources << /Font << /F1 5 0 R ${fonts} >> >> >>`,
    pdfStream(content, filter && `/Filter ${filter}`),
    "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ...more,
    ...annotations.map((entries) => `<< /Type /Annot /F 4 ${entries} >>`),
  ];
  const body = objects.map((object, index) => `${index + 1} 0 obj\n${object}\nendobj\n`).join("");
  return Buffer.from(`%PDF-1.7\n${body}trailer\n<< /Root 1 0 R /Size ${objects.length + 1} >>\n%%EOF\n`, "latin1");
}

/** "Terms" and then `text`, in a font that is not embedded and that names one of Adobe's character maps. */
export function pdfWithMap(text: string, map: string, ordering: string) {
  const hex = Buffer.from(text, "utf16le").swap16().toString("hex");
  return pdfPage(`BT /F1 12 Tf 50 700 Td (Terms) Tj /F2 12 Tf 0 -20 Td <${hex}> Tj ET`, {
    fonts: "/F2 6 0 R",
    more: [
      `<< /Type /Font /Subtype /Type0 /BaseFont /Plain /Encoding /${map} /DescendantFonts [7 0 R] >>`,
      `<< /Type /Font /Subtype /CIDFontType0 /BaseFont /Plain /FontDescriptor 8 0 R /CIDSystemInfo << /Registry (Adobe) /Ordering (${ordering}) /Supplement 0 >> >>`,
      "<< /Type /FontDescriptor /FontName /Plain /Flags 4 >>",
    ],
  });
}

const NAMESPACES =
  'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"';

export function docxOf(body: string, header?: string) {
  return Buffer.from(
    zipSync({
      "word/document.xml": strToU8(`<w:document ${NAMESPACES}><w:body>${body}</w:body></w:document>`),
      ...(header && { "word/header1.xml": strToU8(`<w:hdr ${NAMESPACES}>${header}</w:hdr>`) }),
    }),
  );
}
