import { useClient } from "@turnwise/react";
import { Columns2 } from "lucide-react";
import type { ReactNode } from "react";
import { useLocation } from "wouter";
import type { Choice } from "../chat/choice.ts";
import type { Message, MessageDraft } from "../chat/message-draft.ts";
import { useDraft } from "../drafts.ts";
import { chatPath } from "../format.ts";
import { Action } from "../shell/controls.tsx";
import { CompareSetup, type Rivalry } from "./compare-setup.tsx";
import { startComparison } from "./start-comparison.ts";

interface Comparing {
  /** For above the message box. */
  controls: ReactNode;
  /** Set while the next message is to go to several agents. */
  sender?: { send(message: Message): Promise<void>; purpose: { placeholder: string; label: string } };
}

/** Compares agents on the next message of a conversation, from its history and its files. */
export function useCompare(
  fromId: string,
  running: boolean,
  { choice, save }: { choice: Choice; save(): Promise<void> },
  draft: MessageDraft,
): Comparing {
  const client = useClient();
  const [, navigate] = useLocation();
  const [rivalry, setRivalry] = useDraft<Rivalry>(`${fromId}/compare`);

  function choose(next: Rivalry | undefined): void {
    setRivalry(next);
    draft.change({});
  }

  async function send(message: Message): Promise<void> {
    if (running) throw new Error("A comparison starts from finished work. Wait for this turn, or stop it.");
    const path = location.pathname;
    await save();
    await startComparison(client, message, { ...rivalry, choice, fromId, onRefused: () => draft.change({}) });
    setRivalry(undefined);
    if (location.pathname === path) navigate(chatPath(choice.model, message.key));
  }

  return {
    sender: rivalry && { send, purpose: { placeholder: "Message each of them, from here on", label: "Compare" } },
    controls: (
      <>
        <Action
          label="Compare agents"
          aria-pressed={rivalry !== undefined}
          color={rivalry ? "indigo" : "gray"}
          onClick={() => choose(rivalry ? undefined : {})}
        >
          <Columns2 /> <span className="bar-label">Compare</span>
        </Action>
        {rivalry && (
          <CompareSetup {...rivalry} model={choice.model} onChange={(changes) => choose({ ...rivalry, ...changes })} />
        )}
      </>
    ),
  };
}
