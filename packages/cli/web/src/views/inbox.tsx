import { Link as Anchor } from "@radix-ui/themes";
import { useResource } from "@turnwise/react";
import type { OpenRequest } from "@turnwise/transcript";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { chatPath } from "../format.ts";
import { Empty, Page, Sheet } from "../shell/page.tsx";
import { RequestCard } from "../transcript/request-card.tsx";
import { useWorkspace } from "../workspace.tsx";

export function Inbox(): ReactNode {
  const groups = [...Map.groupBy(useWorkspace().requests, ({ conversationId }) => conversationId)];
  return (
    <Page title="Approvals">
      {groups.length === 0 ? (
        <Empty title="Nothing is waiting for you">Approvals and questions from every conversation gather here.</Empty>
      ) : (
        <Sheet>
          {groups.map(([id, requests]) => (
            <Waiting key={id} id={id} requests={requests} />
          ))}
        </Sheet>
      )}
    </Page>
  );
}

function Waiting({ id, requests }: { id: string; requests: OpenRequest[] }): ReactNode {
  const { data } = useResource(id, (client) => client.conversations.get(id));
  return (
    <div className="requests">
      <div>
        <Anchor asChild weight="medium" highContrast color="gray">
          <Link href={chatPath(data?.model, id)}>{data?.title ?? "Conversation"}</Link>
        </Anchor>{" "}
        <span className="hint">{data?.cwd}</span>
      </div>
      {requests.map((request) => (
        <RequestCard key={request.id} request={request} cwd={data?.cwd} />
      ))}
    </div>
  );
}
