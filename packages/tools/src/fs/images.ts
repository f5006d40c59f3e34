/** As base64 this is 5 MB, the most that the strictest model service takes. */
export const MAX_IMAGE_BYTES = 3_750_000;

const SIGNATURES: [mediaType: string, start: RegExp][] = [
  ["image/png", /^\x89PNG\r\n/],
  ["image/jpeg", /^\xff\xd8\xff/],
  ["image/gif", /^GIF8[79]a/],
  ["image/webp", /^RIFF.{4}WEBP/s],
];

/** The four formats that models take. It goes by content: a service rejects an image that has the wrong type. */
export function imageTypeOf(bytes: Buffer): string | undefined {
  const start = bytes.toString("latin1", 0, 12);
  return SIGNATURES.find(([, signature]) => signature.test(start))?.[0];
}
