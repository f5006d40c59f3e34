import type { Part, TurnwiseEvent } from "@turnwise/transcript";
import type { Store } from "@turnwise/transcript/store";
import { loadBlobs, storeBlobs } from "../../log/blobs.ts";
import { REDACTED, type Replace } from "./erase.ts";
import type { Erasure } from "./sessions.ts";

/** A file that is not text goes whole if its bytes show the text. Otherwise it cannot be searched, and is named. */
export async function inAttachments<P extends Part>(
  store: Store,
  { conversationId, turnId }: TurnwiseEvent,
  parts: P[],
  replace: Replace,
  { left }: Erasure,
): Promise<P[]> {
  const results: P[] = [];
  for (const part of parts) {
    const [loaded] = await loadBlobs(store, conversationId, [part]);
    if (!loaded || loaded.type === "text") {
      results.push(part);
      continue;
    }
    const bytes = Buffer.from(loaded.data ?? "", "base64");
    const edited = await replacedInBytes(bytes, replace);
    const shows = (text: string): boolean => replace(text) !== text;
    if (edited && edited !== bytes)
      results.push(...(await storeBlobs(store, conversationId, [{ ...loaded, data: edited.toString("base64") }])));
    else if (!edited && loaded.type === "file" && shows(bytes.toString().replaceAll("\0", "")))
      results.push({ ...loaded, mediaType: "text/plain", data: btoa(REDACTED) });
    else {
      results.push(part);
      if (!edited) left.push({ reason: "not-text", turnId, files: [loaded.name ?? loaded.mediaType] });
    }
  }
  return results;
}

/** An attachment's bytes without the text, whatever its media type. `undefined` if they are not text. */
async function replacedInBytes(bytes: Buffer, replace: Replace): Promise<Buffer | undefined> {
  const read = await (await import("@turnwise/tools/convert")).readText(bytes);
  if (!read) return undefined;
  // Bytes that are not UTF-8 may be in an older encoding, or be UTF-8 with a flaw.
  for (const text of read.unread ? [read.text, new TextDecoder("latin1").decode(bytes)] : [read.text]) {
    const result = replace(text);
    if (result !== text) return Buffer.from(result);
  }
  return bytes;
}
