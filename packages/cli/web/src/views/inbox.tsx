import { Link as Anchor, Button } from "@radix-ui/themes";
import { useClient, useResource } from "@turnwise/react";
import type { OpenRequest } from "@turnwise/transcript";
import { CirclePause } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { WorkspaceInfo } from "../../../src/workspace/api.ts";
import { useAction, useIsShifting } from "../actions.ts";
import { chatPath } from "../format.ts";
import { Empty, Page, Sheet } from "../shell/page.tsx";
import { Loaded } from "../shell/problem.tsx";
import { RequestCard } from "../transcript/request-card.tsx";
import { useWorkspace } from "../workspace.tsx";

type Place = WorkspaceInfo["interrupted"][number];

export function Inbox(): ReactNode {
  const { requests, resources, info } = useWorkspace();
  const groups = [...Map.groupBy(requests, ({ conversationId }) => conversationId)];
  const ids = [...groups.flatMap(([, cards]) => cards), ...info.interrupted].map(({ id }) => id);
  const isShifting = useIsShifting(ids);
  const empty = (
    <Empty title="Nothing is waiting for you">Approvals and questions from every conversation gather here.</Empty>
  );
  return (
    <Page title="Approvals">
      <Loaded resource={resources.requests} name="Approvals">
        {() =>
          ids.length === 0 ? (
            !resources.requests.error && empty
          ) : (
            <Sheet>
              <div className="groups" data-shifting={isShifting}>
                {groups.map(([id, cards]) => (
                  <Waiting key={id} id={id} requests={cards} />
                ))}
                {info.interrupted.map((conversation) => (
                  <Interrupted key={conversation.id} {...conversation} />
                ))}
              </div>
            </Sheet>
          )
        }
      </Loaded>
    </Page>
  );
}

function Origin({ id, title = "Conversation", model, cwd }: Omit<Place, "turnId">): ReactNode {
  return (
    <div>
      <Anchor asChild weight="medium" highContrast color="gray">
        <Link href={chatPath(model, id)}>{title}</Link>
      </Anchor>{" "}
      <span className="hint">{cwd}</span>
    </div>
  );
}

/** The cards wait for their folder, which is part of what is approved, and would otherwise move them as it came. */
function Waiting({ id, requests }: { id: string; requests: OpenRequest[] }): ReactNode {
  const conversation = useResource(id, (client) => client.conversations.get(id));
  return (
    <Loaded resource={conversation} name="A conversation that waits">
      {(data) => (
        <div className="requests">
          <Origin {...data} />
          {requests.map((request) => (
            <RequestCard key={request.id} request={request} cwd={data.workdir ?? data.cwd} />
          ))}
        </div>
      )}
    </Loaded>
  );
}

function Interrupted(conversation: Place): ReactNode {
  const client = useClient();
  const leave = useAction(() =>
    client.request("/api/workspace/choices", {
      body: { conversationId: conversation.id, leftTurnId: conversation.turnId },
    }),
  );
  const goOn = useAction(() => client.continue(conversation.id, { key: `after ${conversation.turnId}` }));
  return (
    <div className="requests">
      <Origin {...conversation} />
      <div className="notice centered">
        <CirclePause /> Interrupted: Turnwise stopped while this was running.
        <Button variant="soft" loading={goOn.busy} onClick={() => goOn.run()}>
          Continue
        </Button>
        <Button variant="soft" color="gray" highContrast onClick={() => leave.run()}>
          Leave it
        </Button>
      </div>
    </div>
  );
}
