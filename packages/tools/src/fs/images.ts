import { isUtf8 } from "node:buffer";
import { mediaTypeOf } from "../convert/media-type.ts";

/** As base64 this is 5 MB, the most that the strictest model service takes. */
export const MAX_IMAGE_BYTES = 3_750_000;

/** The four formats that models take. It goes by content: a service rejects an image that has the wrong type. */
export async function imageTypeOf(bytes: Buffer): Promise<string | undefined> {
  // Text may begin with "GIF" too, and need not load the library.
  if (isUtf8(bytes) && !bytes.includes(0)) return undefined;
  return (await mediaTypeOf(bytes))?.match(/^image\/(png|jpeg|gif|webp)$/)?.[0];
}
