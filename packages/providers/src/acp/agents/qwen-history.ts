/** Over ACP, Qwen Code lists only one folder's sessions, and loading one writes to it. So its files are read directly. */
import { basename, join } from "node:path";
import type { JsonObject, Part } from "@turnwise/transcript";
import type { AgentProvider, Message, StoredSession } from "@turnwise/transcript/provider";
import { pairCalls, readJsonLines } from "../../agent/index.ts";
import { textsOfUser, titleFrom } from "../../agent/stored-history.ts";
import { defined, listOf, objectOf, textOf } from "../../http/json.ts";
import { fileOf, inJsonLines, projectFolders, type SessionFile, sessionsInFiles } from "./session-files.ts";

/** `home` is Qwen's own folder. */
export function qwenSessions(home: string): NonNullable<AgentProvider["sessions"]> {
  return sessionsInFiles(
    "Qwen Code",
    inJsonLines((cwd) => chatFolders(home, cwd)),
    readSession,
  );
}

/**
 * When its model's stream stops short, Qwen calls the model again with no sign over ACP, so both texts run together.
 * Its file has each attempt, and the answer that it kept. Gives that answer, if `shown` began with a dropped attempt.
 */
export async function keptAnswer(home: string, sessionId: string, shown: string): Promise<string | undefined> {
  const file = await fileOf(await chatFolders(home), sessionId);
  if (!file) return undefined;
  let attempts: string[] = [];
  let kept: string | undefined;
  const visit = (entry: JsonObject): void => {
    const attempt = textOf(objectOf(objectOf(entry.systemPayload).uiEvent).response_text);
    if (attempt) attempts.push(attempt);
    if (!entry.message) return;
    // Qwen shortens a long attempt in its file.
    const isRetried = attempts.slice(0, -1).some((text) => shown.startsWith(text.slice(0, 200)));
    kept = entry.type === "assistant" && isRetried ? textIn(partsOf(entry)) : undefined;
    attempts = [];
  };
  await readJsonLines(file.path, visit, { start: Math.max(file.size - 2 ** 18 - shown.length * 12, 0) });
  return kept && kept !== shown && shown.trimEnd().endsWith(kept.trimEnd()) ? kept : undefined;
}

async function chatFolders(home: string, cwd?: string): Promise<string[]> {
  return (await projectFolders(join(home, "projects"), cwd)).map((folder) => join(folder, "chats"));
}

async function readSession({ path, updatedAt }: SessionFile): Promise<StoredSession> {
  const entries = new Map<unknown, JsonObject>();
  await readJsonLines(path, (entry) => {
    // One message may be written in pieces.
    const earlier = entries.get(entry.uuid);
    entries.set(entry.uuid, earlier ? { ...earlier, message: { parts: [earlier, entry].flatMap(partsOf) } } : entry);
  });
  // What the user rewound stays in the file, but is no ancestor of the last entry.
  const kept = new Set<JsonObject>();
  for (let entry = [...entries.values()].at(-1); entry && !kept.has(entry); entry = entries.get(entry.parentUuid))
    kept.add(entry);
  const chain = [...kept].reverse();
  const messages = pairCalls(chain.flatMap(messagesOf));
  const [id, title, cwd] = [basename(path, ".jsonl"), titleFrom(textsOfUser(messages)), textOf(chain[0]?.cwd)];
  return { info: defined({ id, title, cwd, updatedAt }), messages };
}

function partsOf({ message }: JsonObject): JsonObject[] {
  return listOf(objectOf(message).parts).map(objectOf);
}

function textIn(parts: JsonObject[]): string {
  return parts.map(({ text, thought }) => (thought ? "" : textOf(text))).join("");
}

function messagesOf(entry: JsonObject): Message[] {
  const parts = partsOf(entry);
  const each = (key: string): JsonObject[] => parts.flatMap((part) => (part[key] ? [objectOf(part[key])] : []));
  if (entry.type === "assistant") {
    const calls = each("functionCall").map(({ id, name, args }) => ({
      id: textOf(id),
      name: textOf(name),
      input: args,
    }));
    return [{ role: "assistant", text: textIn(parts), calls }];
  }
  if (entry.type === "tool_result") {
    return each("functionResponse").map(({ id, name, response }) => {
      const { output, error } = objectOf(response);
      return { role: "tool", callId: textOf(id), name: textOf(name), text: textOf(error ?? output), isError: !!error };
    });
  }
  const said = parts.flatMap(({ text, inlineData }): Part[] => {
    const [mediaType, data] = [textOf(objectOf(inlineData).mimeType), textOf(objectOf(inlineData).data)];
    if (mediaType.startsWith("image/")) return [{ type: "image", mediaType, data }];
    return text ? [{ type: "text", text: textOf(text) }] : [];
  });
  return entry.type === "user" && said.length > 0 ? [{ role: "user", parts: said }] : [];
}
