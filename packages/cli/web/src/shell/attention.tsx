/** Tells a user who is elsewhere that a turn has ended, or needs them. */
import { type ConversationSummary, useClient } from "@turnwise/react";
import { Bell } from "lucide-react";
import { createContext, type ReactNode, useEffect, useState } from "react";
import { navigate } from "wouter/use-browser-location";
import { chatPath, formatMoment } from "../format.ts";
import { Action } from "./controls.tsx";
import { isUserPresent } from "./presence.ts";

const POLL_MS = 3000;

/** Whether that has happened since the user last looked at the workspace. */
export const HasNews = createContext(false);

export function Attention({ children }: { children: ReactNode }): ReactNode {
  const client = useClient();
  const [hasNews, setHasNews] = useState(false);
  useEffect(() => {
    let known: Map<string, string> | undefined;
    async function look(): Promise<void> {
      const isPresent = (): boolean => isUserPresent(2 * POLL_MS);
      // The page says elsewhere that the server is out of reach.
      const page = isPresent() ? undefined : await client.conversations.list().catch(() => undefined);
      if (isPresent()) {
        known = undefined;
        return setHasNews(false);
      }
      if (!page) return;
      const before = known;
      known = new Map(page.items.map((each) => [each.id, standingOf(each)]));
      for (const each of page.items) {
        const hasRun = each.status !== "running" && each.model !== undefined;
        if (!before || !hasRun || before.get(each.id) === standingOf(each)) continue;
        setHasNews(true);
        notify(each);
      }
    }
    const listening = new AbortController();
    for (const type of ["focus", "blur"]) addEventListener(type, look, { signal: listening.signal });
    const timer = setInterval(look, POLL_MS);
    return () => {
      listening.abort();
      clearInterval(timer);
    };
  }, [client]);
  return <HasNews value={hasNews}>{children}</HasNews>;
}

/** Other work may go on while a request waits, and is no news. */
function standingOf({ status, requests, lastSeq }: ConversationSummary): string {
  return `${status} ${status === "waiting" ? requests.at(-1)?.id : lastSeq}`;
}

function newsOf({ status, waitingTurns }: ConversationSummary): string {
  if (status === "waiting") return "It is waiting for you.";
  return waitingTurns?.[0] ? `It goes on at ${formatMoment(waitingTurns[0].until)}.` : "Its turn has ended.";
}

function notify(conversation: ConversationSummary): void {
  if (globalThis.Notification?.permission !== "granted") return;
  const { id, model, title = "Untitled" } = conversation;
  const body = newsOf(conversation);
  // Every tab sends it, and the tag makes them one.
  new Notification(title, { body, tag: `${id} ${standingOf(conversation)}` }).onclick = () => {
    focus();
    navigate(chatPath(model, id));
  };
}

/** A browser asks for its permission only after a click. */
export function AllowNotifications(): ReactNode {
  const [permission, setPermission] = useState(globalThis.Notification?.permission);
  if (permission !== "default") return null;
  return (
    <Action
      label="Notify me when a turn ends or needs me"
      onClick={() => Notification.requestPermission().then(setPermission)}
    >
      <Bell />
    </Action>
  );
}
