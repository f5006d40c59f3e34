import { createHash } from "node:crypto";
import type { SessionSummary } from "@turnwise/transcript/gateway";
import type { AgentProvider, SessionInfo } from "@turnwise/transcript/provider";
import { type ConversationInfo, hasTurn } from "@turnwise/transcript/store";
import type { Access } from "./access.ts";
import { wasWithin } from "./folders.ts";
import { notFound } from "./http/errors.ts";
import { listConversations } from "./lists.ts";

const conversationsListed = 1000;

export async function listSessions(access: Access, agentId: string, limit: number): Promise<SessionSummary[]> {
  const [own, bindings, { items }] = await Promise.all([
    ownSessions(access, agentId, limit),
    access.app.conversations.bindings({ provider: agentId, owner: access.permissions.listedOwner() }),
    listConversations(access, { limit: conversationsListed }),
  ]);
  const listed = new Set(items.map(({ id }) => id));
  const imports = own.map(({ id }) => ({ conversationId: importedId(agentId, id), sessionId: id }));
  const links = [...imports.filter(({ conversationId }) => listed.has(conversationId)), ...bindings.toReversed()];
  const latest = new Map(links.map(({ conversationId, sessionId }) => [conversationId, sessionId]));
  const bound = new Set(links.map(({ sessionId }) => sessionId));
  const ours = items
    .filter(({ id, model }) => latest.has(id) || model?.[0]?.split("/")[0] === agentId)
    .map((info) => {
      const { id, title, cwd, startedAt, updatedAt } = info;
      return {
        agentId,
        sessionId: latest.get(id),
        conversationId: id,
        title,
        cwd,
        running: hasTurn(info),
        startedAt,
        updatedAt,
      };
    });
  const unopened = own
    .filter(({ id }) => !bound.has(id))
    .map(({ id, ...info }) => ({ agentId, sessionId: id, ...info, running: false }));
  return [...ours, ...unopened].sort((a, b) => (b.updatedAt ?? 0) - (a.updatedAt ?? 0));
}

export async function openSession(access: Access, agentId: string, sessionId: string): Promise<ConversationInfo> {
  const info = await findOrImport(access, agentId, sessionId);
  // What is stored still opens if the agent's session cannot be read.
  await access.app
    .conversation({ id: info.id, owner: info.owner })
    .sync()
    .catch(() => {});
  return (await access.open(info.id, "view")).info;
}

async function findOrImport(access: Access, agentId: string, sessionId: string): Promise<ConversationInfo> {
  const direct = await access.visible(sessionId);
  if (direct) return direct;
  const id = importedId(agentId, sessionId);
  const bindings = await access.app.conversations.bindings({
    provider: agentId,
    owner: access.permissions.listedOwner(),
  });
  const known = await access.visible(
    bindings.findLast((binding) => binding.sessionId === sessionId)?.conversationId ?? id,
  );
  if (known) return known;

  const sessions = sessionsOf(access, agentId);
  if (!sessions) throw notFound("session");
  const named = (await sessions.load(sessionId)).info.cwd;
  // A session whose folder is gone can still be read.
  const cwd = await access
    .folder(named)
    .catch(async (error) => (named && (await wasWithin(await access.roots(), named)) ? named : Promise.reject(error)));
  await access.create(id, cwd, { provider: agentId, sessionId });
  return (await access.open(id, "view")).info;
}

/** Made from the session's, so that two tabs which open it at once get one conversation. */
function importedId(agentId: string, sessionId: string): string {
  return createHash("sha256")
    .update(JSON.stringify([agentId, sessionId]))
    .digest("hex")
    .slice(0, 32);
}

/** An agent's own sessions are those of the machine's user, so no owner has any. */
function sessionsOf(access: Access, agentId: string): AgentProvider["sessions"] {
  const provider = access.catalog.provider(agentId);
  return provider.kind === "agent" && access.owner === undefined ? provider.sessions : undefined;
}

async function ownSessions(access: Access, agentId: string, limit: number): Promise<SessionInfo[]> {
  const [sessions, roots] = [sessionsOf(access, agentId), await access.roots()];
  if (!sessions || roots.length === 0 || !(await access.catalog.find(agentId))?.available) return [];
  const listed = await sessions.list({ limit });
  const folders = await Promise.all(listed.map(({ cwd = roots[0] ?? "" }) => wasWithin(roots, cwd)));
  return listed.filter((_, index) => folders[index]);
}
