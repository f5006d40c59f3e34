import { Badge, TextField } from "@radix-ui/themes";
import { Hand, ListChecks, ScrollText, Search, Settings, SquarePen } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link, useRoute } from "wouter";
import { baseName } from "../format.ts";
import logo from "../logo.svg";
import { useWorkspace } from "../workspace.tsx";
import { AgentSessions } from "./agent-sessions.tsx";
import { ConversationItem } from "./conversation-item.tsx";
import { usePages } from "./use-pages.ts";

export function Sidebar(): ReactNode {
  const { info, requests } = useWorkspace();
  const [typed, setTyped] = useState("");
  const search = typed.trim();
  const { data, more } = usePages(search, (client, page) => client.conversations.list({ ...page, search }));
  const projects = [...Map.groupBy(data?.items ?? [], ({ cwd }) => cwd ?? "")];
  return (
    <nav className="sidebar" aria-label="Workspace">
      <div className="brand">
        <img src={logo} alt="" /> Turnwise
      </div>
      <TextField.Root
        type="search"
        aria-label="Search conversations"
        placeholder="Search"
        value={typed}
        onChange={({ target }) => setTyped(target.value)}
      >
        <TextField.Slot>
          <Search />
        </TextField.Slot>
      </TextField.Root>
      <Place href="/">
        <SquarePen /> New conversation
      </Place>
      <div className="sidebar-list">
        {projects.map(([path, conversations]) => (
          <section key={path}>
            <h2 title={path}>
              {info.projects.findLast((each) => each.path === path)?.name ?? (baseName(path) || "No folder")}
            </h2>
            <ul>
              {conversations.map((conversation) => (
                <ConversationItem key={conversation.id} conversation={conversation} />
              ))}
            </ul>
          </section>
        ))}
        {data?.items.length === 0 && (
          <p className="hint">{search ? "No title matches." : "Conversations appear here."}</p>
        )}
        {more && (
          <button type="button" className="item" onClick={more}>
            Show older
          </button>
        )}
        <AgentSessions search={search} />
      </div>
      <Place href="/inbox">
        <Hand /> <span>Approvals</span>
        {requests.length > 0 && (
          <Badge color="amber" highContrast radius="full">
            {requests.length}
          </Badge>
        )}
      </Place>
      <Place href="/tasks">
        <ListChecks /> Tasks
      </Place>
      <Place href="/audit">
        <ScrollText /> Audit log
      </Place>
      <Place href="/settings">
        <Settings /> Settings
      </Place>
    </nav>
  );
}

function Place({ href, children }: { href: string; children: ReactNode }): ReactNode {
  const [isHere] = useRoute(href);
  return (
    <Link href={href} className="item" aria-current={isHere ? "page" : undefined}>
      {children}
    </Link>
  );
}
