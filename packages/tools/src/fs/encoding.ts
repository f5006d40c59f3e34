/** A byte-order mark names the encoding. Without one, text is UTF-8. */
export function encodingOf(bytes: Uint8Array): "utf-8" | "utf-16le" | "utf-16be" {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return "utf-16le";
  return bytes[0] === 0xfe && bytes[1] === 0xff ? "utf-16be" : "utf-8";
}

/** The mark is left out of the text. */
export function decode(bytes: Uint8Array): string {
  return new TextDecoder(encodingOf(bytes)).decode(bytes);
}

/** Encodes `text` as `original` was encoded, with its mark if it had one. */
export function encodeLike(original: Buffer, text: string): Buffer {
  const encoding = encodingOf(original);
  if (encoding === "utf-8") return Buffer.from(original.toString("utf8", 0, 3) === "\uFEFF" ? `\uFEFF${text}` : text);
  const bytes = Buffer.from(`\uFEFF${text}`, "utf16le");
  return encoding === "utf-16le" ? bytes : bytes.swap16();
}
