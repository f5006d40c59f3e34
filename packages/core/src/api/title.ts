import type { Part } from "@turnwise/transcript";
import type { Store } from "@turnwise/transcript/store";
import type { ConversationHead } from "../log/lookup.ts";

const TITLE_CHARACTERS = 80;

export function titleOf(parts: readonly Part[]): string | undefined {
  const text = parts.find((part) => part.type === "text")?.text;
  return text?.trimStart().slice(0, TITLE_CHARACTERS).toWellFormed().replace(/\s+/g, " ").trim();
}

/** The attempts of a comparison share their message, so each title starts with its model. A new source gets the plain one. */
export async function nameAttempt(
  store: Store,
  id: string,
  { source, model }: { source: ConversationHead; model: string },
  screened: readonly Part[],
): Promise<void> {
  const title = titleOf(screened);
  await store.update(id, { title: title ? `${model}: ${title}` : model });
  if (source.title === undefined) await store.update(source.id, { title });
}
