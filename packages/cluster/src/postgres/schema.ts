import { TurnwiseError } from "@turnwise/transcript";
import type { ClientBase, QueryConfig } from "pg";

/** In every statement, `@.` stands for the schema. */
export const STORE_MIGRATIONS = [
  `CREATE TABLE @.conversations (
     key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
     id text COLLATE "C" NOT NULL UNIQUE,
     owner text COLLATE "C",
     cwd text,
     hidden boolean,
     status text NOT NULL,
     created_at float8 NOT NULL,
     updated_at float8 NOT NULL,
     last_seq bigint NOT NULL,
     rewrites integer NOT NULL DEFAULT 0,
     changes bigint NOT NULL,
     search text,
     title text,
     summary text NOT NULL,
     metadata text,
     lease_token uuid,
     lease_expires timestamptz,
     due_since timestamptz
   ) WITH (fillfactor = 70, autovacuum_vacuum_scale_factor = 0.02);
   CREATE INDEX ON @.conversations (updated_at, key);
   CREATE INDEX ON @.conversations (owner, updated_at, key) WHERE owner IS NOT NULL;
   CREATE INDEX ON @.conversations (updated_at, key) WHERE status = 'waiting';
   CREATE INDEX ON @.conversations (due_since) WHERE due_since IS NOT NULL;

   CREATE TABLE @.events (
     conversation bigint NOT NULL REFERENCES @.conversations ON DELETE CASCADE,
     seq bigint NOT NULL,
     at float8 NOT NULL,
     type text NOT NULL,
     turn text COLLATE "C",
     body text NOT NULL,
     PRIMARY KEY (conversation, seq)
   );
   CREATE INDEX ON @.events (at, conversation, seq);
   CREATE INDEX ON @.events (turn);
   CREATE TABLE @.deltas (
     conversation bigint NOT NULL REFERENCES @.conversations ON DELETE CASCADE,
     seq bigint NOT NULL,
     turn text,
     body text NOT NULL,
     PRIMARY KEY (conversation, seq)
   );
   CREATE TABLE @.commands (
     conversation bigint NOT NULL REFERENCES @.conversations ON DELETE CASCADE,
     id text COLLATE "C" NOT NULL,
     position bigint GENERATED ALWAYS AS IDENTITY,
     body text NOT NULL,
     PRIMARY KEY (conversation, id)
   );
   CREATE TABLE @.blobs (
     conversation bigint NOT NULL REFERENCES @.conversations ON DELETE CASCADE,
     key text COLLATE "C" NOT NULL,
     bytes bytea NOT NULL,
     PRIMARY KEY (conversation, key)
   );
   CREATE TABLE @.hosts (
     name text PRIMARY KEY,
     agents text[] NOT NULL,
     folders text[] NOT NULL,
     expires timestamptz NOT NULL
   );`,
  `CREATE TABLE @.words (
     conversation bigint NOT NULL REFERENCES @.conversations ON DELETE CASCADE,
     seq bigint NOT NULL,
     text text NOT NULL,
     PRIMARY KEY (conversation, seq)
   );
   CREATE TABLE @.without_words (conversation bigint PRIMARY KEY REFERENCES @.conversations ON DELETE CASCADE);
   INSERT INTO @.without_words SELECT key FROM @.conversations;`,
  `CREATE TABLE @.folds (
     conversation bigint NOT NULL REFERENCES @.conversations ON DELETE CASCADE,
     part integer NOT NULL,
     bytes bytea NOT NULL,
     PRIMARY KEY (conversation, part)
   );
   CREATE INDEX ON @.conversations (lease_expires) WHERE lease_token IS NOT NULL;
   CREATE INDEX ON @.conversations (left(cwd, 500), updated_at, key) WHERE cwd IS NOT NULL;
   CREATE INDEX ON @.conversations (updated_at, key) WHERE status = 'running';
   CREATE INDEX ON @.conversations (updated_at, key) WHERE hidden;
   DROP INDEX @.events_at_conversation_seq_idx;
   CREATE INDEX ON @.events (type, at, conversation, seq);
   CREATE INDEX ON @.events (conversation, type, at, seq);
   CREATE INDEX ON @.commands (conversation, position);
   CREATE INDEX ON @.commands (conversation) WHERE body NOT LIKE '{"type":"context"%';`,
];

/** A set of tables with its own version. Entry N of `migrations` leads from version N to N + 1; never change one. */
export interface Component {
  name: string;
  migrations: string[];
}

export function inSchema(sql: string, schema: string): string {
  return sql.replaceAll("@.", `"${schema}".`);
}

/** Brings a component's tables up to date. When they are, it only reads, so the role needs no right to create. */
export async function migrate(client: ClientBase, schema: string, component: Component): Promise<void> {
  const { name, migrations } = component;
  if ((await versionOf(client, schema, component)) === migrations.length) return;

  // Processes that start together queue here. The lock comes before the transaction, because one that is already
  // open would go on using its cached view of which tables exist. On a failure the caller drops the connection.
  await client.query("SELECT pg_advisory_lock(hashtext('turnwise migrations'))");
  const version = await versionOf(client, schema, component);
  const schemas = await client.query("SELECT FROM pg_namespace WHERE nspname = $1", [schema]);
  const statements = [
    "BEGIN",
    ...(schemas.rowCount ? [] : [`CREATE SCHEMA "${schema}"`]),
    "CREATE TABLE IF NOT EXISTS @.versions (component text PRIMARY KEY, version integer NOT NULL)",
    ...migrations.slice(version),
    `INSERT INTO @.versions VALUES ('${name}', ${migrations.length})
     ON CONFLICT (component) DO UPDATE SET version = excluded.version`,
    "COMMIT",
  ];
  // Building an index may take far longer than the pool allows an ordinary statement.
  await client.query({ text: inSchema(statements.join(";\n"), schema), query_timeout: 3_600_000 } as QueryConfig);
  await client.query("SELECT pg_advisory_unlock_all()");
}

async function versionOf(client: ClientBase, schema: string, { name, migrations }: Component): Promise<number> {
  const tables = await client.query("SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = 'versions'", [schema]);
  if (!tables.rowCount) return 0;
  const { rows } = await client.query(inSchema("SELECT version FROM @.versions WHERE component = $1", schema), [name]);
  const version: number = rows[0]?.version ?? 0;
  if (version <= migrations.length) return version;
  throw new TurnwiseError({
    code: "store-incompatible",
    problem: `The schema "${schema}" is from a newer Turnwise: its format is ${version}, and this version reads up to ${migrations.length}.`,
    remedy: "Upgrade Turnwise, or use another schema.",
  });
}
