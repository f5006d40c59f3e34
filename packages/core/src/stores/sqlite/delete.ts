import { isTurnwiseError } from "@turnwise/transcript";
import { keepOnlyBlobs } from "./blobs.ts";
import { findHead } from "./conversations.ts";
import type { Database } from "./database.ts";
import { removeFoldPart } from "./folds.ts";
import { clearEvents, removeSegment } from "./write-log.ts";

/** One transaction needs as much room as it frees. Without that room, it goes a piece at a time. */
export async function deleteRows(database: Database, id: string): Promise<void> {
  try {
    await database.write(() => removeAll(database, id));
  } catch (error) {
    if (!isTurnwiseError(error, "store-full")) throw error;
    do await database.erase({ rebuild: false });
    while (await database.write(() => removePiece(database, id)));
    await database.write(() => removeAll(database, id));
  }
}

async function removeAll(database: Database, id: string): Promise<void> {
  const head = findHead(database, id);
  if (!head) return;
  await clearEvents(database, head);
  await keepOnlyBlobs(database, head.key, []);
  for (const table of ["commands", "listed", "leases"])
    database.run(`DELETE FROM ${table} WHERE conversation = ?`, head.key);
  database.run("DELETE FROM conversations WHERE key = ?", head.key);
}

async function removePiece(database: Database, id: string): Promise<boolean> {
  const key = findHead(database, id)?.key;
  // From the last part down, since a blob's parts are found by counting up from 0.
  const sql = `DELETE FROM blobs WHERE rowid =
    (SELECT rowid FROM blobs WHERE conversation = ? ORDER BY key DESC, part DESC LIMIT 1)`;
  const words = "DELETE FROM words WHERE rowid = (SELECT rowid FROM words WHERE conversation = ? LIMIT 1)";
  if (key === undefined) return false;
  return (
    removeFoldPart(database, key) ||
    database.run(sql, key) > 0 ||
    database.run(words, key) > 0 ||
    removeSegment(database, key)
  );
}
