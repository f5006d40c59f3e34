import type { TurnState } from "@turnwise/transcript";
import { createContext, useContext } from "react";
import type { Written } from "./written.ts";

/** What a row may ask of its conversation. It does not change while text streams. */
export interface ChatActions {
  id: string;
  cwd?: string;
  preview(file: Written): void;
  /** Runs a turn again, with other text if given, in a fork, and goes there. */
  resend(turn: TurnState, text?: string): Promise<void>;
}

export const ChatContext = createContext<ChatActions | undefined>(undefined);

export function useChat(): ChatActions {
  return useContext(ChatContext) as ChatActions;
}
