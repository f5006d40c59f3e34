/** Cline cannot list its sessions over ACP. Each has a folder, with one file about it and one of its messages. */
import { readFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { type JsonObject, type Part, TurnwiseError } from "@turnwise/transcript";
import type { AgentProvider, Message, StoredSession } from "@turnwise/transcript/provider";
import { pathsIn } from "../../agent/erase-files.ts";
import { pairCalls, parseObject } from "../../agent/index.ts";
import { textsOfUser, titleFrom } from "../../agent/stored-history.ts";
import { defined, listOf, objectOf, textOf } from "../../http/json.ts";
import { readSettings } from "./row.ts";
import { fileOf, type SessionFile, sessionsInFiles } from "./session-files.ts";

const ending = ".messages.json";

/** `folder` holds the folders of all sessions. */
export function clineSessions(folder: string): NonNullable<AgentProvider["sessions"]> {
  const paths = async (cwd?: string): Promise<string[]> => {
    const found: string[] = [];
    for (const own of await pathsIn(folder)) {
      if (!cwd || (await about(own)).cwd === cwd) found.push(join(own, basename(own) + ending));
    }
    return found;
  };
  const find = (sessionId: string): Promise<SessionFile | undefined> =>
    fileOf([join(folder, sessionId)], sessionId, ending);
  return sessionsInFiles("Cline", { paths, find }, readSession);
}

/** What a tool gave: text, or an entry for each command or file. */
export function outputIn(result: unknown): string {
  const textIn = ({ result, error, text }: JsonObject): string => textOf(result) || textOf(error) || textOf(text);
  return textOf(result) || [result].flat().map(objectOf).map(textIn).join("\n");
}

function about(folder: string): Promise<JsonObject> {
  return readSettings(join(folder, `${basename(folder)}.json`));
}

async function readSession({ path, updatedAt }: SessionFile): Promise<StoredSession> {
  const stored = parseObject((await readFile(path, "utf8")).trim());
  if (!stored) {
    const remedy = "Try again, since Cline may be writing it, or load another session.";
    throw new TurnwiseError({ code: "invalid-input", problem: `${path} is not whole.`, remedy });
  }
  const { cwd, metadata } = await about(dirname(path));
  const messages = pairCalls(listOf(stored.messages).map(objectOf).flatMap(messagesOf));
  const title = textOf(objectOf(metadata).title) || titleFrom(textsOfUser(messages));
  return { info: defined({ id: basename(path, ending), title, cwd: textOf(cwd), updatedAt }), messages };
}

function messagesOf({ role, content, metadata }: JsonObject): Message[] {
  // Cline's own errors and reminders have a role to be shown in.
  const { displayOnly, displayRole } = objectOf(metadata);
  if (displayOnly || displayRole) return [];
  const blocks = typeof content === "string" ? [{ type: "text", text: content }] : listOf(content).map(objectOf);
  const ofType = (wanted: string): JsonObject[] => blocks.filter(({ type }) => type === wanted);
  if (role === "assistant") {
    const calls = ofType("tool_use").map(({ id, name, input }) => ({ id: textOf(id), name: textOf(name), input }));
    return [
      {
        role,
        text: ofType("text")
          .map(({ text }) => textOf(text))
          .join("\n\n"),
        calls,
      },
    ];
  }
  const results = ofType("tool_result").map(
    ({ tool_use_id: id, name, content: result, is_error }): Message => ({
      role: "tool",
      callId: textOf(id),
      name: textOf(name),
      text: outputIn(result),
      isError: is_error === true || listOf(result).some((entry) => objectOf(entry).success === false),
    }),
  );
  const parts = (blocks as JsonObject[]).flatMap(({ type, text, mediaType, data }): Part[] => {
    if (type === "image" && mediaType && data) return [{ type, mediaType: textOf(mediaType), data: textOf(data) }];
    const typed = textOf(text).replace(/^<user_input\b[^>]*>(.*)<\/user_input>$/s, "$1");
    return typed ? [{ type: "text", text: typed }] : [];
  });
  return parts.length > 0 ? [...results, { role: "user", parts }] : results;
}
