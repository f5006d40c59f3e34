/** OpenCode's history, read from its database: starting its server to ask would change the user's files. */
import { realpath } from "node:fs/promises";
import type { JsonObject } from "@turnwise/transcript";
import type { AgentProvider, SessionInfo } from "@turnwise/transcript/provider";
import { defined, numberOf, objectOf, parseJson, textOf } from "../../http/json.ts";
import type { Environment } from "../options.ts";
import { sessionNotFound } from "../session-file.ts";
import { titleFrom } from "../stored-history.ts";
import { readDatabase } from "./database.ts";
import { databaseFiles } from "./files.ts";
import { storedHistory } from "./history.ts";

const firstWords = `SELECT coalesce(data ->> 'text', data ->> 'prompt') FROM part WHERE session_id = session.id
  AND CASE WHEN json_valid(data) THEN data ->> 'type' IN ('text', 'subtask') AND data ->> 'synthetic' IS NOT 1 END
  ORDER BY id LIMIT 1`;
/** A session has a placeholder for a title until a model has written one. */
const sessions = `SELECT id, title, directory, time_updated,
  CASE WHEN title GLOB 'New session - ????-??-??T*' THEN (${firstWords}) END AS first_words FROM session`;
const newest = `${sessions} WHERE parent_id IS NULL AND time_archived IS NULL AND directory = coalesce(?, directory)
  ORDER BY time_updated DESC, id DESC LIMIT ?`;

export function storedSessions(env: Environment): NonNullable<AgentProvider["sessions"]> {
  return {
    async list({ cwd, limit = 100 } = {}) {
      const directory = cwd ? await realpath(cwd).catch(() => cwd) : null;
      const files = await databaseFiles(env);
      const rows = (await Promise.all(files.map((file) => readDatabase(file, [newest, directory, limit])))).flat(2);
      return rows
        .map(infoOf)
        .sort((a, b) => (b.updatedAt ?? 0) - (a.updatedAt ?? 0))
        .slice(0, limit);
    },
    async load(sessionId) {
      for (const file of await databaseFiles(env)) {
        const [[session] = [], messages = [], parts = []] = await readDatabase(
          file,
          [`${sessions} WHERE id = ?`, sessionId],
          ["SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id", sessionId],
          ["SELECT id, message_id, data FROM part WHERE session_id = ? ORDER BY id", sessionId],
        );
        if (!session) continue;
        const partsOf = Map.groupBy(parts, ({ message_id }) => message_id);
        const stored = messages.map((row) => ({ info: recordOf(row), parts: partsOf.get(row.id)?.map(recordOf) }));
        return { info: infoOf(session), ...storedHistory(stored) };
      }
      throw sessionNotFound("OpenCode", sessionId);
    },
  };
}

function recordOf({ id, data }: JsonObject): JsonObject {
  return { ...objectOf(parseJson(textOf(data))), id };
}

function infoOf({ id, title, directory, time_updated, first_words }: JsonObject): SessionInfo {
  return defined({
    id: textOf(id),
    title: titleFrom([textOf(first_words)]) ?? textOf(title),
    cwd: textOf(directory),
    updatedAt: numberOf(time_updated),
  });
}
