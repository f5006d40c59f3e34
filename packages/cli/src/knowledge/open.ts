/** What `[knowledge]` switches on. Each store has an index of its own, since erasing goes by conversation id. */
import { existsSync } from "node:fs";
import type { Plugin } from "@turnwise/core";
import type { Notice } from "@turnwise/transcript";
import type { Setup } from "../setup.ts";
import { warn } from "../terminal/text.ts";
import { deniedDocuments } from "./denied.ts";
import { Indexer } from "./indexer.ts";
import { eraseUnlisted } from "./unlisted.ts";

export async function openKnowledge(
  { config: { knowledge: settings, policy }, configPath }: Setup,
  store: string,
): Promise<{ plugin: Plugin; indexer?: Indexer } | undefined> {
  const path = store === ":memory:" ? store : `${store.replace(/\.db$/, "")}.knowledge.db`;
  // With the table gone from the file, deleting a conversation must still erase what it left in the index.
  if (!settings && !existsSync(path)) return undefined;
  const { knowledge, sqliteIndex } = await import("@turnwise/knowledge");
  const { folders = [], embedder, memory, passages } = settings ?? {};
  const index = sqliteIndex(path);
  const isDenied = deniedDocuments(policy, folders);
  const library = knowledge({
    index,
    embedder,
    passages,
    memory: memory === undefined ? undefined : { model: memory },
    // Each folder is a collection, so that one which only another turnwise.toml names is not searched.
    collections: () => folders.filter((folder) => existsSync(folder)),
    // The index may be older than a rule, and a relative pattern means other files in each conversation's folder.
    mayQuote: async (file, turn) => !(await isDenied(file)) && !(await turn.isReadDenied(file)),
  });
  await eraseUnlisted(index, library.documents, configPath, folders);
  if (!settings) return { plugin: { ...library, sections: undefined } };

  const indexer = new Indexer(library.documents, folders, isDenied);
  const plugin: Plugin = {
    ...library,
    async sections(given, turn) {
      if (indexer.isBusy) {
        const message = "Your documents are still being indexed, so this answer may miss some.";
        turn.notice({ code: "indexing", level: "info", message });
      }
      const sections = (await library.sections?.(given, turn)) ?? given;
      return sections.filter(({ name }) => name !== "memories" || memory !== undefined);
    },
    // By now `run` has printed the turn's last event, so a failure to note memories would go unseen.
    afterTurn(result, turn) {
      const notice = (told: Notice): void => {
        turn.notice(told);
        warn(told.message);
      };
      return library.afterTurn?.(result, { ...turn, notice });
    },
    close: () => indexer.stop().then(library.close),
  };
  return { plugin, indexer };
}
