import { SegmentedControl, Table } from "@radix-ui/themes";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { asText, chatPath, formatMoment, joined, revealed } from "../format.ts";
import { Empty, Page } from "../shell/page.tsx";
import { usePages } from "../shell/use-pages.ts";
import { Report, Status } from "./report.tsx";

const DECISIONS = { allow: "Allowed", deny: "Denied", none: "Not asked" };

export function Audit(): ReactNode {
  const [shown, setShown] = useState("all");
  const list = usePages(shown, (client, page) =>
    client.audit({ ...page, decision: shown === "deny" ? "deny" : undefined }),
  );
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
        columns={["Call", "Outcome", "Tool", "Decision", "When"]}
        empty={
          <Empty title="No calls to show">
            Every command, edit and tool call is recorded here, with who allowed it.
          </Empty>
        }
      >
        {({ conversationId, turnId, activityId, title, input, status, tool, decision, by, rule, reason, at }) => (
          <Table.Row key={`${conversationId} ${turnId} ${activityId}`}>
            <Table.Cell>
              <Link href={chatPath(undefined, conversationId)} title={title}>
                <code>{revealed((title ?? asText(input) ?? tool).slice(0, 500))}</code>
              </Link>
              <p className="hint">{joined([rule, reason])}</p>
            </Table.Cell>
            <Table.Cell>
              <Status status={status} />
            </Table.Cell>
            <Table.Cell>{tool}</Table.Cell>
            <Table.Cell>{by ? `${DECISIONS[decision]} by ${by}` : DECISIONS[decision]}</Table.Cell>
            <Table.Cell>{formatMoment(at)}</Table.Cell>
          </Table.Row>
        )}
      </Report>
    </Page>
  );
}
