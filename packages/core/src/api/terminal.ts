/** A conversation and an agent's own terminal. Only one of them ever writes to a session. */

import { TurnwiseError, type TurnwiseEvent } from "@turnwise/transcript";
import type { ResumeCommand } from "@turnwise/transcript/reports";
import { newsIn } from "../log/followed.ts";
import { Journal } from "../log/journal.ts";
import type { Ledger } from "../log/ledger.ts";
import type { ConversationHead } from "../log/lookup.ts";
import { readTerminalTurns, writeTerminalTurns } from "../schedule/terminal-turns.ts";
import { folderOf } from "../turn/info.ts";
import { whileIdle } from "./archive/idle.ts";
import type { Runtime } from "./runtime.ts";

/** Resolves to the number of turns that were brought in. The lease is taken only if there are some. */
export async function sync(runtime: Runtime, conversation: ConversationHead): Promise<number> {
  const { store, closing } = runtime;
  const { id: conversationId, status } = conversation;
  if (status !== "idle") return 0;
  const has = async (type: TurnwiseEvent["type"]): Promise<boolean> =>
    (await store.scan({ types: [type], conversationId, limit: 1 })).items.length > 0;
  // An import of version 0.1 is a copy that has only a binding.
  const mayBeImport = async (): Promise<unknown> =>
    (await store.read(conversationId, { limit: 1 }))[0]?.copied && has("session.bound");
  if (!(await has("session.followed")) && !(await mayBeImport())) return 0;
  const followed = await runtime.engine.leases.followedBy(conversation);
  const all = await Promise.all(followed.map((each) => readTerminalTurns(runtime, conversation, each, closing)));
  if (!all.some(Boolean)) return 0;
  return writing(runtime, conversationId, async (ledger, journal) => {
    // Another process has brought them in meanwhile.
    if (JSON.stringify(ledger.followed) !== JSON.stringify(followed)) return 0;
    return all.reduce((count, turns) => count + (turns ? writeTerminalTurns(journal, turns) : 0), 0);
  });
}

export function resumeCommand(runtime: Runtime, conversation: ConversationHead): Promise<ResumeCommand> {
  return writing(runtime, conversation.id, async (ledger, journal) => {
    const { bindings } = ledger.history;
    const isFollowed = (sessionId: string): boolean =>
      ledger.followed.some((each) => each.sessionId === sessionId && !each.importedThrough);
    // A fork's log names its original's session, which is not the fork's to hand out.
    const own = (await runtime.store.scan({ types: ["session.bound"], conversationId: conversation.id, limit: 100 }))
      .items;
    const [last] = own.flatMap((event) => {
      if (event.type !== "session.bound" || (event.copied && !isFollowed(event.sessionId))) return [];
      const agent = runtime.targets.find(event.provider)?.provider;
      const sessions = agent?.kind === "agent" ? agent.sessions : undefined;
      const args = sessions?.resumeArgs?.(event.sessionId);
      return sessions && args && bindings.get(event.provider)?.sessionId === event.sessionId
        ? { event, sessions, args }
        : [];
    });
    if (!last) {
      throw new TurnwiseError({
        code: "unsupported",
        problem: "This conversation has no session that a terminal can resume.",
        remedy: "Send a message to an agent that has a resume command first.",
      });
    }
    const { provider, sessionId, seq } = last.event;
    if (!isFollowed(sessionId)) {
      // Some agents allow one writer per session, and some finish its file only as they exit.
      await runtime.sessions.closeAll(conversation.id);
      const { messages } = await last.sessions.load(sessionId);
      journal.write(undefined, newsIn({ provider, sessionId, marks: [] }, messages).event);
    }
    const isBehindWithin = async (limit?: number): Promise<boolean> =>
      lacksSome(await runtime.store.read(conversation.id, { after: seq, limit }), sessionId);
    // If the conversation went on elsewhere, that mostly shows at once.
    const behind = (await isBehindWithin(20)) || (await isBehindWithin());
    const command = last.args.map(quoted).join(" ");
    return { command, cwd: folderOf(conversation).path, provider, sessionId, behind };
  });
}

/** Whether these events hold a turn that was made anywhere but in that session's terminal. */
function lacksSome(later: readonly TurnwiseEvent[], sessionId: string): boolean {
  let hasUnclaimedTurn = false;
  for (const event of later) {
    if (event.type === "turn.started" && event.using) {
      if (!event.copied) return true;
      hasUnclaimedTurn = true;
    } else if (event.type === "session.followed" && hasUnclaimedTurn) {
      if (event.sessionId !== sessionId) return true;
      hasUnclaimedTurn = false;
    }
  }
  return false;
}

function quoted(word: string): string {
  if (/^[\w@+=:,./-]+$/.test(word)) return word;
  return process.platform === "win32" ? `"${word.replaceAll('"', '""')}"` : `'${word.replaceAll("'", "'\\''")}'`;
}

function writing<Value>(
  runtime: Runtime,
  conversationId: string,
  work: (ledger: Ledger, journal: Journal) => Promise<Value>,
): Promise<Value> {
  return whileIdle(runtime, conversationId, (lease) =>
    runtime.engine.leases.withLedger(lease, async (ledger) => {
      const journal = new Journal(runtime.store, lease, ledger, {
        stored: (events) => runtime.engine.announcer.stored(conversationId, events),
        failed() {},
      });
      const value = await work(ledger, journal);
      await journal.commit();
      return value;
    }),
  );
}
