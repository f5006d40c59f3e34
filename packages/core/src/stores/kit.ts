/** What the SQLite and Postgres stores share, for anyone who writes another. */
export { type ConversationRow, commandText, escaped, infoOf, unescaped } from "./columns.ts";
export { assertMetadata, damaged, leaseLost, notFound } from "./errors.ts";
export { splitSummary } from "./listed.ts";
export { Listeners } from "./listeners.ts";
export { pageOf, parseCursor } from "./paging.ts";
export { folded, saidIn, wordsIn } from "./search.ts";
export { sqliteError } from "./sqlite/errors.ts";
export { openSqlite, type SqliteFormat, sqliteFiles } from "./sqlite/file.ts";
