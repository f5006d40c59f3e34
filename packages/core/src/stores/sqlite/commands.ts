import type { Command, CommandQuery } from "@turnwise/transcript/store";
import { escaped } from "../columns.ts";
import type { Database } from "./database.ts";

/** A command's text starts with `{"type":"`, so its type is found without parsing it. */
const TYPE = `substr(body, 10, instr(substr(body, 10, 16), '"') - 1)`;

export async function readCommands(
  database: Database,
  conversationId: string,
  query: CommandQuery,
): Promise<Command[]> {
  const { from, id, types, only } = query;
  const conditions = [
    ["conversations.id = ?", escaped(conversationId)],
    [
      "position >= coalesce((SELECT position FROM commands WHERE conversation = key AND id = ?), 0)",
      from && escaped(from),
    ],
    ["commands.id = ?", id && escaped(id)],
    [`${TYPE} IN (SELECT value FROM json_each(?))`, types && JSON.stringify(types)],
  ].filter((condition): condition is [string, string] => condition[1] !== undefined);
  const sql = `SELECT body FROM commands JOIN conversations ON key = conversation
    WHERE ${conditions.map(([condition]) => condition).join(" AND ")}
    ORDER BY position ${only === "last" ? "DESC" : ""} ${only ? "LIMIT 1" : ""}`;
  const rows = await database.read(() => database.all<{ body: string }>(sql, ...conditions.map(([, value]) => value)));
  return rows.map(({ body }) => JSON.parse(body));
}
