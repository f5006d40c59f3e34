/** The table of the words in each conversation, which searches scan. */
import type { TurnwiseEvent } from "@turnwise/transcript";
import { pacer } from "../../pace.ts";
import { unescaped } from "../columns.ts";
import { folded, saidIn, wordsIn } from "../search.ts";
import type { Database } from "./database.ts";
import { segmentAfter } from "./read-log.ts";
import { eventsOf } from "./segment.ts";

/** New words join a conversation's last row until it is this long, so that a repeated word is seldom stored again. */
const ROW_LENGTH = 3000;

/** Holds for a conversation that has every word of the JSON list that is bound to it. */
export const HAS_WORDS = `NOT EXISTS (SELECT 1 FROM json_each(?) AS wanted WHERE NOT instr(coalesce(search, ''), value)
  AND NOT EXISTS (SELECT 1 FROM words WHERE conversation = conversations.key AND instr(text, wanted.value)))`;

/** Call it inside a write. */
export function addWords(database: Database, key: number, events: readonly TurnwiseEvent[]): void {
  let said = "";
  for (const event of events) {
    const text = saidIn(event);
    if (text) said += `${text}\n`;
  }
  if (said === "") return;
  const sql = "SELECT rowid, text FROM words WHERE conversation = ? ORDER BY rowid DESC LIMIT 1";
  const last = database.get<{ rowid: number; text: string }>(sql, key);
  const words = wordsIn(said);
  if (!last || last.text.length >= ROW_LENGTH) {
    database.run("INSERT INTO words VALUES (?, ?)", key, words.join(" "));
    return;
  }
  const known = new Set(last.text.split(" "));
  const fresh = words.filter((word) => !known.has(word));
  if (fresh.length > 0)
    database.run("UPDATE words SET text = ? WHERE rowid = ?", `${last.text} ${fresh.join(" ")}`, last.rowid);
}

/** Adds the words of the conversations that version 1 stored. */
export async function addMissingWords(database: Database): Promise<void> {
  const next = (): { key: number; title: string | null } | undefined =>
    database.get("SELECT key, title FROM without_words JOIN conversations ON key = conversation LIMIT 1");
  while (await database.read(next)) {
    await database.write(async () => {
      const pace = pacer();
      for (let row = next(), count = 0; row && count < 50; row = next(), count++) {
        const { key, title } = row;
        for (let part = segmentAfter(database, key, 0); part; part = segmentAfter(database, key, part.last_seq)) {
          addWords(database, key, (await eventsOf(part)) ?? []);
          await pace();
        }
        database.run("UPDATE conversations SET search = ? WHERE key = ?", title && folded(unescaped(title)), key);
        database.run("DELETE FROM without_words WHERE conversation = ?", key);
      }
    });
  }
}
