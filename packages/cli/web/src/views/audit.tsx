import { SegmentedControl, Table } from "@radix-ui/themes";
import { type AuditEntry, type Client, useConversation, useConversations, useResource } from "@turnwise/react";
import { isSettled, type Trail } from "@turnwise/transcript";
import type { Page as ListPage } from "@turnwise/transcript/store";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import type { TurnFacts } from "../../../src/workspace/api.ts";
import { chatPath, formatMoment, joined, revealed, subjectOf } from "../format.ts";
import { Empty, Page } from "../shell/page.tsx";
import { usePages } from "../shell/use-pages.ts";
import { useWorkspace } from "../workspace.tsx";
import { Report, Status } from "./report.tsx";

const SHOWN_CHARACTERS = 500;

export function Audit(): ReactNode {
  const [shown, setShown] = useState("all");
  const list = usePages(shown, (client, page) => (shown === "deny" ? refusedCalls(client, page) : client.audit(page)));
  const active = useConversations().data?.items.filter(({ status }) => shown === "all" && status !== "idle") ?? [];
  const filter = (
    <SegmentedControl.Root size="1" aria-label="Calls to show" value={shown} onValueChange={setShown}>
      <SegmentedControl.Item value="all">All</SegmentedControl.Item>
      <SegmentedControl.Item value="deny">Denied</SegmentedControl.Item>
    </SegmentedControl.Root>
  );
  return (
    <Page title="Audit log" actions={filter}>
      <Report
        list={list}
        columns={["Call", "Outcome", "Agent", "Tool", "Decision", "When"]}
        first={active.map(({ id }) => <OpenCalls key={id} conversationId={id} />)}
        empty={
          <Empty title="No calls to show">
            Every command, edit and tool call is recorded here, with who allowed it.
          </Empty>
        }
      >
        {(entry) => <EndedCall key={`${entry.conversationId} ${entry.turnId} ${entry.activityId}`} entry={entry} />}
      </Report>
    </Page>
  );
}

/** Those that the gate denied. The first page also has the latest that were stopped before it, or whose result was. */
async function refusedCalls(client: Client, page: { limit: number; cursor?: string }): Promise<ListPage<AuditEntry>> {
  const latest = async (query: Parameters<Client["audit"]>[0]): Promise<AuditEntry[]> =>
    page.cursor ? [] : (await client.audit({ ...query, limit: page.limit })).items;
  const [denied, undecided, withheld] = await Promise.all([
    client.audit({ ...page, decision: "deny" }),
    latest({ decision: "none" }),
    latest({ withheld: true }),
  ]);
  const others = [...undecided.filter(isBlocked), ...withheld.filter(({ decision }) => decision !== "deny")];
  return { ...denied, items: [...denied.items, ...others].sort((a, b) => b.at - a.at) };
}

/** A call that failed without ever running was refused by its tool, as for a path outside the folder. */
function isBlocked({ decision, status, durationMs, exitCode, withheld }: Call): boolean {
  const neverRan = durationMs === undefined && exitCode === undefined && !withheld;
  return decision === "none" && (status === "denied" || (status === "failed" && neverRan));
}

type Call = Omit<AuditEntry, "at" | "nested" | "kind" | "activityId"> & { at?: number };

function EndedCall({ entry }: { entry: AuditEntry }): ReactNode {
  const { conversationId, turnId, activityId, at } = entry;
  const { data } = useResource(activityId, (client) =>
    client.request<TurnFacts>("/api/workspace/turn", { query: { conversationId, turnId } }),
  );
  const model = data?.models.find(({ since }) => since <= at)?.model;
  return <Row call={entry} place={data?.title} model={model} wasAsked={data?.asked.includes(activityId)} />;
}

/** The audit trail has a call once it has ended. These are read from the conversation. */
function OpenCalls({ conversationId }: { conversationId: string }): ReactNode {
  const { state, conversation } = useConversation(conversationId);
  const rowsIn = ({ entries, model }: Trail): ReactNode[] =>
    entries.flatMap((entry) => {
      if (entry.type !== "activity" || isSettled(entry.activity)) return [];
      const { name: tool, verdict, ...activity } = entry.activity;
      const call: Call = { ...activity, ...verdict, decision: verdict?.decision ?? "none", conversationId, tool };
      const row = (
        <Row
          key={entry.id}
          call={call}
          place={conversation?.title}
          model={model}
          wasAsked={call.status === "waiting"}
        />
      );
      return [row, ...(entry.trail ? rowsIn(entry.trail) : [])];
    });
  return state.turns.flatMap(rowsIn);
}

function Row({
  call,
  place,
  model,
  wasAsked,
}: {
  call: Call;
  place?: string;
  model?: string;
  wasAsked?: boolean;
}): ReactNode {
  const { nameOf } = useWorkspace();
  const { conversationId, input, title = subjectOf(input), status, tool, decision, by, rule, reason, at } = call;
  const given = input === undefined ? "" : JSON.stringify(input);
  const undecided = wasAsked ? "Not answered" : wasAsked === false && (isBlocked(call) ? "Blocked" : "Not asked");
  const decided = `${decision === "allow" ? "Allowed" : "Denied"} by ${by}`;
  return (
    <Table.Row>
      <Table.Cell>
        <Link href={chatPath(model, conversationId)} title={title}>
          <code>{revealed((title ?? tool).slice(0, SHOWN_CHARACTERS))}</code>
        </Link>
        {Object.values(input ?? {}).some((value) => value !== title) && (
          <p className="hint arguments">{revealed(given.slice(0, SHOWN_CHARACTERS))}</p>
        )}
        <p className="hint">{joined([place, rule, reason])}</p>
      </Table.Cell>
      <Table.Cell>
        <Status status={call.withheld ? "output withheld" : status} />
      </Table.Cell>
      <Table.Cell>{model && nameOf(model)}</Table.Cell>
      <Table.Cell>{tool}</Table.Cell>
      <Table.Cell>{decision === "none" || by === "withdrawn" ? undecided : decided}</Table.Cell>
      <Table.Cell>{at === undefined ? "Now" : formatMoment(at)}</Table.Cell>
    </Table.Row>
  );
}
