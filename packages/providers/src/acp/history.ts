import { type JsonObject, type Part, TurnwiseError } from "@turnwise/transcript";
import type { Message, SessionInfo } from "@turnwise/transcript/provider";
import { sessionNotFound } from "../agent/session-file.ts";
import { defined, listOf, objectOf, textOf } from "../http/json.ts";
import { attachmentsOf, imageOf, inputOf, mergeCall, outputOf } from "./calls.ts";
import type { Connection } from "./connection.ts";

export async function listSessions(connection: Connection, name: string, cwd?: string): Promise<SessionInfo[]> {
  if (!connection.offers("list")) {
    const problem = `${name} does not list its sessions over ACP.`;
    throw new TurnwiseError({ code: "unsupported", problem, remedy: "Use its own command for that." });
  }
  const sessions = new Map<string, SessionInfo>();
  const cursors = new Set<string | undefined>();
  for (let cursor: string | undefined; !cursors.has(cursor); ) {
    cursors.add(cursor);
    const page = await connection.request("session/list", { cwd, cursor });
    for (const session of listOf(page.sessions).map(objectOf)) {
      const [id, title, updatedAt] = [
        textOf(session.sessionId),
        textOf(session.title),
        Date.parse(textOf(session.updatedAt)),
      ];
      sessions.set(
        id,
        defined({ id, title: title || undefined, cwd: textOf(session.cwd), updatedAt: updatedAt || undefined }),
      );
    }
    cursor = textOf(page.nextCursor) || undefined;
  }
  return [...sessions.values()].sort((a, b) => (b.updatedAt ?? 0) - (a.updatedAt ?? 0));
}

/** ACP does not say where an agent keeps a session, so no file can be named. */
export async function deleteSession(connection: Connection, name: string, sessionId: string): Promise<string[]> {
  if (!connection.offers("delete")) {
    const problem = `${name} does not delete its sessions over ACP.`;
    throw new TurnwiseError({ code: "unsupported", problem, remedy: "Use its own command for that." });
  }
  await connection.request("session/delete", { sessionId });
  return [];
}

/** Give it a process of its own: loading a session that is open would take it over. */
export async function loadSession(
  connection: Connection,
  name: string,
  sessionId: string,
): Promise<{ info: SessionInfo; messages: Message[] }> {
  // Loading needs the session's directory.
  const info = (await listSessions(connection, name)).find(({ id }) => id === sessionId);
  if (!info) throw sessionNotFound(name, sessionId);
  const updates: JsonObject[] = [];
  connection.listeners.set(sessionId, { update: (update) => updates.push(update) });
  await connection.request("session/load", { sessionId, cwd: info.cwd, mcpServers: [] });
  return { info, messages: replayed(updates) };
}

type Said =
  | { role: "user"; messageId: unknown; parts: Part[] }
  | { role: "assistant"; text: string; reasoning: string; calls: { call: JsonObject }[] };

/** The messages in the updates that `session/load` replays. */
export function replayed(updates: readonly JsonObject[]): Message[] {
  const said: Said[] = [];
  const calls = new Map<unknown, { call: JsonObject }>();
  const assistant = (afterCalls: boolean): Extract<Said, { role: "assistant" }> => {
    const last = said.at(-1);
    if (last?.role === "assistant" && (afterCalls || last.calls.length === 0)) return last;
    said.push({ role: "assistant", text: "", reasoning: "", calls: [] });
    return assistant(true);
  };
  for (const update of updates) {
    const { sessionUpdate: kind, toolCallId, messageId } = update;
    const content = objectOf(update.content);
    const text = textOf(content.text);
    if (kind === "user_message_chunk") {
      const parts: Part[] = text ? [{ type: "text", text }] : imageOf(content);
      const last = said.at(-1);
      if (last?.role === "user" && last.messageId === messageId) last.parts.push(...parts);
      else if (parts.length > 0) said.push({ role: "user", messageId, parts });
    } else if (text && kind === "agent_message_chunk") assistant(false).text += text;
    else if (text && kind === "agent_thought_chunk") assistant(false).reasoning += text;
    else if (kind === "tool_call") {
      const entry = { call: mergeCall(undefined, update) };
      calls.set(toolCallId, entry);
      assistant(true).calls.push(entry);
    } else if (kind === "tool_call_update") {
      const entry = calls.get(toolCallId);
      if (entry) entry.call = mergeCall(entry.call, update);
    }
  }
  return said.flatMap((message, index): Message[] => {
    if (message.role === "user") return [{ role: "user", parts: message.parts }];
    // Numbered, since models reuse their own ids.
    const made = message.calls.map(({ call }, place) => ({
      call,
      id: `call${index}x${place}`,
      name: textOf(call.name),
    }));
    const asked = made.map(({ call, id, name }) => ({ id, name, input: inputOf(call) }));
    const results = made.map(({ call, id, name }): Message => {
      const isError = call.status !== "completed";
      return defined({
        role: "tool",
        callId: id,
        name,
        text: outputOf(call),
        isError,
        attachments: attachmentsOf(call),
      });
    });
    return [
      defined({ role: "assistant", text: message.text, reasoning: message.reasoning || undefined, calls: asked }),
      ...results,
    ];
  });
}
