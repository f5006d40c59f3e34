/** Gemini CLI lists no sessions over ACP, and loading one writes to it. So its files are read directly. */
import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { join, parse } from "node:path";
import type { JsonObject, MediaPart, Part } from "@turnwise/transcript";
import type { AgentProvider, Message, SessionInfo } from "@turnwise/transcript/provider";
import { filesMentioning, pathsIn, removeAll } from "../agent/erase-files.ts";
import { type Environment, pairCalls, readJsonLines, sessionNotFound } from "../agent/index.ts";
import { textsOfUser, titleFrom } from "../agent/stored-history.ts";
import { defined, listOf, objectOf, textOf } from "../http/json.ts";
import { geminiFolder } from "./gemini-files.ts";

interface SessionFile {
  path: string;
  cwd: string;
  updatedAt: number;
}

export function geminiSessions(env: Environment): NonNullable<AgentProvider["sessions"]> {
  const root = (): string => join(geminiFolder(env), "tmp");
  return {
    async list({ cwd, limit = 100 } = {}) {
      const wanted = cwd && [cwd, await realpath(cwd).catch(() => cwd)];
      const found = new Map<string, SessionInfo>();
      for (const file of await sessionFiles(root())) {
        if (found.size >= limit) break;
        if (wanted && !wanted.includes(file.cwd)) continue;
        const { info, messages } = await readSession(file);
        // Gemini writes a file as soon as it starts.
        if (messages.length > 0 && !found.has(info.id)) found.set(info.id, info);
      }
      return [...found.values()];
    },
    resumeArgs: (id) => ["gemini", "--resume", id],
    async load(sessionId) {
      for (const file of await sessionFiles(root())) {
        const session = file.path.endsWith(`-${sessionId.slice(0, 8)}.jsonl`) && (await readSession(file));
        if (session && session.info.id === sessionId && session.messages.length > 0) return session;
      }
      throw sessionNotFound("Gemini CLI", sessionId);
    },
  };
}

/** Removes what Gemini keeps under the session's id, and gives the files that may still hold some of its text. */
export async function eraseGeminiSession(env: Environment, sessionId: string): Promise<string[]> {
  // Gemini's ids are UUIDs. Anything else could name another of its folders.
  if (!/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(sessionId)) return [];
  const left: string[] = [];
  const folders = await readdir(join(geminiFolder(env), "tmp"), { withFileTypes: true }).catch(() => []);
  for (const { parentPath, name } of folders.filter((entry) => entry.isDirectory())) {
    const project = join(parentPath, name);
    const chats = join(project, "chats");
    const subAgents = (await pathsIn(join(chats, sessionId))).map((path) => parse(path).name);
    const outputs = [sessionId, ...subAgents].flatMap((id) => [
      join(project, "logs", `session-${id}.jsonl`),
      join(project, "tool-outputs", `session-${id}`),
    ]);
    // A file's name holds only the start of the id.
    const named = (await pathsIn(chats)).filter((path) => path.includes(`-${sessionId.slice(0, 8)}.json`));
    const histories = await filesMentioning(named, sessionId);
    left.push(...(await removeAll([...outputs, ...histories, join(project, sessionId), join(chats, sessionId)])));
    // What the user typed, if they went on with the session in a terminal. It holds their other sessions too.
    left.push(...(await filesMentioning([join(project, "logs.json")], sessionId)));
  }
  return left;
}

/** Newest first. */
async function sessionFiles(root: string): Promise<SessionFile[]> {
  const files: SessionFile[] = [];
  for (const project of await readdir(root).catch(() => [])) {
    const cwd = (await readFile(join(root, project, ".project_root"), "utf8").catch(() => "")).trim();
    for (const name of await readdir(join(root, project, "chats")).catch(() => [])) {
      const path = join(root, project, "chats", name);
      const file = /^session-.*\.jsonl$/.test(name) && (await stat(path).catch(() => undefined));
      if (file) files.push({ path, cwd, updatedAt: Math.round(file.mtimeMs) });
    }
  }
  return files.sort((a, b) => b.updatedAt - a.updatedAt);
}

async function readSession({ path, cwd, updatedAt }: SessionFile): Promise<{ info: SessionInfo; messages: Message[] }> {
  const metadata: JsonObject = {};
  const records = new Map<unknown, JsonObject>();
  const onDamage = (): void =>
    void records.set(Symbol(), { type: "gemini", content: "[A line of this session's file could not be read.]" });
  let opening: string | undefined;
  const read = (line: JsonObject): void => {
    // Compression replaces the first messages with a summary, so the title is taken as they go by.
    opening ??= openingIn(line);
    apply(line, metadata, records);
  };
  await readJsonLines(path, read, { onDamage });
  const messages = pairCalls([...records.values()].flatMap(messagesOf));
  const title = textOf(metadata.summary) || opening || titleFrom(textsOfUser(messages));
  return { info: defined({ id: textOf(metadata.sessionId), title, cwd: cwd || undefined, updatedAt }), messages };
}

/** `displayContent` is what the user typed, where a command or a file was written out in its place. */
function openingIn({ type, content, displayContent = content }: JsonObject): string | undefined {
  return type === "user" ? titleFrom(textsOfUser(messagesOf({ type, content: displayContent })).slice(-1)) : undefined;
}

/** A line is a message (which replaces an earlier one with its id), a rewind, a patch or metadata. */
function apply(line: JsonObject, metadata: JsonObject, records: Map<unknown, JsonObject>): void {
  if (line.$rewindTo) {
    const ids = [...records.keys()];
    for (const id of ids.slice(Math.max(0, ids.indexOf(line.$rewindTo)))) records.delete(id);
  } else if (line.$patch) {
    const { updates, removeIds, orderIds } = objectOf(line.$patch);
    // Patches of tool results only shorten them to save context, so the originals are kept.
    for (const { id, content } of [line.$patch, ...listOf(updates)].map(objectOf)) {
      if (content !== undefined && records.has(id)) records.set(id, { ...records.get(id), content });
    }
    for (const id of listOf(removeIds)) records.delete(id);
    for (const id of listOf(orderIds)) {
      const record = records.get(id);
      if (record && records.delete(id)) records.set(id, record);
    }
  } else if (line.id) {
    records.set(line.id, line);
  } else {
    const { messages, ...fields } = objectOf(line.$set ?? line);
    Object.assign(metadata, fields);
    if (messages) records.clear();
    for (const record of listOf(messages).map(objectOf)) records.set(record.id, record);
  }
}

function messagesOf({ type, content, displayContent, toolCalls }: JsonObject): Message[] {
  const blocks = (typeof content === "string" ? [{ text: content }] : listOf(content)).map(objectOf);
  if (type === "user") {
    // Results are also stored with their calls.
    if (blocks.some((block) => block.functionResponse)) return [];
    const parts = blocks.flatMap((block): Part[] => {
      const text = textOf(block.text);
      return text && !/^<(session|hook)_context>/.test(text) ? [{ type: "text", text }] : mediaOf(block);
    });
    const typed = textOf(objectOf(listOf(displayContent)[0]).text);
    if (typed.startsWith("/")) parts.unshift({ type: "text", text: typed });
    return parts.length > 0 ? [{ role: "user", parts }] : [];
  }
  const text = blocks.map((block) => (block.thought ? "" : textOf(block.text))).join("");
  const made = listOf(toolCalls).map(objectOf);
  if (type !== "gemini" || (!text && made.length === 0)) return [];
  const calls = made.map(({ id, name, args }) => ({ id: textOf(id), name: textOf(name), input: args ?? {} }));
  return [{ role: "assistant", text, calls }, ...made.filter(({ result }) => result).map(resultOf)];
}

function resultOf({ id, name, status, result }: JsonObject): Message {
  const blocks = listOf(result).map(objectOf);
  const { output, error } = objectOf(
    objectOf(blocks.find((block) => block.functionResponse)?.functionResponse).response,
  );
  const attachments = blocks.flatMap(mediaOf);
  const call = { callId: textOf(id), name: textOf(name) };
  return {
    role: "tool",
    ...call,
    text: textOf(output ?? error),
    isError: status !== "success",
    ...(attachments.length > 0 && { attachments }),
  };
}

function mediaOf({ inlineData }: JsonObject): MediaPart[] {
  const [mediaType, data] = [textOf(objectOf(inlineData).mimeType), textOf(objectOf(inlineData).data)];
  return data ? [{ type: mediaType.startsWith("image/") ? "image" : "file", mediaType, data }] : [];
}
