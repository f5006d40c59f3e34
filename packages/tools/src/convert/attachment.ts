/** What a file is, by its bytes. Whoever sends, screens or erases an attachment asks here, so that they all agree. */
import { isUtf8 } from "node:buffer";
import type { MediaPart } from "@turnwise/transcript";
import { decodePage } from "./charset.ts";
import { type DocumentText, readDocument } from "./document.ts";
import { type DocumentType, documentTypeOf } from "./document-type.ts";
import { mediaTypeOf } from "./media-type.ts";
import type { ReadLimits } from "./thread.ts";

const DOCUMENTS: Record<DocumentType, string> = {
  PDF: "application/pdf",
  DOCX: "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
};

/** Control characters other than white space and the escape that starts a colour in a log. */
const CONTROLS = /[^\P{Cc}\s](?!\[)/gu;
/** A log may hold a stray one. Compressed data is about a tenth control characters. */
const MAX_SHARE_OF_CONTROLS = 0.01;

/** An attachment's true type. */
export interface Identified extends Pick<MediaPart, "type" | "mediaType"> {
  /** Gives the text of a text file, a PDF or a DOCX, and rejects as `readDocument` does. Other media has none. */
  read?(limits?: ReadLimits): Promise<DocumentText | undefined>;
}

/** Browsers guess a media type from the file's name, so the label counts only where the bytes say nothing. */
export async function identifyAttachment({ type, mediaType: label, data = "" }: MediaPart): Promise<Identified> {
  const bytes = Buffer.from(data, "base64");
  const isPicture = (mediaType: string): boolean => /^image\/(?!svg)/i.test(mediaType);
  const found = documentTypeOf(bytes);
  const text = found || (type === "image" && isPicture(label)) ? undefined : await readText(bytes);
  if (text) return { type: "file", mediaType: "text/plain", read: async () => text };

  const known = found ? DOCUMENTS[found] : await mediaTypeOf(bytes);
  const mediaType = known ?? label;
  const document = (["PDF", "DOCX"] as const).find((name) => DOCUMENTS[name] === mediaType);
  if (document)
    return { type: "file", mediaType, read: (limits) => readDocument(bytes, { ...limits, type: document }) };
  return { type: isPicture(mediaType) && (known || type === "image") ? "image" : "file", mediaType };
}

/** A text file's text: UTF-8, or UTF-16 with its byte-order mark. Gives `undefined` if the bytes are not text. */
export async function readText(bytes: Uint8Array): Promise<DocumentText | undefined> {
  const text = await decodePage(bytes, undefined, false);
  const isWhole = isUtf8(bytes) || !text.includes("\uFFFD");
  if (isWhole && !text.includes("\0")) return { text };
  const controls = text.length - text.replace(CONTROLS, "").length;
  if (controls > text.length * MAX_SHARE_OF_CONTROLS || (await mediaTypeOf(bytes))?.match(/^(?!text\/|.*xml$)/))
    return undefined;
  const unread = "The file is not in UTF-8, so \uFFFD stands for each character that could not be read.";
  return { text: text.replaceAll("\0", ""), ...(!isWhole && { unread }) };
}
