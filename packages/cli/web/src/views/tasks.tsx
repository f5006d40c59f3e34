import { Table } from "@radix-ui/themes";
import type { Task } from "@turnwise/react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { chatPath, counted, formatDuration, formatMoment, formatUsage, joined } from "../format.ts";
import { sentencesOf } from "../plain-words.ts";
import { Elapsed, withCode } from "../shell/controls.tsx";
import { Empty, Page } from "../shell/page.tsx";
import { usePages } from "../shell/use-pages.ts";
import { useWorkspace } from "../workspace.tsx";
import { Report, Status } from "./report.tsx";

export function Tasks(): ReactNode {
  const list = usePages("tasks", (client, page) => client.tasks(page));
  return (
    <Page title="Tasks">
      <Report
        list={list}
        columns={["Request", "Status", "Agent", "Sent", "Took", "Usage"]}
        empty={<Empty title="No tasks yet">Each message that you send is one.</Empty>}
      >
        {(task) => <TaskRow key={task.conversationId + task.id} task={task} />}
      </Report>
    </Page>
  );
}

function TaskRow({ task }: { task: Task }): ReactNode {
  const { nameOf } = useWorkspace();
  const { model, startedAt, endedAt, plan } = task;
  const done = plan.filter(({ status }) => status === "completed").length;
  return (
    <Table.Row>
      <Table.Cell>
        <Link href={chatPath(model, task.conversationId)}>{task.text || untitled(task)}</Link>
        <p className="hint">
          {withCode(
            joined([
              plan.length > 0 && `${done} of ${counted(plan.length, "step")} done`,
              task.error && sentencesOf(task.error),
              task.waitsUntil !== undefined && `Waits until ${formatMoment(task.waitsUntil)}`,
            ]),
          )}
        </p>
        <Workers workers={task.children} />
      </Table.Cell>
      <Table.Cell>
        <Status status={task.error?.code === "interrupted" ? "interrupted" : task.status} />
      </Table.Cell>
      <Table.Cell title={model}>{model && nameOf(model)}</Table.Cell>
      <Table.Cell>{formatMoment(task.queuedAt)}</Table.Cell>
      <Table.Cell>
        {startedAt && (endedAt ? formatDuration(endedAt - startedAt) : <Elapsed since={startedAt} />)}
      </Table.Cell>
      <Table.Cell>{formatUsage(task.usage)}</Table.Cell>
    </Table.Row>
  );
}

function untitled({ origin, error }: Task): string {
  if (origin) return "Continued";
  return error?.code === "blocked" ? "A message that was refused" : "Attachments";
}

function Workers({ workers }: { workers: Task["children"] }): ReactNode {
  const { nameOf } = useWorkspace();
  return workers.map(({ id, name, model, text, status, problem, children }) => (
    <div className="trail hint" key={id}>
      <p>{joined([name, model && nameOf(model), status === "waiting" ? "waiting for you" : status, text])}</p>
      {problem && <p className="failure">{problem}</p>}
      <Workers workers={children} />
    </div>
  ));
}
