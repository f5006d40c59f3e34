import { Badge, type BadgeProps, Button, Table } from "@radix-ui/themes";
import type { ErrorInfo } from "@turnwise/transcript";
import type { Page } from "@turnwise/transcript/store";
import type { ReactNode } from "react";
import { Empty, Sheet } from "../shell/page.tsx";

const COLORS: Record<string, BadgeProps["color"]> = {
  completed: "green",
  running: "indigo",
  waiting: "amber",
  failed: "red",
  denied: "red",
};

export function Status({ status }: { status: string }): ReactNode {
  return (
    <Badge color={COLORS[status] ?? "gray"} highContrast>
      {status}
    </Badge>
  );
}

interface ReportProps<Item> {
  list: { data?: Page<Item>; error?: ErrorInfo; more?(): void };
  columns: string[];
  empty: ReactNode;
  children(item: Item): ReactNode;
}

/** A paged table. */
export function Report<Item>({ list: { data, error, more }, columns, empty, children }: ReportProps<Item>): ReactNode {
  if (!data) return error && <Empty title="This list did not load">{error.message}</Empty>;
  if (data.items.length === 0) return empty;
  return (
    <Sheet wide>
      <Table.Root className="report">
        <Table.Header>
          <Table.Row>
            {columns.map((column) => (
              <Table.ColumnHeaderCell key={column}>{column}</Table.ColumnHeaderCell>
            ))}
          </Table.Row>
        </Table.Header>
        <Table.Body>{data.items.map(children)}</Table.Body>
      </Table.Root>
      {more && (
        <Button variant="soft" color="gray" onClick={more}>
          Show older
        </Button>
      )}
    </Sheet>
  );
}
