import { pacer } from "../../pace.ts";
import { escaped } from "../columns.ts";
import type { Database } from "./database.ts";

/** Blobs are stored in parts, so that no single statement on a large one holds the event loop. */
const PART_BYTES = 512 * 1024;

/** Call inside a write. */
export async function writeBlob(
  database: Database,
  conversation: number,
  key: string,
  bytes: Uint8Array,
): Promise<void> {
  const pace = pacer();
  await removeBlob(database, conversation, escaped(key));
  for (let part = 0; part === 0 || part * PART_BYTES < bytes.length; part++) {
    const piece = bytes.subarray(part * PART_BYTES, (part + 1) * PART_BYTES);
    // Node binds an empty array as NULL.
    database.run("INSERT INTO blobs VALUES (?, ?, ?, coalesce(?, x''))", conversation, escaped(key), part, piece);
    await pace();
  }
}

export async function readBlob(database: Database, id: string, key: string): Promise<Uint8Array | undefined> {
  const pace = pacer();
  const sql = `SELECT bytes FROM blobs JOIN conversations ON conversations.key = conversation
    WHERE id = ? AND blobs.key = ? AND part = ?`;
  const pieces: Uint8Array[] = [];
  for (;;) {
    const { piece, more } = await database.read(() => ({
      piece: database.get<{ bytes: Uint8Array }>(sql, escaped(id), escaped(key), pieces.length)?.bytes,
      more: database.get(sql.replace("bytes", "1"), escaped(id), escaped(key), pieces.length + 1),
    }));
    // Also when it was erased halfway through.
    if (!piece) return undefined;
    pieces.push(piece);
    if (!more) return pieces.length === 1 ? piece : new Uint8Array(await new Blob(pieces as BlobPart[]).arrayBuffer());
    await pace();
  }
}

/** Call inside a write. */
export async function keepOnlyBlobs(database: Database, conversation: number, keys: string[]): Promise<void> {
  const pace = pacer();
  const kept = new Set(keys.map(escaped));
  const stored = database.all<{ key: string }>("SELECT DISTINCT key FROM blobs WHERE conversation = ?", conversation);
  for (const { key } of stored) {
    if (!kept.has(key)) await removeBlob(database, conversation, key);
    await pace();
  }
}

async function removeBlob(database: Database, conversation: number, column: string): Promise<void> {
  const pace = pacer();
  const sql = "DELETE FROM blobs WHERE conversation = ? AND key = ? AND part = ?";
  for (let part = 0; database.run(sql, conversation, column, part) > 0; part++) await pace();
}
