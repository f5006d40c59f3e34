/** What Codex can tell without a turn: its models, its sign-in and its stored sessions. */
import { isTurnwiseError } from "@turnwise/transcript";
import type { ModelInfo, SessionInfo, StoredSession } from "@turnwise/transcript/provider";
import { pairCalls, readJsonLines, sessionNotFound } from "../agent/index.ts";
import { type Stored, withSummary } from "../agent/stored-history.ts";
import { fromItem, type ResponseItem, skillIn } from "./history.ts";
import { type Config, program, type ThreadInfo } from "./protocol.ts";
import type { AppServer } from "./server.ts";

interface Model {
  id: string;
  displayName?: string;
  isDefault?: boolean;
  supportedReasoningEfforts?: { reasoningEffort: string }[];
}

/** Codex's catalog, and the configured model, which a custom provider's is missing from. */
export async function listModels(server: AppServer): Promise<ModelInfo[]> {
  const { config } = await server.request<{ config: Config }>("config/read", {});
  const models = await server.list<Model>("model/list", {});
  if (config.model && !models.some(({ id }) => id === config.model)) models.unshift({ id: config.model });
  return models.map(({ id, displayName, isDefault, supportedReasoningEfforts }) => ({
    id,
    name: displayName ?? id,
    isDefault: config.model ? id === config.model : isDefault === true,
    efforts: supportedReasoningEfforts?.map(({ reasoningEffort }) => reasoningEffort) ?? [],
  }));
}

/** With a custom provider, Codex cannot say. */
export async function isSignedIn(server: AppServer): Promise<boolean | undefined> {
  const reply = await server.request<{ account: unknown; requiresOpenaiAuth: boolean }>("account/read", {});
  return reply.requiresOpenaiAuth ? Boolean(reply.account) : undefined;
}

export async function listSessions(
  server: AppServer,
  { cwd, limit = 100 }: { cwd?: string; limit?: number } = {},
): Promise<SessionInfo[]> {
  // By default Codex lists only interactive sessions of the current provider.
  const filter = {
    cwd,
    sortKey: "updated_at",
    modelProviders: [],
    sourceKinds: ["cli", "vscode", "exec", "appServer"],
  };
  return (await server.list<ThreadInfo>("thread/list", filter, limit)).map(infoOf);
}

export async function loadSession(server: AppServer, threadId: string): Promise<StoredSession> {
  const thread = await readThread(server, threadId);
  return { info: infoOf(thread), ...withSummary(await readRollout(server, thread, Infinity), pairCalls) };
}

async function readThread(server: AppServer, threadId: string): Promise<ThreadInfo> {
  try {
    return (await server.request<{ thread: ThreadInfo }>("thread/read", { threadId })).thread;
  } catch (error) {
    throw isTurnwiseError(error, "bad-request") ? sessionNotFound(program.name, threadId) : error;
  }
}

interface RolloutLine {
  type?: string;
  ordinal?: number;
  metadata?: { compaction_output?: boolean };
  payload?: ResponseItem & {
    history_base?: { thread_id: string; end_ordinal_exclusive: number };
    num_turns?: number;
    /** Of a compaction: its summary. It is empty if the service encrypted it. */
    message?: string;
  };
}

/** Reads the file, because the protocol's history leaves out what was seeded. A fork's file begins where it forked. */
async function readRollout(server: AppServer, { id, path }: ThreadInfo, end: number): Promise<Stored[]> {
  if (!path) throw sessionNotFound(program.name, id);
  const messages: Stored[] = [];
  let base: NonNullable<RolloutLine["payload"]>["history_base"];
  await readJsonLines(path, ({ type, ordinal = 0, payload, metadata }: RolloutLine) => {
    if (!payload || ordinal >= end) return;
    if (type === "session_meta") base ??= payload.history_base;
    if (payload.type === "thread_rolled_back") dropTurns(messages, payload.num_turns ?? 0);
    if (type === "compacted") messages.push({ role: "summary", text: payload.message ?? "" });
    if (type !== "response_item" || metadata?.compaction_output) return;
    const [message, last] = [fromItem(payload), messages.at(-1)];
    if (message) messages.push(message);
    else if (last?.role === "user") last.parts.push(...skillIn(payload));
  }).catch((error) => {
    throw error.code === "ENOENT" ? sessionNotFound(program.name, id) : error;
  });
  if (!base || base.thread_id === id) return messages;
  const earlier = await readRollout(
    server,
    await readThread(server, base.thread_id),
    Math.min(end, base.end_ordinal_exclusive),
  );
  return [...earlier, ...messages];
}

function dropTurns(messages: Stored[], count: number): void {
  for (let left = count; left > 0 && messages.length > 0; ) if (messages.pop()?.role === "user") left--;
}

function infoOf({ id, name, preview, cwd, updatedAt }: ThreadInfo): SessionInfo {
  return { id, title: name || preview || undefined, cwd, updatedAt: updatedAt && updatedAt * 1000 };
}
