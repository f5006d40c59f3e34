import { Badge, type BadgeProps, Button, Table } from "@radix-ui/themes";
import type { Resource } from "@turnwise/react";
import type { Page } from "@turnwise/transcript/store";
import type { ReactNode } from "react";
import { Sheet } from "../shell/page.tsx";
import { Loaded } from "../shell/problem.tsx";

const COLORS: Record<string, BadgeProps["color"]> = {
  completed: "green",
  running: "indigo",
  waiting: "amber",
  failed: "red",
  denied: "red",
  "output withheld": "red",
  interrupted: "amber",
};

export function Status({ status }: { status: string }): ReactNode {
  return (
    <Badge color={COLORS[status] ?? "gray"} highContrast>
      {status}
    </Badge>
  );
}

interface ReportProps<Item> {
  list: Resource<Page<Item>> & { more?(): void };
  columns: string[];
  empty: ReactNode;
  /** Rows that come before the list's. */
  first?: ReactNode[];
  children(item: Item): ReactNode;
}

/** A paged table. */
export function Report<Item>({ list, columns, empty, first = [], children }: ReportProps<Item>): ReactNode {
  const { data, more } = list;
  const failure = <Loaded resource={list} name="This list" />;
  if (!data || data.items.length + first.length === 0) return data && !list.error ? empty : failure;
  return (
    <Sheet wide>
      {failure}
      <Table.Root className="report">
        <Table.Header>
          <Table.Row>
            {columns.map((column) => (
              <Table.ColumnHeaderCell key={column}>{column}</Table.ColumnHeaderCell>
            ))}
          </Table.Row>
        </Table.Header>
        <Table.Body>
          {first}
          {data.items.map(children)}
        </Table.Body>
      </Table.Root>
      {more && (
        <Button variant="soft" color="gray" onClick={more}>
          Show older
        </Button>
      )}
    </Sheet>
  );
}
