import { escaped } from "@turnwise/core/store-kit";
import type { Store } from "@turnwise/transcript/store";
import type { Database } from "./database.ts";

/** The methods that keep the saved fold of each log. */
export function foldsIn(database: Database): Required<Pick<Store, "putFold" | "getFold">> {
  return {
    async putFold({ conversation: { id, revision }, token }, part, bytes) {
      // The row's lock makes a rewrite either remove this part, or come first and so refuse it.
      await database.repeatable(
        `INSERT INTO @.folds SELECT key, $4, $5 FROM @.conversations
         WHERE id = $1 AND lease_token = $2 AND key || '.' || rewrites = $3 FOR SHARE
         ON CONFLICT (conversation, part) DO UPDATE SET bytes = excluded.bytes`,
        [escaped(id), token, revision, part, bytes],
      );
    },
    async getFold(id, first, last) {
      const rows = await database.repeatable<{ bytes: Uint8Array }>(
        `SELECT bytes FROM @.folds JOIN @.conversations ON key = conversation
         WHERE id = $1 AND part BETWEEN $2 AND $3 ORDER BY part`,
        [escaped(id), first, last],
      );
      return rows.map(({ bytes }) => bytes);
    },
  };
}
