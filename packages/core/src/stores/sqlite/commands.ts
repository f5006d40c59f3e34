import type { Command, CommandQuery } from "@turnwise/transcript/store";
import { escaped } from "../columns.ts";
import { COMMAND_TYPES } from "../command-types.ts";
import type { Database } from "./database.ts";
import { COMMAND_TYPE } from "./schema.ts";

export async function readCommands(
  database: Database,
  conversationId: string,
  query: CommandQuery,
): Promise<Command[]> {
  const { from, id, types, only } = query;
  // The index is in order of position within each type. So one type is named outright, which saves a sort, and a read
  // from a position names them all, which saves a pass over the commands before it.
  const named = types ?? (from === undefined ? undefined : COMMAND_TYPES);
  const conditions = [
    ["conversations.id = ?", escaped(conversationId)],
    [
      "position >= coalesce((SELECT position FROM commands WHERE conversation = key AND id = ?), 0)",
      from && escaped(from),
    ],
    ["commands.id = ?", id && escaped(id)],
    named?.length === 1
      ? [`${COMMAND_TYPE} = ?`, named[0]]
      : [`${COMMAND_TYPE} IN (SELECT value FROM json_each(?))`, named && JSON.stringify(named)],
  ].filter((condition): condition is [string, string] => condition[1] !== undefined);
  const sql = `SELECT body FROM commands JOIN conversations ON key = conversation
    WHERE ${conditions.map(([condition]) => condition).join(" AND ")}
    ORDER BY position ${only === "last" ? "DESC" : ""} ${only ? "LIMIT 1" : ""}`;
  const rows = await database.read(() => database.all<{ body: string }>(sql, ...conditions.map(([, value]) => value)));
  return rows.map(({ body }) => JSON.parse(body));
}
