/** Loading a session over ACP makes Droid write to it. So its files are read directly. */
import { basename, join } from "node:path";
import type { JsonObject, Part } from "@turnwise/transcript";
import type { AgentProvider, Message, StoredSession } from "@turnwise/transcript/provider";
import { pairCalls, readJsonLines } from "../../agent/index.ts";
import { textsOfUser, titleFrom } from "../../agent/stored-history.ts";
import { defined, listOf, numberOf, objectOf, textOf } from "../../http/json.ts";
import type { SessionTokens } from "../token-count.ts";
import { readSettings } from "./row.ts";
import { fileOf, inJsonLines, projectFolders, type SessionFile, sessionsInFiles } from "./session-files.ts";

/** `home` is Droid's own folder. */
export function droidSessions(home: string): NonNullable<AgentProvider["sessions"]> {
  return sessionsInFiles(
    "Droid",
    inJsonLines((cwd) => projectFolders(join(home, "sessions"), cwd)),
    readSession,
  );
}

export async function tokensOf(home: string, sessionId: string): Promise<SessionTokens> {
  const file = await fileOf(await projectFolders(join(home, "sessions")), sessionId);
  // Read first, so that the figures are at least as new as the title.
  let hasTitle = false;
  if (file) await readJsonLines(file.path, (entry) => (hasTitle ||= "sessionTitleAutoStage" in entry), { end: 8192 });
  const settings = await readSettings(file?.path.replace(/\.jsonl$/, ".settings.json"));
  const [output, last] = [settings.tokenUsage, settings.lastCallTokenUsage].map((each) =>
    numberOf(objectOf(each).outputTokens),
  );
  // Droid notices a cut by itself on Factory's own models, whose titles another model makes.
  const isCustom = textOf(settings.model).startsWith("custom:");
  if (!isCustom || (output && last && output > last)) return { output, isTitleOnly: false };
  return { output, isTitleOnly: hasTitle ? Boolean(output) : undefined };
}

async function readSession({ path, updatedAt }: SessionFile): Promise<StoredSession> {
  let start: JsonObject = {};
  const stored: Message[] = [];
  await readJsonLines(path, (entry) => {
    if (entry.type === "session_start") start = entry;
    // Droid puts what it tells its model about the folder in a message of the user's.
    if (entry.type === "message" && !textOf(entry.id).startsWith("context-"))
      stored.push(...messagesOf(objectOf(entry.message)));
  });
  const messages = pairCalls(stored);
  const title = textOf(start.title) || titleFrom(textsOfUser(messages));
  return { info: defined({ id: basename(path, ".jsonl"), title, cwd: textOf(start.cwd), updatedAt }), messages };
}

function messagesOf({ role, content, visibility }: JsonObject): Message[] {
  if (visibility === "user_only") return [];
  const blocks = blocksIn(content);
  const ofType = (wanted: string): JsonObject[] => blocks.filter(({ type }) => type === wanted);
  if (role === "assistant") {
    const calls = ofType("tool_use").map(({ id, name, input }) => ({ id: textOf(id), name: textOf(name), input }));
    return [{ role, text: textIn(blocks), calls }];
  }
  const results = ofType("tool_result").map(
    ({ tool_use_id: id, content: result, is_error }): Message => ({
      role: "tool",
      callId: textOf(id),
      name: "",
      text: textIn(blocksIn(result)),
      isError: is_error === true,
    }),
  );
  if (results.length > 0 || visibility === "llm_only") return results;
  const parts = blocks.flatMap(({ type, text, source }): Part[] => {
    const { media_type, data } = objectOf(source);
    if (type === "image" && media_type && data) return [{ type, mediaType: textOf(media_type), data: textOf(data) }];
    return text ? [{ type: "text", text: textOf(text) }] : [];
  });
  return parts.length > 0 ? [{ role: "user", parts }] : [];
}

function blocksIn(content: unknown): JsonObject[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : listOf(content).map(objectOf);
}

function textIn(blocks: JsonObject[]): string {
  return blocks.flatMap(({ text }) => textOf(text) || []).join("\n\n");
}
