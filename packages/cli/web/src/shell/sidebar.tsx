import { Badge, TextField } from "@radix-ui/themes";
import { Hand, ListChecks, ScrollText, Search, Settings, SquarePen } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link, useRoute } from "wouter";
import logo from "../logo.svg";
import { useWorkspace } from "../workspace.tsx";
import { AgentSessions } from "./agent-sessions.tsx";
import { ConversationList } from "./conversation-list.tsx";
import { Loaded } from "./problem.tsx";
import { useOneTabStop } from "./use-one-tab-stop.ts";
import { usePages } from "./use-pages.ts";

export function Sidebar(): ReactNode {
  const { info, requests, resources } = useWorkspace();
  const [typed, setTyped] = useState("");
  const search = typed.trim();
  const list = usePages(search, (client, page) => client.conversations.list({ ...page, search }));
  const { more } = list;
  const waiting = resources.requests.error ? "?" : requests.length + info.interrupted.length;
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
      <div className="sidebar-list" {...useOneTabStop()}>
        <Loaded resource={list} name="Conversations">
          {({ items }) =>
            items.length > 0 ? (
              <ConversationList conversations={items} />
            ) : (
              !list.error && <p className="hint">{search ? "Nothing matches." : "Conversations appear here."}</p>
            )
          }
        </Loaded>
        {more && (
          <button type="button" className="item" onClick={more}>
            Show older
          </button>
        )}
        <AgentSessions search={search} />
      </div>
      <Place href="/inbox">
        <Hand /> <span>Approvals</span>
        {waiting !== 0 && (
          <Badge color="amber" highContrast radius="full">
            {waiting}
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
