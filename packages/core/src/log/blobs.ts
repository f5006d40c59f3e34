import type { Part } from "@turnwise/transcript";
import type { Store } from "@turnwise/transcript/store";
import { notFound } from "../errors.ts";
import { digest } from "../ids.ts";

/** Media with more base64 than this is kept out of the log, which every client reads whole. */
const MAX_INLINE_CHARACTERS = 16_384;

export function storeBlobs<P extends Part>(
  store: Pick<Store, "putBlob">,
  conversationId: string,
  parts: readonly P[],
): Promise<P[]> {
  return Promise.all(
    parts.map(async (part) => {
      if (part.type === "text" || (part.data?.length ?? 0) <= MAX_INLINE_CHARACTERS) return part;
      const { data = "", ...rest } = part;
      const bytes = Buffer.from(data, "base64");
      const blob = digest(bytes);
      await store.putBlob(conversationId, blob, bytes);
      return { ...rest, blob } as P;
    }),
  );
}

export function loadBlobs<P extends Part>(store: Store, conversationId: string, parts: readonly P[]): Promise<P[]> {
  return Promise.all(
    parts.map(async (part) => {
      if (part.type === "text" || part.blob === undefined) return { ...part };
      const { blob, ...rest } = part;
      const bytes = await store.getBlob(conversationId, blob as string);
      if (!bytes) throw notFound("attachment", blob as string);
      return { ...rest, data: Buffer.from(bytes).toString("base64") } as P;
    }),
  );
}
