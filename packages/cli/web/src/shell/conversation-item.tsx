import { Spinner } from "@radix-ui/themes";
import type { ConversationSummary } from "@turnwise/react";
import { CirclePause, Clock, Hand } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { chatPath, formatDay, formatMoment } from "../format.ts";
import { useWorkspace } from "../workspace.tsx";
import { Elapsed } from "./controls.tsx";
import { ConversationMenu } from "./conversation-menu.tsx";

interface ItemProps {
  conversation: ConversationSummary;
  isOpen: boolean;
}

export function ConversationItem({ conversation, isOpen }: ItemProps): ReactNode {
  const { id, model, title = "Untitled" } = conversation;
  return (
    <li className="conversation">
      <Link href={chatPath(model, id)} className="item" aria-current={isOpen ? "page" : undefined}>
        <span>{title}</span>
        <Mark {...conversation} />
      </Link>
      <ConversationMenu conversation={conversation} label={`Options for ${title}`} />
    </li>
  );
}

function Mark({ id, status, startedAt, updatedAt, waitingTurns }: ConversationSummary): ReactNode {
  const { interrupted } = useWorkspace().info;
  if (status === "waiting") return <Hand className="waiting" role="img" aria-label="Waiting for you" />;
  if (status === "running")
    return (
      <>
        {startedAt !== undefined && <Elapsed since={startedAt} />}
        <Spinner size="1" role="img" aria-label="Running" />
      </>
    );
  if (interrupted.some((each) => each.id === id))
    return <CirclePause className="waiting" role="img" aria-label="Interrupted" />;
  if (waitingTurns?.[0]) return <Clock role="img" aria-label={`Waits until ${formatMoment(waitingTurns[0].until)}`} />;
  return <small aria-hidden>{formatDay(updatedAt)}</small>;
}
