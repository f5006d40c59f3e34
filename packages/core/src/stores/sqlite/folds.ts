import type { Lease, Store } from "@turnwise/transcript/store";
import { escaped } from "../columns.ts";
import type { Database } from "./database.ts";

/** The methods that keep the saved fold of each log. */
export function foldsIn(database: Database): Required<Pick<Store, "putFold" | "getFold">> {
  return {
    putFold: ({ conversation: { id, revision }, token }: Lease, part, bytes) =>
      database.write(() => {
        const sql = `INSERT OR REPLACE INTO folds SELECT key, ?, ? FROM conversations JOIN leases ON conversation = key
          WHERE id = ? AND token = ? AND key || '.' || rewrites = ?`;
        database.run(sql, part, bytes, escaped(id), token, revision);
      }),
    async getFold(id, first, last) {
      const sql = `SELECT bytes FROM folds JOIN conversations ON key = conversation
        WHERE id = ? AND part BETWEEN ? AND ? ORDER BY part`;
      const rows = await database.read(() => database.all<{ bytes: Uint8Array }>(sql, escaped(id), first, last));
      return rows.map(({ bytes }) => bytes);
    },
  };
}

/** Removes one part of a saved fold, inside a write, and says whether there was one. */
export function removeFoldPart(database: Database, key: number): boolean {
  const sql = "DELETE FROM folds WHERE rowid = (SELECT rowid FROM folds WHERE conversation = ? LIMIT 1)";
  return database.run(sql, key) > 0;
}
