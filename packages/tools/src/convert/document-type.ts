export type DocumentType = "PDF" | "DOCX";

/** The names of the files in a zip archive are not compressed, so a DOCX is known without unpacking it. */
export function documentTypeOf(bytes: Uint8Array): DocumentType | undefined {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  if (buffer.toString("utf8", 0, 1024).trimStart().startsWith("%PDF-")) return "PDF";
  return buffer.toString("latin1", 0, 4) === "PK\x03\x04" && buffer.includes("word/document") ? "DOCX" : undefined;
}
