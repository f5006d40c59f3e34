// Writes a knowledge index and a Postgres dump. Run it in a checkout of the release that is to write them:
//   node --conditions=@turnwise/source tests/formats/write-release-fixture.ts tests/formats/0.1.0
import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { copyStore, pgvectorIndex, postgresStore } from "@turnwise/cluster";
import { sqliteStore } from "@turnwise/core/sqlite";
import { sqliteIndex } from "@turnwise/knowledge";
import { findPrograms } from "../cluster/support/programs.ts";
import { startPostgres } from "../cluster/support/servers.ts";
import { fillLibrary } from "./library.ts";

const target = process.argv[2];
mkdirSync(target);
const scratch = mkdtempSync(join(tmpdir(), "turnwise-fixture-"));
const postgres = await startPostgres();

for (const index of [sqliteIndex(join(target, "knowledge.db")), pgvectorIndex(postgres.address)])
  await fillLibrary(index);

// The same conversations as in the SQLite fixture, with their unfinished turns.
copyFileSync(join(import.meta.dirname, "v1", "store.db"), join(scratch, "store.db"));
const stores = [sqliteStore(join(scratch, "store.db")), postgresStore(postgres.address)] as const;
const { problems } = await copyStore(...stores);
if (problems.length > 0) throw new Error(JSON.stringify(problems));
for (const store of stores) await store.close();

const program = join(findPrograms().postgres, "pg_dump");
const dump = execFileSync(program, ["--inserts", "--no-owner", postgres.address], { encoding: "utf8" });
// Lines that start with a backslash are for psql, and not SQL.
writeFileSync(join(target, "postgres.sql"), dump.replace(/^(\\|--).*\n/gm, "").replace(/\n{2,}/g, "\n"));
await postgres.close();
rmSync(scratch, { recursive: true });
