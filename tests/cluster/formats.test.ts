import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pgvectorIndex, postgresStore } from "@turnwise/cluster";
import { afterAll, beforeAll, test } from "vitest";
import { expectLibraryWhole, expectStoreWhole } from "../formats/expectations.ts";
import { type Server, sql, startPostgres } from "./support/servers.ts";

let postgres: Server;

beforeAll(async () => {
  postgres = await startPostgres();
  await sql(postgres.address, readFileSync(join(import.meta.dirname, "../formats/0.1.0/postgres.sql"), "utf8"));
});
afterAll(() => postgres.close());

test("the conversations that release 0.1.0 stored open whole, and their unfinished turns go on", () =>
  expectStoreWhole(postgresStore(postgres.address), "v1"));

test("the knowledge index that release 0.1.0 stored opens whole", () =>
  expectLibraryWhole(pgvectorIndex(postgres.address)));
