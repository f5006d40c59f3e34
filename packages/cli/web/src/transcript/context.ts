import type { TurnState } from "@turnwise/transcript";
import { createContext, useContext } from "react";
import type { Siblings } from "../chat/versions.ts";
import type { Written } from "./written.ts";

/** What a row may ask of its conversation. It does not change while text streams. */
export interface ChatActions {
  id: string;
  cwd?: string;
  preview(file: Written): void;
  /** The turn with the rows of those that continued it. */
  whole(turn: TurnState): TurnState;
  /** The versions of the message that follows this turn, or with `null` of the first. */
  siblingsAt(afterTurnId: string | null): Siblings | undefined;
  /** Runs a turn again, with other text if given, as a new version of its message, and goes there. */
  resend(turn: TurnState, key: string, text?: string): Promise<void>;
  /** Goes on from where the last turn failed or stopped, with its results so far. */
  goOn(turn: TurnState, options?: { waitForQuota?: true }): Promise<void>;
}

export const ChatContext = createContext<ChatActions | undefined>(undefined);

export function useChat(): ChatActions {
  return useContext(ChatContext) as ChatActions;
}
