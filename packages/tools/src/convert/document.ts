import { checkOptionNames } from "@turnwise/transcript/options";
import { type DocumentType, documentTypeOf } from "./document-type.ts";
import { type ReadLimits, readOnThread } from "./thread.ts";

/** What was read from a PDF, a DOCX or a text file. */
export interface DocumentText {
  /** Markdown. Each page of a PDF is under a heading such as "## Page 1". Empty for a scan. */
  text: string;
  /** A PDF's text, page by page. */
  pages?: string[];
  /** Says what is missing from the text, and why. Pass it on to whoever reads the text. */
  unread?: string;
  /** Set if `unread` names only pages that show nothing, among others that were read. */
  onlyBlank?: boolean;
}

/**
 * Reads a PDF or a DOCX, known by its bytes unless `type` is given, and gives `undefined` for anything else. It rejects
 * with `invalid-input` for a file that is damaged or locked, or that passes the limit of time or memory.
 */
export async function readDocument(
  bytes: Uint8Array,
  options: ReadLimits & { type?: DocumentType | undefined } = {},
): Promise<DocumentText | undefined> {
  checkOptionNames("readDocument()", options, { type: true, signal: true, timeoutMs: true }, "invalid-input");
  const { type = documentTypeOf(bytes), ...limits } = options;
  if (type !== "PDF") return type && readOnThread(type, { bytes }, limits);
  const read = await readOnThread(type, { bytes }, limits);
  const sections = read.pages.flatMap((text, index) => (text.trim() ? `## Page ${index + 1}\n\n${text}` : []));
  return { ...read, text: sections.join("\n\n") };
}
