import type { ConversationSummary } from "@turnwise/react";
import type { ReactNode } from "react";
import { usePathname } from "wouter/use-browser-location";
import { chatAt, distinctName } from "../format.ts";
import { useWorkspace } from "../workspace.tsx";
import { Disclosure } from "./controls.tsx";
import { ConversationItem } from "./conversation-item.tsx";

/** By folder. A chat has one row, which leads to the version that was last worked on. */
export function ConversationList({ conversations }: { conversations: ConversationSummary[] }): ReactNode {
  const { projects } = useWorkspace().info;
  const openId = chatAt(usePathname())?.sessionId;
  const chats = [...Map.groupBy(conversations, ({ id, rootId }) => rootId ?? id)].map(([key, versions]) => ({
    key,
    conversation: versions.find(({ status }) => status !== "idle") ?? versions.reduce(later),
    isOpen: versions.some(({ id }) => id === openId),
  }));
  const folders = Map.groupBy(chats, ({ conversation }) => conversation.cwd ?? "");
  const nameOf = (path: string): string =>
    projects.findLast((each) => each.path === path)?.name ?? (distinctName(path, [...folders.keys()]) || "No folder");
  return [...folders].map(([path, rows]) => (
    <Disclosure key={path} className="group" heading suggestOpen summary={<span title={path}>{nameOf(path)}</span>}>
      <ul>
        {rows.map(({ key, ...row }) => (
          <ConversationItem key={key} {...row} />
        ))}
      </ul>
    </Disclosure>
  ));
}

/** A copy that has had no turn of its own is as recent as its making. */
function later(a: ConversationSummary, b: ConversationSummary): ConversationSummary {
  return Math.max(b.updatedAt, b.createdAt) > Math.max(a.updatedAt, a.createdAt) ? b : a;
}
