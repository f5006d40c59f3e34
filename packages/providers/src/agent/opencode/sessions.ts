/** OpenCode's history, read from its database: starting its server to ask would change the user's files. */
import { realpath } from "node:fs/promises";
import type { JsonObject } from "@turnwise/transcript";
import type { AgentProvider, SessionInfo, StoredSession } from "@turnwise/transcript/provider";
import { defined, numberOf, objectOf, parseJson, textOf } from "../../http/json.ts";
import type { Environment } from "../options.ts";
import { sessionNotFound } from "../session-file.ts";
import { titleFrom } from "../stored-history.ts";
import { readDatabase, type Statement, versionsIn } from "./database.ts";
import { databaseFiles } from "./files.ts";
import { storedHistory } from "./history.ts";
import { storedHistory2 } from "./history-2.ts";

const firstWords = `SELECT coalesce(data ->> 'text', data ->> 'prompt') FROM part WHERE session_id = session.id
  AND CASE WHEN json_valid(data) THEN data ->> 'type' IN ('text', 'subtask') AND data ->> 'synthetic' IS NOT 1 END
  ORDER BY id LIMIT 1`;
/** A session has a placeholder for a title until a model has written one. */
const sessions = `SELECT id, title, directory, time_updated,
  CASE WHEN title GLOB 'New session - ????-??-??T*' THEN (${firstWords}) END AS first_words FROM session`;
const firstWords2 = `SELECT data ->> 'text' FROM session_message
  WHERE session_id = session_v2.id AND type = 'user' AND json_valid(data) ORDER BY seq LIMIT 1`;
const sessions2 = `SELECT id, title, directory, time_updated,
  CASE WHEN title IS NULL OR title GLOB 'New session - ????-??-??T*' THEN (${firstWords2}) END AS first_words
  FROM session_v2`;
const newest = `WHERE parent_id IS NULL AND time_archived IS NULL AND directory = coalesce(?, directory)
  ORDER BY time_updated DESC, id DESC LIMIT ?`;

export function storedSessions(env: Environment): NonNullable<AgentProvider["sessions"]> {
  return {
    async list({ cwd, limit = 100 } = {}) {
      const directory = cwd ? await realpath(cwd).catch(() => cwd) : null;
      const inFile = async (file: string): Promise<JsonObject[][]> => {
        const selections = (await versionsIn(file)).map((version) => (version === 2 ? sessions2 : sessions));
        return readDatabase(file, ...selections.map((select): Statement => [`${select} ${newest}`, directory, limit]));
      };
      const rows = (await Promise.all((await databaseFiles(env)).map(inFile))).flat(2);
      const all = rows.map(infoOf).sort((a, b) => (b.updatedAt ?? 0) - (a.updatedAt ?? 0));
      return [...Map.groupBy(all, ({ id }) => id).values()].flatMap((copies) => copies.slice(0, 1)).slice(0, limit);
    },
    async load(sessionId) {
      for (const file of await databaseFiles(env)) {
        const copies = (await versionsIn(file)).map((version) =>
          (version === 2 ? loadSecond : loadFirst)(file, sessionId),
        );
        // The user may have gone on with either version's copy.
        const [latest] = (await Promise.all(copies))
          .flat()
          .sort((a, b) => (b.info.updatedAt ?? 0) - (a.info.updatedAt ?? 0));
        if (latest) return latest;
      }
      throw sessionNotFound("OpenCode", sessionId);
    },
  };
}

async function loadFirst(file: string, sessionId: string): Promise<StoredSession[]> {
  const [found = [], messages = [], parts = []] = await readDatabase(
    file,
    [`${sessions} WHERE id = ?`, sessionId],
    ["SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id", sessionId],
    ["SELECT id, message_id, data FROM part WHERE session_id = ? ORDER BY id", sessionId],
  );
  const partsOf = Map.groupBy(parts, ({ message_id }) => message_id);
  const stored = messages.map((row) => ({ info: recordOf(row), parts: partsOf.get(row.id)?.map(recordOf) }));
  return found.map((session) => ({ info: infoOf(session), ...storedHistory(stored) }));
}

async function loadSecond(file: string, sessionId: string): Promise<StoredSession[]> {
  const [found = [], messages = [], parts = [], files = []] = await readDatabase(
    file,
    [`${sessions2} WHERE id = ?`, sessionId],
    ["SELECT id, type, data FROM session_message WHERE session_id = ? ORDER BY seq", sessionId],
    ["SELECT message_id, data FROM session_part WHERE session_id = ? ORDER BY ordinal", sessionId],
    ["SELECT hash, data FROM blob WHERE hash IN (SELECT hash FROM blob_ref WHERE session_id = ?)", sessionId],
  );
  // An answer has rows for its parts until it is complete.
  const partsOf = Map.groupBy(parts, ({ message_id }) => message_id);
  const stored = messages.map((row) => {
    const content = partsOf.get(row.id)?.map(recordOf);
    return { ...recordOf(row), type: row.type, ...(content && { content }) };
  });
  const blobs = new Map(
    files.map(({ hash, data }) => [`media:${hash}`, Buffer.from(data as Uint8Array).toString("base64")]),
  );
  return found.map((session) => ({ info: infoOf(session), ...storedHistory2(stored, blobs) }));
}

function recordOf({ id, data }: JsonObject): JsonObject {
  return { ...objectOf(parseJson(textOf(data))), id };
}

function infoOf({ id, title, directory, time_updated, first_words }: JsonObject): SessionInfo {
  return defined({
    id: textOf(id),
    title: titleFrom([textOf(first_words)]) ?? (textOf(title) || undefined),
    cwd: textOf(directory),
    updatedAt: numberOf(time_updated),
  });
}
