/** The media type of a binary format, by its first bytes. */
export async function mediaTypeOf(bytes: Uint8Array): Promise<string | undefined> {
  const { fileTypeFromBuffer } = await import("file-type");
  const mediaType = (await fileTypeFromBuffer(bytes).catch(() => undefined))?.mime;
  // An animated PNG is a PNG to every reader, and no service knows it by another name.
  return mediaType === "image/apng" ? "image/png" : mediaType;
}
