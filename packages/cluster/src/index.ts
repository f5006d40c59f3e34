export { type CopyReport, copyStore } from "./copy.ts";
export type { PostgresOptions } from "./postgres/database.ts";
export { type PgvectorOptions, pgvectorIndex } from "./postgres/pgvector.ts";
export { type PostgresStore, postgresStore } from "./postgres/store.ts";
