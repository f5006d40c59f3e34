/** Claude Code's own history. Its protocol has no request for it, so this reads its files. */
import { readdir, realpath, stat } from "node:fs/promises";
import { basename, join } from "node:path";
import { TurnwiseError } from "@turnwise/transcript";
import type { SessionInfo, StoredSession } from "@turnwise/transcript/provider";
import { pairCalls, readJsonLines, sessionNotFound } from "../agent/index.ts";
import { type Stored, textsOfUser, titleFrom, withSummary } from "../agent/stored-history.ts";
import { blocksOf, fromApiMessage } from "./history.ts";
import { type ApiMessage, program } from "./protocol.ts";

interface Entry {
  type?: string;
  uuid?: string;
  parentUuid?: string | null;
  /** On a compaction's boundary: what came before it. */
  logicalParentUuid?: string;
  /** On a boundary too: the earlier messages that stay beside the summary. */
  compactMetadata?: { preservedSegment?: { headUuid?: string }; preservedMessages?: { uuids?: string[] } };
  isSidechain?: boolean;
  isMeta?: boolean;
  isCompactSummary?: boolean;
  cwd?: string;
  message?: ApiMessage;
  attachment?: { type: string; prompt?: ApiMessage["content"] };
  customTitle?: string;
  aiTitle?: string;
}

export interface SessionFile {
  id: string;
  path: string;
  size: number;
  updatedAt: number;
}

/** A list reads this much of each end of a file. */
const glimpseBytes = 256 * 1024;

export function isSessionId(text: string): boolean {
  return /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(text);
}

export async function listSessions(
  config: string,
  { cwd, limit = 100 }: { cwd?: string; limit?: number } = {},
): Promise<SessionInfo[]> {
  const wanted = cwd && (await realpath(cwd).catch(() => cwd));
  // A long name is cut and given a hash, and two paths may share a name, so each file's own `cwd` has the last word.
  const prefix = wanted?.replace(/[^a-z\d]/gi, "-").slice(0, 200) ?? "";
  const sessions: SessionInfo[] = [];
  for (const file of await sessionFiles(config, prefix)) {
    if (sessions.length >= limit) break;
    const entries: Entry[] = [];
    const keep = (entry: Entry): void => void entries.push(entry);
    await readJsonLines(file.path, keep, { end: glimpseBytes }).catch(() => {});
    if (file.size > glimpseBytes)
      await readJsonLines(file.path, keep, { start: file.size - glimpseBytes }).catch(() => {});
    const info = infoOf(file, entries);
    if (info.cwd !== undefined && (!wanted || info.cwd === wanted)) sessions.push(info);
  }
  return sessions;
}

export async function loadSession(config: string, sessionId: string): Promise<StoredSession> {
  const [file] = await sessionFiles(config, "", sessionId);
  if (!file) throw sessionNotFound(program.name, sessionId);
  const entries: Entry[] = [];
  await readJsonLines(file.path, (entry: Entry) => {
    if (entry.uuid || entry.customTitle || entry.aiTitle) entries.push(entry);
  });
  if (entries.length === 0) {
    const problem = `${file.path} has no messages that can be read as JSON lines.`;
    throw new TurnwiseError({ code: "invalid-input", problem, remedy: "Restore the file, or load another session." });
  }
  return {
    info: infoOf(file, entries),
    ...withSummary(storedIn(withSummaryInPlace(currentBranch(entries))), pairCalls),
  };
}

/** Newest first. */
export async function sessionFiles(config: string, folderPrefix: string, onlyId?: string): Promise<SessionFile[]> {
  const projects = join(config, "projects");
  const namesIn = (folder: string): Promise<string[]> => readdir(folder).catch(() => []);
  const files: SessionFile[] = [];
  for (const project of (await namesIn(projects)).filter((name) => name.startsWith(folderPrefix))) {
    for (const name of await namesIn(join(projects, project))) {
      const id = basename(name, ".jsonl");
      if (id === name || !isSessionId(id) || (onlyId !== undefined && id !== onlyId.toLowerCase())) continue;
      const path = join(projects, project, name);
      const stats = await stat(path).catch(() => undefined);
      if (stats?.isFile()) files.push({ id, path, size: stats.size, updatedAt: Math.round(stats.mtimeMs) });
    }
  }
  return files.sort((a, b) => b.updatedAt - a.updatedAt);
}

/** The entries that lead to the last one. A rewind leaves abandoned branches in the file. */
function currentBranch(all: Entry[]): Entry[] {
  const entries = new Map(
    all.filter(({ uuid, isSidechain }) => uuid && !isSidechain).map((entry) => [entry.uuid, entry]),
  );
  const branch = new Set<Entry>();
  const ordered = [...entries.values()];
  const previous = new Map(ordered.map((entry, index) => [entry, ordered[index - 1]]));
  for (let entry = ordered.at(-1); entry && !branch.has(entry); ) {
    branch.add(entry);
    const parent: string | undefined = entry.parentUuid ?? entry.logicalParentUuid;
    // A line that a crash cut must not take all that came before it along.
    entry = parent ? (entries.get(parent) ?? previous.get(entry)) : undefined;
  }
  // Parallel calls and their results hang off the chain sideways. Results with no call are dropped on pairing.
  const answers = new Set([...branch].flatMap(({ message }) => message?.id ?? []));
  const isResult = ({ message }: Entry): boolean => blocksOf(message?.content)[0]?.type === "tool_result";
  return ordered.filter((each) => branch.has(each) || answers.has(each.message?.id ?? "") || isResult(each));
}

/** The last summary is stored after the messages that stay beside it, though it stands for those before them. */
function withSummaryInPlace(branch: Entry[]): Entry[] {
  const index = branch.findLastIndex(({ isCompactSummary }) => isCompactSummary);
  const { preservedSegment, preservedMessages } =
    branch.findLast((each) => each.compactMetadata)?.compactMetadata ?? {};
  const kept = new Set([preservedSegment?.headUuid, ...(preservedMessages?.uuids ?? [])]);
  const firstKept = branch.findIndex(({ uuid }) => kept.has(uuid));
  if (firstKept < 0 || firstKept > index) return branch;
  const keptEntries = branch.slice(firstKept, index).filter(({ isCompactSummary }) => !isCompactSummary);
  return [...branch.slice(0, firstKept), branch[index] as Entry, ...keptEntries, ...branch.slice(index + 1)];
}

/** The prompt that a slash command stands for is stored after it, as a message that the terminal hides. */
function storedIn(entries: Entry[]): Stored[] {
  const hidden = Map.groupBy(
    entries.filter(({ isMeta }) => isMeta),
    ({ parentUuid }) => parentUuid,
  );
  return entries.flatMap((entry): Stored[] => {
    const typed = commandIn(entry);
    if (!typed) return messagesOf(entry);
    const prompt = (hidden.get(entry.uuid) ?? []).flatMap(({ message }) => (message ? fromApiMessage(message) : []));
    // One such as `/model` only works the terminal. It has no prompt, and its tags come in another order.
    if (prompt.length === 0 && !textIn(entry).startsWith("<command-message>")) return [];
    const parts = [...messagesOf(entry), ...prompt].flatMap((each) => (each.role === "user" ? each.parts : []));
    return [{ role: "user", parts: [{ type: "text", text: typed }, ...parts] }];
  });
}

/** A slash command as the user typed it. */
function commandIn({ message, isMeta }: Entry): string | undefined {
  if (message?.role !== "user" || isMeta) return undefined;
  const tags = blocksOf(message.content).find(({ text }) => text?.startsWith("<command-"))?.text ?? "";
  const name = /<command-name>\/?(.*)<\/command-name>/.exec(tags)?.[1];
  const words = /<command-args>(.*)<\/command-args>/s.exec(tags)?.[1] ?? "";
  return name && `/${name} ${words}`.trim();
}

function textIn({ message }: Entry): string {
  return blocksOf(message?.content)
    .flatMap(({ text }) => text ?? [])
    .join("\n");
}

function messagesOf(entry: Entry): Stored[] {
  const { message, attachment, isMeta, isCompactSummary } = entry;
  if (isCompactSummary) return [{ role: "summary", text: textIn(entry) }];
  // This is how a steering message is stored.
  if (attachment?.type === "queued_command") return fromApiMessage({ role: "user", content: attachment.prompt });
  return message && !isMeta ? fromApiMessage(message) : [];
}

function infoOf({ id, updatedAt }: SessionFile, entries: Entry[]): SessionInfo {
  const named = entries.findLast(({ customTitle }) => customTitle) ?? entries.findLast(({ aiTitle }) => aiTitle);
  const stored = storedIn(entries.filter(({ uuid, isSidechain }) => uuid && !isSidechain));
  const title = named?.customTitle ?? named?.aiTitle ?? titleFrom(textsOfUser(stored));
  return { id, title, cwd: entries.find(({ cwd }) => cwd)?.cwd, updatedAt };
}
