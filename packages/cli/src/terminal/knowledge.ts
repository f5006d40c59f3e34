/** What a terminal shows of `[knowledge]`. All of it goes to stderr, so that stdout holds the answer alone. */
import { basename } from "node:path";
import type { Conversation } from "@turnwise/core";
import type { IndexedFolder } from "../workspace/api.ts";
import { oneLine, printablePath, warn } from "./text.ts";

const CLEAR_LINE = "\r\u001b[K";

/** A terminal gets a line that counts the files. A log gets one only for a folder in which something changed. */
export function printProgress({ path, isBusy, done, total, documents, changed, problems }: IndexedFolder): void {
  const { stderr } = process;
  if (stderr.isTTY)
    stderr.write(isBusy ? `${CLEAR_LINE}Indexing ${oneLine(basename(path), 30)}: ${done} of ${total}` : CLEAR_LINE);
  if (isBusy) return;
  if (changed > 0) stderr.write(`Indexed ${printablePath(path)}: ${changed} changed, ${documents} in all\n`);
  for (const problem of problems) warn(oneLine(`Indexing ${path}: ${problem}`, 500));
}

export async function printCitations(chat: Conversation, answer: string): Promise<void> {
  const { citations } = await import("@turnwise/knowledge");
  for (const { id, title, location } of citations(answer, await chat.events()))
    process.stderr.write(`${oneLine(`[${id}] ${title}${location ? `, ${location}` : ""}`, 400)}\n`);
}
