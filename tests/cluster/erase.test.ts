import { pgvectorIndex, postgresStore } from "@turnwise/cluster";
import { knowledge } from "@turnwise/knowledge";
import { afterAll, beforeAll, test } from "vitest";
import { erasesEveryTrace, her } from "../core/erase-person.ts";
import { type Server, sql, startPostgres } from "./support/servers.ts";

let postgres: Server;

beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.close());

test("after app.erase(), no table has anything of her", async () => {
  const { address } = postgres;
  async function contents() {
    const tables = await sql<{ name: string }>(
      address,
      "SELECT format('%I.%I', schemaname, tablename) AS name FROM pg_tables WHERE schemaname NOT IN ('pg_catalog', 'information_schema')",
    );
    const rows = await sql<{ row: string }>(
      address,
      tables.map(({ name }) => `SELECT t::text AS row FROM ${name} t`).join(" UNION ALL "),
    );
    // Attachments are shown in hexadecimal.
    return rows.map(({ row }) => row.replace(/(?<=\\x)[\da-f]+/g, (hex) => String(Buffer.from(hex, "hex")))).join("\n");
  }
  const library = knowledge({ index: pgvectorIndex(address) });
  await erasesEveryTrace({ store: postgresStore(address), plugins: [library] }, contents, async () => {
    await library.memories.add("She keeps a quokka", { owner: her });
    await library.documents.ingest({ name: "care.md", data: "Feed the quokka" }, { owner: her });
  });
});
