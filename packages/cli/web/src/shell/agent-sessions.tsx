import { useResource } from "@turnwise/react";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { baseName, chatPath, matches } from "../format.ts";
import { useWorkspace } from "../workspace.tsx";
import { Disclosure } from "./controls.tsx";
import { Loaded } from "./problem.tsx";

const SESSIONS_SHOWN = 200;
const SESSIONS_SEARCHED = 10_000;

/** The sessions that each agent made on its own, such as in a terminal. */
export function AgentSessions({ search }: { search: string }): ReactNode {
  const agents = useWorkspace().providers?.filter(({ available, hasSessions }) => available && hasSessions) ?? [];
  if (agents.length === 0) return null;
  return (
    <section>
      <h2>Agents’ own sessions</h2>
      {agents.map(({ id, name }) => (
        <Disclosure key={id} summary={<span>{name}</span>} suggestOpen={search !== ""}>
          <Sessions agentId={id} search={search} />
        </Disclosure>
      ))}
    </section>
  );
}

function Sessions({ agentId, search }: { agentId: string; search: string }): ReactNode {
  const limit = search ? SESSIONS_SEARCHED : SESSIONS_SHOWN;
  // Not polled: asking may start the agent's program.
  const list = useResource(`${agentId} ${limit}`, (client) => client.sessions.list(agentId, { limit }));
  // One that is opened becomes a conversation, and has its row above from then on.
  const [opened, setOpened] = useState<string[]>([]);
  const sessions = list.data?.filter(
    ({ conversationId, sessionId = "", title = "" }) =>
      !conversationId && !opened.includes(sessionId) && matches(title, search),
  );
  if (!sessions || list.error)
    return <Loaded resource={list} name="Its sessions" waiting={<p className="hint">Looking…</p>} />;
  if (sessions.length === 0) return <p className="hint">{list.loading ? "Looking…" : "None to open."}</p>;
  return (
    <ul>
      {sessions.slice(0, SESSIONS_SHOWN).map(({ sessionId = "", title, cwd }) => (
        <li key={sessionId}>
          <Link
            href={chatPath(agentId, sessionId)}
            className="item"
            title={cwd}
            onClick={() => setOpened([...opened, sessionId])}
          >
            <span>{title || "Untitled"}</span>
            {cwd && <small>{baseName(cwd)}</small>}
          </Link>
        </li>
      ))}
    </ul>
  );
}
