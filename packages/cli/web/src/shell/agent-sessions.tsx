import { useResource } from "@turnwise/react";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { baseName, chatPath } from "../format.ts";
import { useWorkspace } from "../workspace.tsx";
import { Disclosure } from "./controls.tsx";

/** The sessions that each agent made on its own, such as in a terminal. */
export function AgentSessions({ search }: { search: string }): ReactNode {
  const agents = useWorkspace().providers?.filter(({ available, hasSessions }) => available && hasSessions) ?? [];
  if (agents.length === 0) return null;
  return (
    <section>
      <h2>Agents’ own sessions</h2>
      {agents.map(({ id, name }) => (
        <Disclosure key={id} summary={<span>{name}</span>} suggestOpen={search !== ""}>
          <Sessions agentId={id} search={search.toLowerCase()} />
        </Disclosure>
      ))}
    </section>
  );
}

function Sessions({ agentId, search }: { agentId: string; search: string }): ReactNode {
  // Opening one makes it a conversation, so the list is read again when the address changes.
  const [path] = useLocation();
  const { data, error } = useResource(`${agentId} ${path}`, (client) => client.sessions.list(agentId));
  const sessions = data?.filter(
    ({ conversationId, title = "" }) => !conversationId && title.toLowerCase().includes(search),
  );
  if (!sessions?.length) return <p className="hint">{error?.message ?? (sessions ? "None to open." : "Looking…")}</p>;
  return (
    <ul>
      {sessions.map(({ sessionId = "", title, cwd }) => (
        <li key={sessionId}>
          <Link href={chatPath(agentId, sessionId)} className="item" title={cwd}>
            <span>{title || "Untitled"}</span>
            {cwd && <small>{baseName(cwd)}</small>}
          </Link>
        </li>
      ))}
    </ul>
  );
}
